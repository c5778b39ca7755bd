#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/cores.hpp>
#include <millrace/core/text.hpp>
#include <numeric>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#include <unistd.h>
#endif

namespace millrace::detail::os {

MILLRACE_API std::vector<int> affinity_mask([[maybe_unused]] int process) {
  std::vector<int> processors;
#if defined(__linux__)
  std::array<cpu_set_t, 8> mask{};  // one set holds 1,024 processors, and the call fails if it is too small
  constexpr std::size_t bytes = sizeof(mask);
  if (::sched_getaffinity(process, bytes, mask.data()) == 0) {
    for (std::size_t i = 0; i < 8 * bytes; ++i) {
      if (CPU_ISSET_S(i, bytes, mask.data())) processors.push_back(static_cast<int>(i));
    }
    return processors;
  }
#endif
  processors.resize(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(processors.begin(), processors.end(), 0);
  return processors;
}

MILLRACE_API int cores_in_affinity_mask() { return static_cast<int>(affinity_mask().size()); }

MILLRACE_API int cores_of_parent() {
#if defined(__linux__)
  return static_cast<int>(affinity_mask(::getppid()).size());
#else
  return cores_in_affinity_mask();
#endif
}

/// The processors' worth of time that one cgroup folder grants, in either version's files.
MILLRACE_API double quota_of_group(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(text(folder, "/cpu.max")) >> quota >> period)) {  // it fails on "max" too
    std::ifstream(text(folder, "/cpu.cfs_quota_us")) >> quota;
    std::ifstream(text(folder, "/cpu.cfs_period_us")) >> period;
  }
  return quota > 0 && period > 0 ? quota / period : unlimited;
}

MILLRACE_API double cgroup_quota(const std::string& root) {
  double quota = unlimited;
  std::ifstream groups(text(root, "/proc/self/cgroup"));
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (!controllers.empty() && text(',', controllers, ',').find(",cpu,") == std::string::npos) continue;
    for (group += '/'; group.find('/') != std::string::npos;) {
      group.resize(group.rfind('/'));
      quota = std::min(quota, quota_of_group(text(root, "/sys/fs/cgroup/", controllers, group)));
      if (controllers.empty()) continue;
      // In version 1, the folder's name need not list the controllers as the kernel does.
      for (const char* mount : {"cpu", "cpu,cpuacct", "cpuacct,cpu"})
        quota = std::min(quota, quota_of_group(text(root, "/sys/fs/cgroup/", mount, group)));
    }
  }
  return quota;
}

MILLRACE_API int usable_cores(const std::string& root, int affinity) {
  return static_cast<int>(std::clamp(std::floor(cgroup_quota(root)), 1.0, static_cast<double>(affinity)));
}

MILLRACE_HOT_API double thread_seconds() {
  ::timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace millrace::detail::os
