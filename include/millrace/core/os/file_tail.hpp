#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <millrace/core/os/files.hpp>
#include <string_view>
#include <system_error>

namespace millrace::detail::os {

/// Keeps the first `kept` bytes of a file, and writes `tail` after them. It suits a log: it is neither atomic nor
/// synced.
inline void replace_tail(const std::filesystem::path& path, std::uintmax_t kept, std::string_view tail) {
  std::error_code error;
  std::filesystem::resize_file(path, kept, error);
  if (error) fail_file(path, "cannot write it: ", error.message());
#if defined(_WIN32)
  const File file(::_wfopen(path.c_str(), L"ab"));
#else
  const File file(std::fopen(path.c_str(), "abe"));
#endif
  if (!file || std::fwrite(tail.data(), 1, tail.size(), file.get()) != tail.size() || std::fflush(file.get()) != 0)
    fail_file(path, "cannot write it: ", last_error());
}

}  // namespace millrace::detail::os
