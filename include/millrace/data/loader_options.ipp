#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/loader_options.hpp>
#include <numeric>

namespace millrace {

MILLRACE_HOT_API detail::Interval Shard::of(Index size) const {
  if (shares.empty()) return detail::even_share(size, index, count);
  const auto edge = [&](Index loaders) {
    const double before = std::accumulate(shares.begin(), shares.begin() + loaders, 0.0);
    const double all = std::accumulate(shares.begin(), shares.end(), 0.0);
    return static_cast<Index>(std::llround(static_cast<double>(size) * before / all));
  };
  return {edge(index), edge(index + 1)};
}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_API void check_shard(const Shard& shard) {
  check_option(shard.index >= 0 && shard.index < shard.count, "the shard's index", shard.index,
               "at least 0 and below the number of shards");
  if (shard.shares.empty()) return;
  if (std::ssize(shard.shares) != shard.count)
    fail("there are ", shard.shares.size(), " shares, but ", shard.count, " are needed");
  double sum = 0;
  for (const double share : shard.shares) {
    check_option(std::isfinite(share) && share >= 0, "a share", share, "finite and not negative");
    sum += share;
  }
  check_option(sum > 0, "the sum of the shares", sum, "positive");
}

MILLRACE_API LoaderOptions resolved(LoaderOptions options, bool is_stream) {
  check_option(options.batch_size > 0, "the batch size", options.batch_size, "positive");
  check_shard(options.shard);
  check_option(options.length_buckets >= 0, "length_buckets", options.length_buckets, "at least 0");
  int threads = options.threads ? *options.threads : std::min(core_budget(), 32);
  check_option(threads >= 0 && threads <= 4096, "the number of loader threads", threads, "from 0 to 4096");
  if (is_stream) threads = std::min(threads, 1);
  const int depth = options.depth.value_or(threads + 1);
  check_option(depth > 0, "the loader's depth", depth, "positive");
  options.threads = threads;
  options.depth = threads == 0 ? 0 : depth;
  return options;
}

MILLRACE_HOT_API Random order_of(const LoaderOptions& options, Index epoch) {
  return Random(options.seed)
      .branch("order")
      .branch(static_cast<std::uint64_t>(options.shuffle == Shuffle::once ? 0 : epoch));
}

}  // namespace millrace::detail
