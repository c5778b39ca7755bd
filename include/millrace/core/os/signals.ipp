#pragma once

#include <atomic>
#include <csignal>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/signals.hpp>
#include <mutex>

namespace millrace::detail::os {

/// What all the watches of a process share.
struct SignalState {
  static void note(int signal) {
    noted = signal;
    static_cast<void>(std::signal(signal, SIG_DFL));
  }

  static inline std::atomic<int> noted = 0;
  static inline std::mutex mutex;
  static inline int watchers = 0;
  static inline void (*earlier_interrupt)(int) = nullptr;
  static inline void (*earlier_terminate)(int) = nullptr;
};

MILLRACE_API SignalWatch::SignalWatch() {
  const std::lock_guard lock(SignalState::mutex);
  if (SignalState::watchers++ > 0) return;
  SignalState::noted = 0;
  SignalState::earlier_interrupt = std::signal(SIGINT, &SignalState::note);
  SignalState::earlier_terminate = std::signal(SIGTERM, &SignalState::note);
}

MILLRACE_API SignalWatch::~SignalWatch() {
  const std::lock_guard lock(SignalState::mutex);
  if (--SignalState::watchers > 0) return;
  static_cast<void>(std::signal(SIGINT, SignalState::earlier_interrupt));
  static_cast<void>(std::signal(SIGTERM, SignalState::earlier_terminate));
}

MILLRACE_HOT_API const char* SignalWatch::received() {
  if (SignalState::noted == 0) return nullptr;
  return SignalState::noted == SIGINT ? "SIGINT" : "SIGTERM";
}

}  // namespace millrace::detail::os
