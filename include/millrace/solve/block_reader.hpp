#pragma once

#include <cmath>
#include <concepts>
#include <millrace/data/batch.hpp>
#include <millrace/data/class_map.hpp>
#include <millrace/nn/losses/element_losses.hpp>
#include <millrace/nn/losses/weighted_mse.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// Reads consecutive samples, on the calling thread, into memory that it reuses. A view that draws random numbers draws
/// the same numbers on every read.
template <class D>
class BlockReader {
 public:
  BlockReader(const D& data, const std::vector<std::string>& class_names)
      : data_(data), classes_(class_names_of(data), class_names) {}

  BatchOf<D>& read(Interval samples) {
    if constexpr (requires { data_.read_into(0, block_.inputs.data(), block_.targets.data()); }) {
      if (block_.size() > 0) return read_in_place(samples);
    }
    BatchFiller filler(data_, block_, samples.size());
    for (std::size_t index = to_size(samples.begin); index < to_size(samples.end); ++index) {
      const ReadContext context{.position = index, .recycler = &recycler_};
      ItemOf<D> sample = read_named(data_, index, context);
      filler.add(index, sample, context);
    }
    classes_.apply(block_.targets);
    return block_;
  }

 private:
  /// In a datastore with `read_into`, all samples have the same shapes as the samples that were read before.
  BatchOf<D>& read_in_place(Interval samples) {
    const std::size_t inputs = block_.inputs.size() / block_.size();
    const std::size_t targets = block_.targets.size() / block_.size();
    block_.inputs.resize(block_.inputs.shape().unstacked().stacked(samples.size()));
    block_.targets.resize(block_.targets.shape().unstacked().stacked(samples.size()));
    block_.indices.resize(to_size(samples.size()));
    for (std::size_t i = 0; i < block_.size(); ++i) {
      block_.indices[i] = to_size(samples.begin) + i;
      data_.read_into(block_.indices[i], block_.inputs.data() + i * inputs, block_.targets.data() + i * targets);
    }
    classes_.apply(block_.targets);
    return block_;
  }

  const D& data_;
  ClassMap classes_;
  Recycler recycler_;
  BatchOf<D> block_;
};

template <class Loss>
concept SquaredLoss = is_among<Loss, MSE, WeightedMSE>;

/// A block's targets, and the square root of the weight on each target's error. A missing target has a weight of 0.
struct WeightedTargets {
  std::vector<double> values;
  std::vector<double> roots;
  double weight = 0;  // the sum of all the weights
  double counted = 0;

  /// `of_outputs` holds the square root of each output's weight.
  template <SquaredLoss Loss, class D>
  void set([[maybe_unused]] const D& data, const BatchOf<D>& block, const std::vector<double>& of_outputs) {
    values.resize(block.targets.size());
    roots.resize(values.size());
    weight = counted = 0;
    for (std::size_t sample = 0, i = 0; sample < block.size(); ++sample) {
      double own = 1;
      if constexpr (HasWeights<D>) own = std::sqrt(data.weight(block.indices[sample]));
      if (!std::isfinite(own))
        fail<DataError>(sample_name(data, block.indices[sample]), " has a weight that is negative or not finite");
      for (const double of_output : of_outputs) {
        const auto value = static_cast<double>(block.targets[i]);
        const bool is_missing = std::same_as<Loss, WeightedMSE> && std::isnan(value);
        values[i] = is_missing ? 0 : value;
        roots[i] = is_missing ? 0 : own * of_output;
        weight += roots[i] * roots[i];
        counted += roots[i] > 0 ? 1 : 0;
        ++i;
      }
    }
  }
};

/// Returns the square root of a loss's weight for each element of a sample's target.
template <SquaredLoss Loss>
std::vector<double> output_roots([[maybe_unused]] const Loss& loss, const Shape& output, const Shape& target) {
  if (target.squeezed() != output.squeezed())
    fail<ShapeError>("the network's output for a sample is ", output, ", but its target is ", target);
  std::vector<double> roots(to_size(output.elements()), 1);
  if constexpr (std::same_as<Loss, WeightedMSE>) {
    const std::vector<double> weights = checked_loss(loss).weights_for(output.back());
    for (std::size_t i = 0; i < roots.size(); ++i) roots[i] = std::sqrt(weights[i % weights.size()]);
  }
  return roots;
}

}  // namespace millrace::detail
