#pragma once

#include <millrace/backend/with_device.hpp>
#include <millrace/core/os/system.hpp>

namespace millrace::detail {

MILLRACE_API DeviceSearch::DeviceSearch(std::string_view request)
    : request_(request), kind_(request.substr(0, request.find(':'))) {
  if (request.starts_with("gpu:") && request.size() > 4) {
    which_ = request.substr(4);
  } else if (request != "auto" && request != "cpu" && request != "gpu") {
    fail<DeviceError>("there is no device \"", request,
                      "\"; ask for auto, cpu, gpu, gpu:N, or gpu: and part of a card's name");
  }
}

MILLRACE_API void DeviceSearch::not_listed(std::string_view kind) {
  if (kind_ != "auto" && kind_ != kind) return;
  if (kind == "cpu") return miss(kind, "the program does not list millrace::Cpu among its backends");
  miss(kind, os::has_nvidia_driver() ? "this program was built without CUDA, although the machine has an NVIDIA "
                                       "driver; list millrace::Cuda among its backends, and compile it with nvcc"
                                     : "this program was built without CUDA, and the machine has no NVIDIA driver");
}

MILLRACE_API void DeviceSearch::give_up() const {
  fail<DeviceError>("cannot use the device \"", request_, "\": ", misses_);
}

MILLRACE_API void DeviceSearch::miss(std::string_view kind, std::string_view cause) {
  if (kind_ == "auto") misses_ += text(misses_.empty() ? "" : "; ", kind == "gpu" ? "no GPU, as " : "no CPU, as ");
  misses_ += cause;
}

}  // namespace millrace::detail
