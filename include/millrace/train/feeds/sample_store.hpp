#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/backend/buffer.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Allocates memory for the data, and says what to do if the device has too little.
template <Backend B>
typename B::Memory allocate_for_data(const B& backend, std::size_t bytes) {
  try {
    return backend.allocate(bytes);
  } catch (const DeviceError&) {
    const std::size_t free = backend.info().memory_free;
    if (bytes < free / 2) throw;
    fail<DeviceError>("keep_on_device has no room for the data: it needs at least ", byte_size(bytes), " more, and ",
                      byte_size(free), " is free; turn it off, and set augment_on_device if the chain ends in augment");
  }
}

/// Tensors of any sizes, one after another in a device's memory.
template <Backend B>
class SampleStore {
 public:
  explicit SampleStore(B backend) : backend_(std::move(backend)) {}

  /// Returns the address that the tensor has once `flush` is called. `remaining` tensors are to be stored, this one
  /// included.
  const void* add(const AnyView& tensor, std::size_t remaining) {
    if (tensor.bytes() > room_ || pending_.size() >= upload_size) flush();
    if (tensor.bytes() > room_) {
      room_ = tensor.bytes() * std::clamp<std::size_t>(largest_block / tensor.bytes(), 1, remaining);
      uploaded_to_ = static_cast<std::byte*>(blocks_.emplace_back(allocate_for_data(backend_, room_)).data());
    }
    const std::byte* address = uploaded_to_ + pending_.size();
    pending_.insert(pending_.end(), tensor.address_of(0), tensor.address_of(tensor.shape.elements()));
    room_ -= tensor.bytes();
    return address;
  }

  void flush() {
    backend_.upload(uploaded_to_, pending_.data(), pending_.size());
    uploaded_to_ += pending_.size();
    pending_.clear();
  }

 private:
  static constexpr std::size_t upload_size = std::size_t{1} << 20U;
  static constexpr std::size_t largest_block = std::size_t{64} << 20U;  // unless one tensor is larger

  B backend_;
  std::vector<typename B::Memory> blocks_;
  std::vector<std::byte> pending_;
  std::byte* uploaded_to_ = nullptr;
  std::size_t room_ = 0;  // in the last block
};

}  // namespace millrace::detail
