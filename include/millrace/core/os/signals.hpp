#pragma once

namespace millrace::detail::os {

/// While any `SignalWatch` lives, SIGINT and SIGTERM are only recorded. A second signal of the same kind has its usual
/// effect.
class SignalWatch {
 public:
  SignalWatch();

  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  ~SignalWatch();

  /// The name of the signal that was received, or null.
  static const char* received();
};

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/signals.ipp>
#endif
