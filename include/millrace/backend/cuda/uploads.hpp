#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <millrace/backend/cuda/device_memory.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// Copies host memory to the card, in the compute stream's order, without waiting for that stream.
///
/// A large upload is copied on a separate stream to a staging buffer on the card (`landing`), while earlier steps still
/// compute. The compute stream then copies it to its destination, so a graph always finds its batch at one address.
class Uploads {
 public:
  static constexpr std::size_t small_size = 8192;
  static constexpr std::size_t large_slots = 4;
  static constexpr std::size_t largest_piece = std::size_t{64} << 20U;

  explicit Uploads(std::shared_ptr<Queue> queue)
      : queue_(std::move(queue)), small_memory_(make_pinned(small_slots * small_size)) {}

  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;

  /// The compute stream waits for every copy, so the pinned memory is unused once that stream has finished.
  ~Uploads() { cudaStreamSynchronize(queue_->stream()); }

  /// The host's memory is free for reuse when this returns.
  void send(void* to, std::span<const std::byte> host) {
    if (in_step_) {
      if (std::find(destinations_.begin(), destinations_.end(), to) != destinations_.end()) return send_again(to, host);
      destinations_.push_back(to);
    }
    transfer(static_cast<std::byte*>(to), host);
  }

  /// A replayed step makes all its uploads first. So within a step, a second upload to one destination waits in a
  /// buffer of its own, and the graph copies it into place when its turn has come. Those buffers together hold at most
  /// `piece_limit()` bytes. A step that needs more runs without a graph, because accumulation is there to save memory.
  void begin_step() {
    destinations_.clear();
    repeats_ = repeated_bytes_ = 0;
    in_step_ = true;
  }

  void end_step() { in_step_ = false; }

  /// The most memory that the staging buffers take, for uploads of up to `bytes`.
  std::size_t landing_bytes(std::size_t bytes) const { return large_slots * std::min(bytes, piece_limit()); }

 private:
  static constexpr std::size_t small_slots = 64;

  struct LargeSlot {
    Pinned pinned;
    DeviceMemory landing;
    Event copied = make_event();    // the pinned memory is free, and the staging buffer is full
    Event consumed = make_event();  // the staging buffer is free
  };

  struct SmallSlot {
    Event copied = make_event();
  };

  std::size_t piece_limit() const {
    const std::size_t limit = queue_->memory_limit();
    return limit == 0 ? largest_piece : std::clamp(limit / 64, small_size, largest_piece);
  }

  void send_again(void* to, std::span<const std::byte> host) {
    if (repeated_bytes_ += host.size(); repeated_bytes_ > piece_limit()) {
      queue_->note_unrecordable("upload a large batch in parts");
      queue_->note(text("a step ran without a CUDA graph, because its later parts take more than ",
                        byte_size(piece_limit()), " to upload"));
      return transfer(static_cast<std::byte*>(to), host);
    }
    if (repeats_ == waiting_.size()) waiting_.emplace_back();
    void* waiting = waiting_[repeats_++].reserve(queue_, host.size());
    transfer(static_cast<std::byte*>(waiting), host);
    queue_->submit([to, waiting, bytes = host.size(), stream = queue_->stream()] {
      copy_async(to, waiting, bytes, cudaMemcpyDeviceToDevice, stream);
    });
  }

  void transfer(std::byte* to, std::span<const std::byte> host) {
    while (!host.empty()) {
      const auto piece = host.first(std::min(host.size(), piece_limit()));
      piece.size() <= small_size ? send_small(to, piece) : send_large(to, piece);
      to += piece.size();
      host = host.subspan(piece.size());
    }
  }

  void send_small(void* to, std::span<const std::byte> host) {
    const std::size_t place = small_sent_++ % small_slots;
    std::byte* pinned = small_memory_.get() + place * small_size;
    queue_->wait_for(small_[place].copied);
    std::memcpy(pinned, host.data(), host.size());
    copy_async(to, pinned, host.size(), cudaMemcpyHostToDevice, queue_->stream());
    record(small_[place].copied, queue_->stream());
  }

  void send_large(void* to, std::span<const std::byte> host) {
    if (host.size() > large_size_) grow(host.size());
    LargeSlot& slot = large_[large_sent_++ % large_slots];
    queue_->wait_for(slot.copied);
    std::memcpy(slot.pinned.get(), host.data(), host.size());

    wait_on_stream(slot.consumed, copy_stream_.get());
    copy_async(slot.landing.data(), slot.pinned.get(), host.size(), cudaMemcpyHostToDevice, copy_stream_.get());
    record(slot.copied, copy_stream_.get());

    wait_on_stream(slot.copied, queue_->stream());
    copy_async(to, slot.landing.data(), host.size(), cudaMemcpyDeviceToDevice, queue_->stream());
    record(slot.consumed, queue_->stream());
  }

  /// Grows all the slots at once, so that only the first step with a larger upload allocates.
  [[gnu::cold]] void grow(std::size_t bytes) {
    queue_->finish();
    large_size_ = 0;
    for (LargeSlot& slot : large_) {
      slot.landing.reserve(queue_, bytes);
      slot.pinned.reset();
      slot.pinned = make_pinned(bytes);
    }
    large_size_ = bytes;
  }

  std::shared_ptr<Queue> queue_;
  Stream copy_stream_ = make_stream();
  Pinned small_memory_;
  std::array<SmallSlot, small_slots> small_;
  std::array<LargeSlot, large_slots> large_;
  std::size_t large_size_ = 0;
  std::size_t small_sent_ = 0;
  std::size_t large_sent_ = 0;
  std::vector<void*> destinations_;
  std::vector<DeviceMemory> waiting_;  // for each repeated upload of a step
  std::size_t repeats_ = 0;
  std::size_t repeated_bytes_ = 0;
  bool in_step_ = false;
};

}  // namespace millrace::detail::cuda
