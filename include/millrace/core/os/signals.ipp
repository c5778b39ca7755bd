#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/signals.hpp>
#include <mutex>

namespace millrace::detail::os {

/// What all the watches of a process share.
struct SignalState {
  using Handler = void (*)(int);

  static void note(int signal) {
    const std::int64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
    if (noted != signal) {
      noted_at = now;
      noted = signal;
    }
    const bool insists = now - noted_at >= 1000;
    static_cast<void>(std::signal(signal, insists ? SIG_DFL : &note));  // Windows resets a handler when it calls it.
    if (insists) static_cast<void>(std::raise(signal));
  }

  /// Unlike `SIG_IGN`, this is not passed on to the programs that the process starts.
  static void overlook(int /*signal*/) {}

  static inline std::atomic<int> noted = 0;
  static inline std::atomic<std::int64_t> noted_at = 0;  // in milliseconds
  static inline std::mutex mutex;
  static inline int watchers = 0;
  static inline Handler earlier_interrupt = nullptr;
  static inline Handler earlier_terminate = nullptr;
  static inline Handler earlier_pipe = nullptr;
};

MILLRACE_API SignalWatch::SignalWatch() {
  const std::lock_guard lock(SignalState::mutex);
  if (SignalState::watchers++ > 0) return;
  SignalState::noted = 0;
  SignalState::earlier_interrupt = std::signal(SIGINT, &SignalState::note);
  SignalState::earlier_terminate = std::signal(SIGTERM, &SignalState::note);
#if defined(SIGPIPE)
  SignalState::earlier_pipe = std::signal(SIGPIPE, &SignalState::overlook);
#endif
}

MILLRACE_API SignalWatch::~SignalWatch() {
  const std::lock_guard lock(SignalState::mutex);
  if (--SignalState::watchers > 0) return;
  static_cast<void>(std::signal(SIGINT, SignalState::earlier_interrupt));
  static_cast<void>(std::signal(SIGTERM, SignalState::earlier_terminate));
#if defined(SIGPIPE)
  static_cast<void>(std::signal(SIGPIPE, SignalState::earlier_pipe));
#endif
}

MILLRACE_HOT_API const char* SignalWatch::received() {
  if (SignalState::noted == 0) return nullptr;
  return SignalState::noted == SIGINT ? "SIGINT" : "SIGTERM";
}

}  // namespace millrace::detail::os
