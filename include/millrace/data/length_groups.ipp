#pragma once

#include <algorithm>
#include <millrace/core/permutation.hpp>
#include <millrace/data/length_groups.hpp>
#include <numeric>

namespace millrace::detail {

MILLRACE_API LengthGroups::LengthGroups(std::vector<Length> lengths, const LoaderOptions& options)
    : lengths_(std::move(lengths)),
      options_(options),
      order_(lengths_.size()),
      keys_(lengths_.begin(), lengths_.end()) {
  const Interval all{0, std::ssize(order_)};
  std::iota(order_.begin(), order_.end(), std::size_t{0});
  sort_by_key(all);
  // Four times the 90th percentile leaves ordinary spreads of lengths alone.
  longest_usual_ = 4 * Index{lengths_[order_[to_size(divide_up(all.end - 1, 10))]]};
  for (std::size_t index = 0; index < lengths_.size(); ++index) {
    if (lengths_[index] <= longest_usual_) usual_.push_back(index);
  }
  if (options.shuffle != Shuffle::never) {
    start(0);
    return;
  }
  std::iota(order_.begin(), order_.end(), std::size_t{0});
  cut_in_order(all);
  if (options.last_batch == LastBatch::drop && count() > 1 && batches_.back().size() < options.batch_size)
    batches_.pop_back();
}

/// The unusually long samples stay at the start of `order_`. The others are shuffled, and those that fill whole batches
/// are sorted by their lengths, each changed by up to a fifth, so that a sample has other neighbours in each epoch.
MILLRACE_API void LengthGroups::start(Index epoch) {
  if (options_.shuffle == Shuffle::never) return;
  const Random random = order_of(options_, epoch);
  const Index size = options_.batch_size;
  const Index first = std::ssize(order_) - std::ssize(usual_);
  const Index end = first + std::ssize(usual_) / size * size;
  const Permutation shuffled(usual_.size(), random);
  Random jitter = random.branch("lengths");
  for (std::size_t i = 0; i < usual_.size(); ++i) {
    const std::size_t index = order_[to_size(first) + i] = usual_[shuffled(i)];
    keys_[index] = lengths_[index] * jitter.uniform(0.8, 1.2);
  }
  sort_by_key({first, end});

  batches_.clear();
  cut_in_order({0, first});
  for (Index place = first; place < end; place += size) batches_.push_back({place, place + size});
  if (end < std::ssize(order_) && (options_.last_batch == LastBatch::keep || end == first))
    batches_.push_back({end, std::ssize(order_)});
  keys_.assign(lengths_.begin(), lengths_.end());
  for (const Interval& places : batches_) sort_by_key(places);

  const Index last_shuffled = count() - (batches_.back().begin == end ? 2 : 1);  // A short batch stays at the end.
  Random draws = random.branch("batches");
  for (Index i = last_shuffled; i > 0; --i) std::swap(batches_[to_size(i)], batches_[to_size(draws.integer(0, i))]);
}

/// A batch ends early where its padding would make it too large. Samples of one length need no padding.
MILLRACE_API void LengthGroups::cut_in_order(Interval places) {
  for (Index begin = places.begin, end = begin; begin < places.end; begin = end) {
    Index longest = 0;
    Index shortest = lengths_[order_[to_size(begin)]];
    for (; end < places.end && end - begin < options_.batch_size; ++end) {
      longest = std::max<Index>(longest, lengths_[order_[to_size(end)]]);
      shortest = std::min<Index>(shortest, lengths_[order_[to_size(end)]]);
      if (shortest < longest && (end + 1 - begin) * longest / longest_usual_ > options_.batch_size) break;
    }
    batches_.push_back({begin, end});
  }
}

/// The longest come first, so that a batch need not be padded again as it is filled, or reordered for its windows.
MILLRACE_API void LengthGroups::sort_by_key(Interval places) {
  std::sort(order_.begin() + places.begin, order_.begin() + places.end,
            [&](std::size_t a, std::size_t b) { return keys_[a] != keys_[b] ? keys_[a] > keys_[b] : a < b; });
}

}  // namespace millrace::detail
