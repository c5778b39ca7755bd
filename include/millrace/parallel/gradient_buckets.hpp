#pragma once

#include <algorithm>
#include <memory>
#include <millrace/backend/parameters.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <millrace/nn/peers.hpp>
#include <millrace/parallel/communicator.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

/// `values = (values - taken * base) * factor + given * base`
template <class T>
struct Rebase {
  T* values;
  const T* base;
  T taken;
  T factor;
  T given;

  MILLRACE_PORTABLE void operator()(Index i) const {
    values[i] = (values[i] - taken * base[i]) * factor + given * base[i];
  }
};

struct ZeroSums {
  double* sums;

  MILLRACE_PORTABLE void operator()(Index i) const { sums[i] = 0; }
};

/// All-reduces one step's gradients, statistics and loss over the replicas. The gradients are sent in buckets, starting
/// from the end of the flat buffer. Each bucket is sent as soon as the backward pass has finished writing it.
template <class T, Backend B>
class GradientBuckets final : public Peers {
 public:
  GradientBuckets(const Parameters<T, B>& parameters, std::unique_ptr<AllReduce> all_reduce, bool synchronize_norms)
      : parameters_(parameters),
        synchronize_norms_(synchronize_norms),
        size_(parameters.table().values_size()),
        bucket_size_(round_up(std::clamp<Index>(size_ / 4, smallest_bucket, largest_bucket), Grid::flat_width)),
        missing_(to_size(divide_up(size_, bucket_size_))),
        sums_(parameters.backend()),
        all_reduce_(std::move(all_reduce)) {}

  void around_step(FunctionRef<void()> submit) { all_reduce_->around_step(submit); }

  /// This replica has the fraction `share` of the batch, and processes it in `passes` backward passes. If `share` is 0,
  /// the replica contributes zeros.
  void start_step(double share, Index passes) {
    share_ = share;
    sent_ = 0;
    for (std::size_t i = 0; i < missing_.size(); ++i) missing_[i] = passes * bucket(i).size();
  }

  void gradients_done(Interval range) override {
    for (std::size_t i = sent_; i < missing_.size(); ++i)
      missing_[i] -= std::max<Index>(std::min(range.end, bucket(i).end) - std::max(range.begin, bucket(i).begin), 0);
    while (sent_ < missing_.size() && missing_[sent_] == 0) send_bucket();
    all_reduce_->advance();
  }

  double* batch_sums(Index count) override { return synchronize_norms_ ? sums_.reserve(sum_count_ = count) : nullptr; }

  void all_reduce_batch_sums() override {
    if (share_ == 0) parameters_.backend().for_each_index(sum_count_, ZeroSums{sums_.data()});
    all_reduce_->sum({sums_.data(), sum_count_});
  }

  void all_reduce(double* values, Index count) override { all_reduce_->sum({values, count}); }

  /// Each statistic changes by the mean of the replicas' changes, weighted by their shares of the batch.
  void finish_step(LossTotal* loss) {
    while (sent_ < missing_.size()) send_bucket();
    const B& backend = parameters_.backend();
    const Index statistics = parameters_.table().statistics_size();
    T* pending = parameters_.master_pending_statistics();
    backend.for_each_index(statistics,
                           Rebase<T>{pending, parameters_.master_statistics(), 1, static_cast<T>(share_), 0});
    if (statistics > 0) all_reduce_->start_sum({pending, statistics});
    auto* sum_and_weight = reinterpret_cast<double*>(loss);
    if (share_ == 0) backend.for_each_index(2, ZeroSums{sum_and_weight});
    all_reduce_->sum({sum_and_weight, 2});
    backend.for_each_index(statistics, Rebase<T>{pending, parameters_.master_statistics(), 0, 1, 1});
  }

 private:
  static constexpr Index smallest_bucket = Index{1} << 16;  // latency would dominate a smaller bucket
  static constexpr Index largest_bucket = Index{1} << 22;

  Interval bucket(std::size_t number) const {
    const Index end = size_ - to_index(number) * bucket_size_;
    return {std::max<Index>(end - bucket_size_, 0), end};
  }

  void send_bucket() {
    const Interval range = bucket(sent_++);
    T* gradients = parameters_.gradients() + range.begin;
    if (share_ == 0) fill(parameters_.backend(), gradients, range.size(), T{});
    all_reduce_->start_sum({gradients, range.size()});
  }

  const Parameters<T, B>& parameters_;
  bool synchronize_norms_;
  Index size_;
  Index bucket_size_;
  std::vector<Index> missing_;  // for each bucket, the elements that the backward passes have still to finish
  std::size_t sent_ = 0;
  double share_ = 0;
  Buffer<double, B> sums_;
  Index sum_count_ = 0;
  // This is destroyed first, because freeing memory waits for the card, which may be waiting for the other ranks.
  std::unique_ptr<AllReduce> all_reduce_;
};

}  // namespace millrace::detail
