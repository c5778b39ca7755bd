#pragma once

#include <cstddef>
#include <memory>
#include <millrace/backend/cuda/queue.hpp>
#include <utility>

namespace millrace::detail::cuda {

/// A block of a card's memory, which keeps the card open.
class DeviceMemory {
 public:
  DeviceMemory() = default;

  DeviceMemory(std::shared_ptr<Queue> queue, std::size_t bytes) {
    if (bytes == 0) return;
    const auto turn = queue->turn();
    void* memory = queue->allocate(bytes);
    block_ = Block(memory, Release{std::move(queue), bytes});
  }

  void* data() const { return block_.get(); }
  std::size_t size() const { return block_ ? block_.get_deleter().bytes : 0; }

  /// Makes room for `bytes`. The contents are lost if the block has to grow.
  void* reserve(const std::shared_ptr<Queue>& queue, std::size_t bytes) {
    if (bytes > size()) {
      block_.reset();  // free first, so that the two blocks never add up
      *this = DeviceMemory(queue, bytes);
    }
    return data();
  }

 private:
  struct Release {
    std::shared_ptr<Queue> queue;
    std::size_t bytes;

    void operator()(void* memory) const { queue->free(memory, bytes); }
  };
  using Block = std::unique_ptr<void, Release>;

  Block block_;
};

}  // namespace millrace::detail::cuda
