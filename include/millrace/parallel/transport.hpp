#pragma once

#include <memory>
#include <millrace/backend/backend.hpp>
#include <millrace/core/host_memory.hpp>
#include <millrace/parallel/communicator.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Sums a backend's arrays in host memory: where they lie if they are there, and else through copies.
template <Backend B>
class HostAdder final : public Adder {
 public:
  HostAdder(B backend, Group& group) : backend_(std::move(backend)), group_(group) {}

  void start_sum(const Summand& values) override {
    Summand on_host = values;
    if constexpr (!B::shares_host_memory) {
      if (copies_.size() == started_.size()) copies_.emplace_back();
      HostMemory& copy = copies_[started_.size()];
      copy.reserve(values.bytes());
      on_host.data = copy.data();
      backend_.download(copy.data(), values.data, values.bytes());
      started_.push_back(values);
    }
    group_.start_sum(on_host);
  }

  void advance() override { group_.advance(); }

  void finish_sums() override {
    group_.finish_sums();
    for (std::size_t i = 0; i < started_.size(); ++i)
      backend_.upload(started_[i].data, copies_[i].data(), started_[i].bytes());
    started_.clear();
  }

 private:
  B backend_;
  Group& group_;
  std::vector<Summand> started_;
  std::vector<HostMemory> copies_;
};

/// How gradients travel between replicas. Every rank calls `connect` at the same point.
struct HostTransport {
  template <Backend B>
  static std::unique_ptr<Adder> connect(const B& backend, Group& group) {
    return std::make_unique<HostAdder<B>>(backend, group);
  }
};

/// Gives every rank the first one's copy of an array in its backend's memory.
template <Backend B, class T>
void share_array(const B& backend, Group& group, T* values, Index count, [[maybe_unused]] HostMemory& copy) {
  const std::size_t bytes = to_size(count) * sizeof(T);
  if constexpr (B::shares_host_memory) {
    group.broadcast({reinterpret_cast<std::byte*>(values), bytes}, 0);
  } else {
    copy.reserve(bytes);
    if (group.rank() == 0) backend.download(copy.data(), values, bytes);
    group.broadcast({static_cast<std::byte*>(copy.data()), bytes}, 0);
    if (group.rank() != 0) backend.upload(values, copy.data(), bytes);
  }
}

}  // namespace millrace::detail
