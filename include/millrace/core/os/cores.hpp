#pragma once

#include <limits>
#include <string>
#include <vector>

namespace millrace::detail::os {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// The numbers of the processors that a process may run on. Process 0 is the calling thread.
std::vector<int> affinity_mask(int process = 0);

int cores_in_affinity_mask();

/// The number of processors that the parent process, such as an MPI launcher, may run on.
int cores_of_parent();

/// The tightest quota on this process's cgroup and its ancestors, under the file system at `root`.
double cgroup_quota(const std::string& root);

/// The smaller of the affinity and the quota. A fraction of a core is rounded down, because a thread that overdraws the
/// quota stalls all the threads.
int usable_cores(const std::string& root = "", int affinity = cores_in_affinity_mask());

/// Processor time that the calling thread has used.
double thread_seconds();

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/cores.ipp>
#endif
