#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/os/system.hpp>
#include <millrace/core/os/terminal.hpp>

#if defined(_WIN32)
#include <io.h>
#else
#include <sys/ioctl.h>
#include <unistd.h>
#endif

namespace millrace::detail::os {

MILLRACE_API bool errors_go_to_terminal() {
#if defined(_WIN32)
  return ::_isatty(2) != 0;
#else
  return ::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb";
#endif
}

MILLRACE_API std::size_t terminal_columns() {
#if !defined(_WIN32)
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
#endif
  return 80;
}

}  // namespace millrace::detail::os
