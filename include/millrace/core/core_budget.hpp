#pragma once

#include <atomic>
#include <limits>
#include <millrace/core/os/cores.hpp>

namespace millrace {

namespace detail {

/// This process's place among the ranks on its machine. `Mpi` sets the values.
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
/// its share of those cores. Loader threads and compute threads share the budget.
int core_budget();

namespace detail {

/// Takes one core out of the budget for as long as the lease lives. One compute thread then stays idle, because a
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

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/core_budget.ipp>
#endif
