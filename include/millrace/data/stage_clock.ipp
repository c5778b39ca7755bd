#pragma once

#include <algorithm>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/cores.hpp>
#include <millrace/core/os/system.hpp>
#include <millrace/core/text.hpp>
#include <millrace/data/stage_clock.hpp>
#include <utility>

namespace millrace {
namespace detail {

/// What would speed up the loader itself. `data_bytes` is 0 if the data's size is not known.
inline std::string cure_on_host(const LoadingTimes& times, double total, int threads, std::size_t data_bytes) {
  const std::string& slowest = times.stages[0].name;
  if (threads == 0) return "it runs on the training thread, so set loader_threads";
  if (std::find(times.cached_stages.begin(), times.cached_stages.end(), slowest) != times.cached_stages.end()) {
    return times.cache_is_full ? "the cache is full, so raise its memory limit, or pack() the samples"
                               : "the cache after it is being filled, so later epochs will skip it";
  }
  if (times.seconds_computing < 0.4 * total)
    return text("the threads mostly wait, so try ", 4 * threads,
                " loader threads, or pack() the data onto a local disk");
  if (slowest == "stacking" || slowest.ends_with("cache"))
    return "it only copies, so use more loader threads, or smaller samples";
  if (slowest != "reading")
    return "put cache() after it if it draws no random numbers, or else shrink the samples before it";
  if (data_bytes == 0) return "try cache(), or pack() the decoded samples";
  if (data_bytes < os::available_memory() / 2)
    return text("try cache(), with a memory limit above ", byte_size(data_bytes));
  return "the data is also too large for cache(), so pack() the decoded samples";
}

}  // namespace detail

MILLRACE_API std::string LoadingTimes::advice(int threads) const {
  using detail::byte_size, detail::text;
  double total = 0;
  for (const Stage& stage : stages) total += stage.seconds;
  if (total == 0) return "nothing has been loaded";
  std::string words = text("the slowest stage of loading is ", stages[0].name, ", with ",
                           detail::fixed(100 * stages[0].seconds / total, 0), "% of its time; ");
  if (!device) return words + detail::cure_on_host(*this, total, threads, 0);

  const std::string size = "the data takes about " + byte_size(device->data_bytes);
  const std::string room = "the GPU has " + byte_size(device->memory_free) + " free";
  if (device->obstacle.empty() && device->data_bytes <= device->memory_free / 10 * 9)
    return text(words, "set keep_on_device, which needs no loader: ", size, ", and ", room);
  words += text("keep_on_device cannot help, as ",
                device->obstacle.empty() ? text(size, " and ", room) : device->obstacle, ". Instead, ");
  if (device->can_augment && stages[0].name == "augment") return words + "set augment_on_device";
  if (threads > 0 && threads < core_budget())
    words += text("use more loader threads, as there are ", threads, " on ", core_budget(), " cores. Also, ");
  return words + detail::cure_on_host(*this, total, threads, device->data_bytes);
}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_HOT_API void StageClock::start() {
  computing_ = -os::thread_seconds();
  last_ = Clock::now();
}

[[gnu::noinline]] MILLRACE_HOT_API void StageClock::record(std::string_view stage) {
  const Clock::time_point now = Clock::now();
  add(stage, now - last_);
  last_ = now;
}

MILLRACE_HOT_API void StageClock::merge_into(StageClock& total) {
  total.computing_ += computing_ + os::thread_seconds();
  for (Entry& entry : entries_) {
    if (!entry.stage.empty()) total.add(entry.stage, std::exchange(entry.time, {}));
  }
}

MILLRACE_API LoadingTimes StageClock::times() const {
  LoadingTimes times{{}, computing_};
  std::vector<std::string> earlier;  // The entries are in the order in which the first sample met them.
  for (const Entry& entry : entries_) {
    if (entry.stage.empty()) break;
    const bool is_miss = entry.stage == cache_fill_stage || entry.stage == cache_full_stage;
    if (is_miss && times.cached_stages.empty()) times.cached_stages = earlier;
    if (entry.stage == cache_full_stage) times.cache_is_full = true;
    earlier.emplace_back(entry.stage);
    const double seconds = std::chrono::duration<double>(entry.time).count();
    const auto slower = [&](const LoadingTimes::Stage& stage) { return stage.seconds >= seconds; };
    times.stages.insert(std::partition_point(times.stages.begin(), times.stages.end(), slower),
                        {std::string(entry.stage), seconds});
  }
  return times;
}

MILLRACE_HOT_API void StageClock::add(std::string_view stage, Clock::duration time) {
  Entry* entry = entries_.data();
  while (entry != &entries_.back() && !entry->stage.empty() && entry->stage != stage) ++entry;
  *entry = {stage, entry->time + time};
}

}  // namespace millrace::detail
