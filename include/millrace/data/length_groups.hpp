#pragma once

#include <array>
#include <millrace/core/lengths.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/parts.hpp>
#include <millrace/data/loader_options.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// What a pass over a datastore of sequences has found.
struct SampleLengths {
  std::vector<Length> of_samples{};  // of each sample's longest input that varies. It is empty if no input does.
  std::array<bool, most_parts> input_varies{};
};

/// Cuts each epoch into batches of sequences that need little padding. The number of batches is the same in every
/// epoch, and the batches are a function of the seed and the epoch.
class LengthGroups {
 public:
  /// `options` must outlive this object.
  LengthGroups(std::vector<Length> lengths, const LoaderOptions& options);

  Index count() const { return std::ssize(batches_); }
  void start(Index epoch);

  std::span<const std::size_t> batch(Index number) const {
    const Interval places = batches_[to_size(number)];
    return {order_.data() + places.begin, to_size(places.size())};
  }

 private:
  void cut_in_order(Interval places);
  void sort_by_key(Interval places);

  std::vector<Length> lengths_;
  const LoaderOptions& options_;
  // A batch has at most this many steps for each sample of a full batch, unless the batch is one sample.
  Index longest_usual_;
  std::vector<std::size_t> usual_;  // the samples that are no longer than that
  std::vector<std::size_t> order_;
  std::vector<double> keys_;       // of each sample
  std::vector<Interval> batches_;  // places in `order_`
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/length_groups.ipp>
#endif
