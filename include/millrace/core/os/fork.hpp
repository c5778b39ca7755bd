#pragma once

#include <atomic>
#include <memory>

#if !defined(_WIN32)
#include <pthread.h>
#endif

// A forked child has copies of its parent's objects, but none of the parent's other threads. It would wait for ever to
// join such a thread, to take a lock that one held, or to destroy a condition variable on which one slept.
namespace millrace::detail::os {

/// Tells the process that made it from that process's forked children, with no system call.
class ForkWatch {
 public:
  bool in_child() const { return generation() != generation_; }

 private:
  static unsigned generation() {
    static std::atomic<unsigned> forks{0};
#if !defined(_WIN32)
    [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
#endif
    return forks.load(std::memory_order_relaxed);
  }

  unsigned generation_ = generation();
};

struct DeleteUnlessForked : ForkWatch {
  template <class T>
  void operator()(T* object) const {
    if (!in_child()) delete object;
  }
};

/// Owns an object that has threads. A forked child leaves its copy of the object alone.
template <class T>
using ThreadOwner = std::unique_ptr<T, DeleteUnlessForked>;

}  // namespace millrace::detail::os
