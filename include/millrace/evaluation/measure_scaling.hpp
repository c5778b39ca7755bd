#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <millrace/core/permutation.hpp>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/shuffle.hpp>
#include <millrace/model/input_scaling.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace {

enum class ScalingMethod : std::uint8_t {
  z_score,  ///< to a mean of 0 and a deviation of 1
  min_max,  ///< to the range from -1 to 1
};

/// What becomes of an input channel that holds one value in all the samples. Training cannot teach a model what a
/// change in such a channel means, so its weights stay random.
enum class ConstantChannels : std::uint8_t {
  centre,  ///< It reaches the network as its difference from that value.
  ignore,  ///< It reaches the network as 0, whatever it holds later.
};

struct ScalingOptions {
  ScalingMethod method = ScalingMethod::z_score;
  Extent samples = 10'000;  ///< a larger datastore is sampled at random down to this size; 0 for all samples
  std::optional<ConstantChannels> constant_channels{};  ///< by default they are centred, with a warning
};

namespace detail {

/// The spread of each channel of some tensors. NaN is left out.
class ChannelSpread {
 public:
  /// `rounding` is the relative error of a stored value.
  explicit ChannelSpread(double rounding) : rounding_(rounding) {}

  std::size_t channels() const { return channels_.size(); }

  template <class Part>
  void add(const Part& part) {
    const Shape shape = shape_of(part);
    if (channels_.empty()) channels_.resize(shape.rank() > 0 ? to_size(shape.back()) : 1);
    const auto* values = elements_of(part);
    for (const auto* end = values + shape.elements(); values != end;) {
      for (Channel& channel : channels_) channel.add(static_cast<double>(*values++));
    }
  }

  InputScaling of_inputs(const ScalingOptions& options, double divisor) const;
  InputScaling of_targets(const ScalingOptions& options) const { return scaling(options.method, 1, 1); }

 private:
  /// The sums are of differences from the first value, which avoids cancellation in the variance.
  struct Channel {
    void add(double value) {
      if (std::isnan(value)) return;
      if (count++ == 0) origin = low = high = value;
      sum += value - origin;
      squares += (value - origin) * (value - origin);
      low = std::min(low, value);
      high = std::max(high, value);
    }

    double count = 0;
    double origin = 0;
    double sum = 0;
    double squares = 0;
    double low = 0;
    double high = 0;
  };

  bool is_constant(const Channel& channel) const;
  InputScaling scaling(ScalingMethod kind, double divisor, double deviation_of_constants) const;

  double rounding_;
  std::vector<Channel> channels_;
};

/// Warns if a model in float cannot tell the targets apart, because they are large and close together.
void check_targets_fit_floats(const InputScaling& of_targets);

/// Measures the scaling of a datastore's inputs and, if `WithTargets` is true, of its targets.
template <bool WithTargets, class D>
std::pair<InputScaling, InputScaling> measure_spreads(const D& whole, const ScalingOptions& options) {
  using T = ElementOf<decltype(ItemOf<D>::input)>;
  const auto size = static_cast<Index>(whole.size());
  if (size == 0) fail<DataError>("the datastore is empty");
  check_option(options.samples >= 0, "the number of samples", options.samples, "positive, or 0 for all");
  const auto source = hold(std::cref(whole));
  const Selection<D> data =
      options.samples > 0 && options.samples < size
          ? Selection<D>(source, to_size(options.samples), Permutation(to_size(size), Random(0).branch("shuffle")))
          : stretch_of(source, {0, size});
  ChannelSpread inputs(static_cast<double>(std::numeric_limits<T>::epsilon()));
  ChannelSpread targets(static_cast<double>(std::numeric_limits<ElementOf<decltype(ItemOf<D>::target)>>::epsilon()));
  read_all(data, [&](std::size_t index, const ItemOf<D>& sample) {
    const auto add = [&](ChannelSpread& spread, const auto& part, bool may_be_missing) {
      const Shape shape = shape_of(part);
      const std::size_t channels = shape.rank() > 0 ? to_size(shape.back()) : 1;
      if (shape.elements() == 0) return;
      if (spread.channels() != 0 && channels != spread.channels())
        fail<DataError>(sample_name(data, index), " has ", channels, " channels, but ", sample_name(data, 0), " has ",
                        spread.channels());
      const auto usable = [&](double value) { return std::isfinite(value) || (may_be_missing && std::isnan(value)); };
      if (!std::all_of(elements_of(part), elements_of(part) + shape.elements(), usable))
        fail<DataError>(sample_name(data, index), " holds a NaN or an infinity");
      spread.add(part);
    };
    add(inputs, sample.input, false);
    if constexpr (WithTargets) add(targets, sample.target, true);
  });
  return {inputs.of_inputs(options, std::is_unsigned_v<T> ? static_cast<double>(std::numeric_limits<T>::max()) : 1),
          targets.of_targets(options)};
}

template <class Net>
constexpr bool ends_in_rescale() {
  using Layers = decltype(layers_of<Net>());
  if constexpr (Layers::size > 0) return std::same_as<typename Layers::template At<Layers::size - 1>, Rescale>;
  return false;
}

}  // namespace detail

/// Returns the scaling that normalises each channel of a datastore's inputs, for `ModelOptions::scaling`. Pass only
/// the training data.
template <class D>
InputScaling measure_scaling(const D& data, const ScalingOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>() && detail::require_indexed<D>()) {
    return detail::measure_spreads<false>(data, options).first;
  } else {
    return {};
  }
}

/// Sets a model's input scaling to `measure_scaling` of a datastore. If the last layer is a `Rescale`, it is set from
/// the scaling of the targets. Both scalings are saved with the model.
template <class Model, class D>
void fit_scaling(Model& model, const D& data, const ScalingOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>() && detail::require_indexed<D>()) {
    constexpr bool rescales = detail::ends_in_rescale<typename Model::NetType>();
    const auto [of_inputs, of_targets] = detail::measure_spreads<rescales>(data, options);
    if (!model.is_built() && rescales) model.build(detail::shape_of(read_item(data, 0).input));
    model.set_scaling(of_inputs);
    if constexpr (rescales) {
      if (!model.is_double()) detail::check_targets_fit_floats(of_targets);
      const auto write = [&](const char* name, const std::vector<double>& values) {
        model.parameters().write(model.layers().back().path + name,
                                 detail::converted<typename Model::Scalar>(Tensor<double>({values.size()}, values)));
      };
      write(".scale", of_targets.deviation);
      write(".shift", of_targets.mean);
    }
  }
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/measure_scaling.ipp>
#endif
