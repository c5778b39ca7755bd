#pragma once

#include <memory>
#include <millrace/backend/backend.hpp>
#include <millrace/core/host_memory.hpp>
#include <millrace/parallel/communicator.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Sums a backend's arrays in host memory. Arrays on a device are copied to the host and back.
template <Backend B>
class HostAllReduce final : public AllReduce {
 public:
  HostAllReduce(B backend, AnyCommunicator& ranks) : backend_(std::move(backend)), ranks_(ranks) {}

  void start_sum(const ReduceBuffer& values) override {
    ReduceBuffer on_host = values;
    if constexpr (!B::shares_host_memory) {
      if (copies_.size() == started_.size()) copies_.emplace_back();
      HostMemory& copy = copies_[started_.size()];
      copy.reserve(values.bytes());
      on_host.data = copy.data();
      backend_.download(copy.data(), values.data, values.bytes());
      started_.push_back(values);
    }
    ranks_.start_sum(on_host);
  }

  void advance() override { ranks_.advance(); }

  void finish_sums() override {
    ranks_.finish_sums();
    for (std::size_t i = 0; i < started_.size(); ++i)
      backend_.upload(started_[i].data, copies_[i].data(), started_[i].bytes());
    started_.clear();
  }

 private:
  B backend_;
  AnyCommunicator& ranks_;
  std::vector<ReduceBuffer> started_;
  std::vector<HostMemory> copies_;
};

/// Makes the `AllReduce` that carries a replica's gradients. Every rank calls it at the same point.
template <Backend B>
using Connect = std::unique_ptr<AllReduce> (*)(const B& backend, AnyCommunicator& ranks);

/// The default way to connect replicas. `ViaNccl` is the other one.
struct ViaHost {
  template <Backend B>
  static std::unique_ptr<AllReduce> connect(const B& backend, AnyCommunicator& ranks) {
    return std::make_unique<HostAllReduce<B>>(backend, ranks);
  }
};

/// Broadcasts rank 0's copy of an array in the backend's memory. `copy` holds it on the host meanwhile.
template <Backend B, class T>
void broadcast_array(const B& backend, AnyCommunicator& ranks, T* values, Index count,
                     [[maybe_unused]] HostMemory& copy) {
  const std::size_t bytes = to_size(count) * sizeof(T);
  if constexpr (B::shares_host_memory) {
    ranks.broadcast({reinterpret_cast<std::byte*>(values), bytes}, 0);
  } else {
    copy.reserve(bytes);
    if (ranks.rank() == 0) backend.download(copy.data(), values, bytes);
    ranks.broadcast({static_cast<std::byte*>(copy.data()), bytes}, 0);
    if (ranks.rank() != 0) backend.upload(values, copy.data(), bytes);
  }
}

}  // namespace millrace::detail
