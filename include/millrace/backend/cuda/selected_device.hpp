#pragma once

#include <cuda_runtime_api.h>

namespace millrace::detail::cuda {

/// Makes a card the calling thread's current device, and restores the previous device on destruction. A thread that had
/// no current device keeps the card.
///
/// The runtime cannot tell "none" from device 0, and selecting device 0 would create a context there. So this asks the
/// driver, through entry points that need no linking.
class SelectedDevice {
 public:
  explicit SelectedDevice(int index) noexcept {
    if (driver().get_context != nullptr) driver().get_context(&earlier_);
    status_ = cudaSetDevice(index);
  }

  SelectedDevice(const SelectedDevice&) = delete;
  SelectedDevice& operator=(const SelectedDevice&) = delete;

  ~SelectedDevice() {
    if (earlier_ != nullptr) driver().set_context(earlier_);
  }

  cudaError_t status() const { return status_; }

 private:
  struct Driver {
    int (*get_context)(void**);
    int (*set_context)(void*);
  };

  template <class Function>
  static Function entry_point(const char* name) {
    void* address = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr);
#else
    cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr);
#endif
    return reinterpret_cast<Function>(address);
  }

  static const Driver& driver() {
    static const Driver found{entry_point<decltype(Driver::get_context)>("cuCtxGetCurrent"),
                              entry_point<decltype(Driver::set_context)>("cuCtxSetCurrent")};
    return found;
  }

  void* earlier_ = nullptr;
  cudaError_t status_;
};

}  // namespace millrace::detail::cuda
