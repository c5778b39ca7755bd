#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <millrace/core/os/cores.hpp>

namespace millrace {

namespace detail {

/// This process's place among the ranks on its machine. `Mpi` sets it.
struct NodeShare {
  std::atomic<int> local_rank{0};
  std::atomic<int> most_cores{std::numeric_limits<int>::max()};

  static NodeShare& of_this_process() {
    static NodeShare share;
    return share;
  }
};

}  // namespace detail

/// The cores that this process may use: the smaller of its affinity mask and its cgroup's CPU quota, and under `Mpi`
/// its share of those. Loading and computing share them.
inline int core_budget() {
  return std::min(detail::os::usable_cores(), detail::NodeShare::of_this_process().most_cores.load());
}

namespace detail {

/// Takes one core out of the budget while it lives. Compute threads stand aside for it, because a
/// thread that is preempted in the middle of a task holds up all the others.
class CoreLease {
 public:
  explicit CoreLease(bool wanted) : cores_(wanted ? 1 : 0) { count().fetch_add(cores_, std::memory_order_relaxed); }
  CoreLease(const CoreLease&) = delete;
  CoreLease& operator=(const CoreLease&) = delete;
  ~CoreLease() { count().fetch_sub(cores_, std::memory_order_relaxed); }

  /// The cores that are out on lease in this process.
  static int outstanding() { return count().load(std::memory_order_relaxed); }

 private:
  static std::atomic<int>& count() {
    static std::atomic<int> leased{0};
    return leased;
  }

  int cores_;
};

}  // namespace detail
}  // namespace millrace
