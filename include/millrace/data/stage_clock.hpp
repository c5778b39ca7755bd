#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Where a loader's threads spent their time, summed over the threads.
struct LoadingTimes {
  /// One kind of work on the way from a datastore to a batch.
  struct Stage {
    std::string name;    ///< "reading", "stacking", "your transforms", or a built-in transform's
    double seconds = 0;  ///< summed over the threads
  };

  std::vector<Stage> stages{};               ///< the slowest first
  double seconds_computing = 0;              ///< for the rest of their time, the threads were blocked
  std::vector<std::string> cached_stages{};  ///< those that come before a `cache()`
  bool cache_is_full = false;                ///< whether a `cache()` has had no room for an item

  /// Internal. What a GPU could take over from the loader.
  struct DeviceRoom {
    std::string obstacle{};       ///< why `keep_on_device` cannot take the chain, if it cannot
    std::size_t data_bytes = 0;   ///< otherwise what it would store, as estimated from one sample
    std::size_t memory_free = 0;  ///< on the GPU, during the run
    bool can_augment = false;     ///< whether turning on `augment_on_device` would move a step
  };

  std::optional<DeviceRoom> device{};  ///< Internal. `train` sets it on a GPU.

  /// Names the slowest stage, and says what to try.
  std::string advice(int threads) const;
};

namespace detail {

// The stages of a `cache()`: it held the sample, it took the sample, or it had no room for it.
inline constexpr const char* cache_hit_stage = "copying from the cache";
inline constexpr const char* cache_fill_stage = "filling the cache";
inline constexpr const char* cache_full_stage = "passing the full cache";

/// Attributes one thread's time to named stages, with no allocation.
class StageClock {
 public:
  void start();

  /// Adds the time since the last call, or since `start`, to `stage`.
  void record(std::string_view stage);

  /// Moves the times that were recorded since `start` into `total`.
  void merge_into(StageClock& total);

  LoadingTimes times() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::string_view stage;
    Clock::duration time{};
  };

  void add(std::string_view stage, Clock::duration time);

  std::array<Entry, 24> entries_{};
  Clock::time_point last_;
  double computing_ = 0;
};

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/stage_clock.ipp>
#endif
