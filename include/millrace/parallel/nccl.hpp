#pragma once

#include <nccl.h>

#include <algorithm>
#include <memory>
#include <millrace/backend/cuda/basic_cuda.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/parallel/replicas.hpp>
#include <set>
#include <thread>
#include <utility>
#include <vector>

namespace millrace {
namespace detail::cuda {

inline void check(ncclResult_t status, const char* doing) {
  if (status != ncclSuccess) fail<DeviceError>("NCCL failed to ", doing, ": ", ncclGetErrorString(status));
}

/// All-reduces on the cards, on a separate stream, so that communication overlaps with the backward pass. The
/// all-reduces are part of the step's graph.
template <class B>
class NcclAllReduce final : public AllReduce, Ranks {
 public:
  NcclAllReduce(B backend, AnyCommunicator& ranks)
      : backend_(std::move(backend)), queue_(backend_.queue()), ranks_(ranks), values_(to_size(ranks.size())) {
    const auto turn = queue_.turn();
    stream_ = make_stream();
    computed_ = make_event();
    summed_ = make_event();
    ncclUniqueId id{};
    if (ranks.rank() == 0) check(ncclGetUniqueId(&id), "start");
    ranks.broadcast_value(id);
    ncclComm_t communicator = nullptr;
    check(ncclCommInitRank(&communicator, ranks.size(), id, ranks.rank()), "connect the GPUs");
    communicator_.reset(communicator);
    queue_.ranks = this;
  }

  NcclAllReduce(const NcclAllReduce&) = delete;
  NcclAllReduce& operator=(const NcclAllReduce&) = delete;

  ~NcclAllReduce() override {
    const SelectedDevice selected(backend_.gpu().index);
    disconnect();
    cudaStreamSynchronize(stream_.get());
  }

  void around_step(FunctionRef<void()> submit) override {
    const auto turn = queue_.turn();
    queue_.step_is_shared = true;
    or_disconnect(submit);
    queue_.step_is_shared = false;
  }

  void start_sum(const ReduceBuffer& values) override {
    queue_.submit(
        [this, values] { or_disconnect_unless_captured([&](bool is_captured) { all_reduce(values, is_captured); }); });
  }

  void finish_sums() override {
    queue_.submit([this] {
      record(summed_, stream_.get());
      wait_on_stream(summed_, queue_.stream());
    });
  }

 private:
  std::pair<Index, Index> range_of(Index value) override {
    std::fill(values_.begin(), values_.end(), 0);
    values_[to_size(ranks_.rank())] = static_cast<double>(value);
    ranks_.sum({values_.data(), std::ssize(values_)});
    const auto [least, greatest] = std::minmax_element(values_.begin(), values_.end());
    return {static_cast<Index>(*least), static_cast<Index>(*greatest)};
  }

  void check_health() override {
    or_disconnect([&] {
      ncclResult_t state = ncclSuccess;
      check(ncclCommGetAsyncError(communicator_.get(), &state), "report its state");
      check(state, "reach another GPU");
      ranks_.advance();
    });
  }

  /// The hosts pass a barrier before the launch, so that no card waits for a replica that has failed. They pass a
  /// second barrier after the launch, because a `cudaFree` that waits for one card's kernel could keep another thread
  /// from launching the matching kernel. For a graph, `Steps` puts the barriers around the graph's launch instead.
  void all_reduce(const ReduceBuffer& values, bool is_captured) {
    record(computed_, queue_.stream());
    wait_on_stream(computed_, stream_.get());
    if (!is_captured) ranks_.barrier();
    check(ncclAllReduce(values.data, values.data, to_size(values.count), values.is_double ? ncclDouble : ncclFloat,
                        ncclSum, communicator_.get(), stream_.get()),
          "add up the gradients");
    if (!is_captured) ranks_.barrier();
  }

  /// An error during a capture does not disconnect the ranks, because the step then runs eagerly.
  void or_disconnect_unless_captured(FunctionRef<void(bool)> work) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(queue_.stream(), &capture), "describe a stream");
    capture != cudaStreamCaptureStatusNone ? work(true) : or_disconnect([&] { work(false); });
  }

  /// Disconnects if `work` throws. Stack unwinding frees memory, which waits for the card, so the card must first stop
  /// waiting for the other ranks.
  void or_disconnect(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      disconnect();
      throw;
    }
  }

  bool is_busy() const {
    return cudaStreamQuery(queue_.stream()) == cudaErrorNotReady || cudaStreamQuery(stream_.get()) == cudaErrorNotReady;
  }

  /// An abort corrupts the all-reduces in progress, so the steps that were launched first get some time to finish.
  void disconnect() noexcept {
    constexpr double most_seconds = 10;
    ncclResult_t state = ncclSuccess;
    for (const Stopwatch waited;
         communicator_ && state == ncclSuccess && is_busy() && waited.seconds() < most_seconds;) {
      ncclCommGetAsyncError(communicator_.get(), &state);
      std::this_thread::yield();
    }
    if (queue_.ranks == this) queue_.ranks = nullptr;
    queue_.step_is_shared = false;
    queue_.retire_graphs();
    destroy_graphs();
    communicator_.reset();
  }

  B backend_;
  Queue& queue_;
  AnyCommunicator& ranks_;
  std::vector<double> values_;  // one for each rank
  Stream stream_;
  Event computed_;
  Event summed_;
  Owned<ncclComm_t, ncclCommAbort> communicator_;  // unlike ncclCommDestroy, an abort waits for no other rank
};

/// NCCL needs every rank to have its own card. Otherwise all the ranks all-reduce through host memory.
struct ViaNccl {
  template <Backend B>
  static std::unique_ptr<AllReduce> connect(const B& backend, AnyCommunicator& ranks) {
    if constexpr (B::shares_host_memory) {
      ranks.all_gather(std::string());
    } else {
      cudaDeviceProp card{};
      check(cudaGetDeviceProperties(&card, backend.gpu().index), "describe a device");
      const std::vector<std::string> all =
          ranks.all_gather(std::string(std::begin(card.uuid.bytes), std::end(card.uuid.bytes)));
      const std::set<std::string> distinct(all.begin(), all.end());
      if (distinct.size() == all.size() && !distinct.contains(""))
        return std::make_unique<NcclAllReduce<B>>(backend, ranks);
    }
    return ViaHost::connect(backend, ranks);
  }
};

}  // namespace detail::cuda

/// Makes the replicas all-reduce their gradients with NCCL, from card to card and not through the host.
/// On the CPU it has no effect.
inline detail::LocalReplicas<detail::cuda::ViaNccl> over_nccl(const detail::LocalReplicas<>& plan) {
  return {{}, plan.count, plan.options};
}

/// Every rank must call this. It has no effect unless each rank has its own GPU.
template <Communicator C>
detail::RankReplicas<C, detail::cuda::ViaNccl> over_nccl(const detail::RankReplicas<C>& plan) {
  return {{}, plan.ranks, plan.options};
}

}  // namespace millrace
