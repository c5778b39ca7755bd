#pragma once

#if defined(__linux__)
#include <sys/wait.h>
#include <unistd.h>

namespace test {

/// Whether a forked child runs `action` to its end, and gets true. An alarm ends a child that hangs.
bool holds_in_child(const auto& action) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    try {
      ::_exit(action() ? 0 : 1);
    } catch (...) {
      ::_exit(2);
    }
  }
  int status = 1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace test
#endif
