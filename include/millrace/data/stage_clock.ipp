#pragma once

#include <algorithm>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/cores.hpp>
#include <millrace/core/text.hpp>
#include <millrace/data/stage_clock.hpp>
#include <utility>

namespace millrace {

MILLRACE_API std::string LoadingTimes::advice(int threads) const {
  double total = 0;
  for (const Stage& stage : stages) total += stage.seconds;
  if (total == 0) return "nothing has been loaded";
  std::string words = detail::text("the slowest stage of loading is ", stages[0].name, ", with ",
                                   detail::fixed(100 * stages[0].seconds / total, 0), "% of its time; ");
  if (threads == 0) return words + "it runs on the training thread, so set loader_threads";
  if (std::find(cached_stages.begin(), cached_stages.end(), stages[0].name) != cached_stages.end()) {
    return words + (cache_is_full ? "the cache is full, so raise its memory limit, or pack() the samples"
                                  : "the cache after it is being filled, so later epochs will skip it");
  }
  if (seconds_computing < 0.4 * total) {
    return words + detail::text("the threads mostly wait, so try ", 4 * threads,
                                " loader threads, or pack() the data onto a local disk");
  }
  if (stages[0].name == "stacking" || stages[0].name.ends_with("cache"))
    return words + "it only copies, so use more loader threads, or smaller samples";
  if (stages[0].name == "reading") return words + "try cache(), or pack() the decoded samples";
  return words + "put cache() after it if it draws no random numbers, or else shrink the samples before it";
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
