#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <millrace/backend/device.hpp>
#include <millrace/core/function_ref.hpp>
#include <optional>

namespace millrace::detail::cpu {

/// The CPU's `StepQueue`. Each step has finished by the time `submit` returns.
class Steps {
 public:
  static constexpr std::size_t capacity = 1;

  void submit(std::uint64_t /*key*/, FunctionRef<void()> work, const void* result, std::size_t bytes) {
    work();
    result_ = result;
    bytes_ = bytes;
  }

  std::size_t waiting() const { return result_ != nullptr ? 1 : 0; }

  bool collect(void* host, bool /*wait*/) {
    if (result_ == nullptr) return false;
    std::memcpy(host, result_, bytes_);
    result_ = nullptr;
    return true;
  }

  static std::optional<DeviceUsage> usage() { return std::nullopt; }

 private:
  const void* result_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace millrace::detail::cpu
