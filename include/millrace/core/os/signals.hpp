#pragma once

namespace millrace::detail::os {

/// While any `SignalWatch` lives, SIGINT and SIGTERM are only recorded, and writing to a closed pipe only fails. A
/// signal that is repeated a second or more later has its usual effect. A sooner repeat is part of the same request:
/// `timeout` signals the process and then its group.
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
