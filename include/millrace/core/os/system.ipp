#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/system.hpp>
#include <millrace/core/os/windows.hpp>

namespace millrace::detail::os {

MILLRACE_API std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets variables
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

MILLRACE_API bool has_nvidia_driver() {
  std::error_code ignored;
  const std::string windows = environment_variable("SystemRoot").value_or("C:/Windows") + "/System32/nvcuda.dll";
  for (const char* file : {"/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", windows.c_str()}) {
    if (std::filesystem::exists(file, ignored)) return true;
  }
  return false;
}

MILLRACE_API std::size_t available_memory() {
#if defined(_WIN32)
  windows::MemoryStatus status;
  return ::GlobalMemoryStatusEx(reinterpret_cast<_MEMORYSTATUSEX*>(&status)) != 0 ? status.available : 0;
#else
  std::size_t bytes = 0;
  std::ifstream figures("/proc/meminfo");
  for (std::string name; bytes == 0 && figures >> name; figures.ignore(256, '\n')) {
    if (name == "MemAvailable:" && figures >> bytes) bytes *= 1024;
  }
  std::size_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(bytes, limit) : bytes;
#endif
}

}  // namespace millrace::detail::os
