#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <millrace/core/permutation.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/shuffle.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// What a measured scaling brings each channel to.
enum class ScalingMethod : std::uint8_t {
  z_score,  ///< to a mean of 0 and a deviation of 1
  min_max,  ///< to the range from -1 to 1
};

/// What becomes of an input channel that holds one value in all the samples. Training cannot teach a model what a
/// change in such a channel means, so its weights stay random.
enum class ConstantChannels : std::uint8_t {
  center,  ///< It reaches the network as its difference from that value.
  ignore,  ///< It reaches the network as 0, whatever it holds later.
};

/// How `measure_scaling` and `fit_scaling` measure a datastore.
struct ScalingOptions {
  ScalingMethod method = ScalingMethod::z_score;  ///< what each channel is brought to
  Extent samples = 10'000;  ///< a larger datastore is sampled at random down to this size; 0 for all samples
  std::optional<ConstantChannels> constant_channels{};  ///< by default they are centred, with a warning
};

namespace detail {

/// The spread of each channel of some tensors. NaN is left out.
class ChannelSpread {
 public:
  /// `rounding` is the relative error of a stored value, and `divisor` is the default for its type.
  ChannelSpread(double rounding, double divisor) : rounding_(rounding), divisor_(divisor) {}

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

  InputScaling of_inputs(const ScalingOptions& options, const std::string& input) const;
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
  double divisor_;
  std::vector<Channel> channels_;
};

/// The scalings of a datastore's inputs and targets, in order.
struct Scalings {
  std::vector<InputScaling> of_inputs;
  std::vector<InputScaling> of_targets;
};

/// Measures every input, and each target for which `wanted` has a flag that is set.
template <class D>
Scalings measure_spreads(const D& whole, const ScalingOptions& options, const std::vector<bool>& wanted = {}) {
  const auto size = static_cast<Index>(whole.size());
  if (size == 0) fail<DataError>("the datastore is empty");
  check_option(options.samples >= 0, "the number of samples", options.samples, "positive, or 0 for all");
  const auto source = hold(std::cref(whole));
  const Selection<D> data =
      options.samples > 0 && options.samples < size
          ? Selection<D>(source, to_size(options.samples), Permutation(to_size(size), Random(0).branch("shuffle")))
          : stretch_of(source, {0, size});
  const auto spreads_for = [](const auto& elements) {
    std::vector<ChannelSpread> spreads;
    for_each_part(elements, [&]<class T>(const T& /*value*/) {
      spreads.emplace_back(static_cast<double>(std::numeric_limits<T>::epsilon()), default_divisor<T>());
    });
    return spreads;
  };
  std::vector<ChannelSpread> inputs = spreads_for(InputElementOf<D>{});
  std::vector<ChannelSpread> targets = spreads_for(TargetElementOf<D>{});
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
    std::size_t k = 0;
    for_each_part(sample.input, [&](const auto& part) { add(inputs[k++], part, false); });
    k = 0;
    for_each_part(sample.target, [&](const auto& part) {
      if (k < wanted.size() && wanted[k]) add(targets[k], part, true);
      ++k;
    });
  });
  Scalings scalings;
  for (std::size_t k = 0; k < inputs.size(); ++k)
    scalings.of_inputs.push_back(inputs[k].of_inputs(options, inputs.size() == 1 ? "the input" : text("input ", k)));
  for (const ChannelSpread& target : targets) scalings.of_targets.push_back(target.of_targets(options));
  return scalings;
}

/// For each of a model's outputs, whether its last layer is a `Rescale`.
template <class Model, std::size_t... Outputs>
std::vector<bool> rescaled_outputs(std::index_sequence<Outputs...> /*outputs*/) {
  return {std::same_as<typename Model::template LastLayer<Outputs>, Rescale>...};
}

/// Sets the `Rescale` that gives an output, so that the output has the targets' units.
void set_rescale(AnyModel& model, std::size_t output, const InputScaling& of_targets);

}  // namespace detail

/// Returns the scaling that normalises each channel of a datastore's inputs, for `ModelOptions::scaling`. Pass only
/// the training data. For several inputs, it returns a `std::array` of scalings.
template <class D>
auto measure_scaling(const D& data, const ScalingOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>() && detail::require_indexed<D>()) {
    const detail::Scalings scalings = detail::measure_spreads(data, options);
    return detail::one_or_array<detail::part_count<detail::InputElementOf<D>>>(
        [&](std::size_t k) { return scalings.of_inputs[k]; });
  } else {
    return InputScaling{};
  }
}

/// Sets a model's input scaling to `measure_scaling` of a datastore. Where an output's last layer is a `Rescale`, that
/// is set from the scaling of the output's targets. Ids stay unscaled. All the scalings are saved with the model.
template <class Model, class D>
void fit_scaling(Model& model, const D& data, const ScalingOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>() && detail::require_indexed<D>()) {
    static_cast<void>(Model::template scalers_for<detail::InputElementOf<D>>());  // It checks the number of inputs.
    std::vector<bool> rescaled = detail::rescaled_outputs<Model>(std::make_index_sequence<Model::output_count>{});
    if (Model::output_count != detail::part_count<detail::TargetElementOf<D>>) {
      if (std::find(rescaled.begin(), rescaled.end(), true) != rescaled.end()) {
        detail::warn("rescale-unset",
                     "the samples do not have a target for each output, so fit_scaling leaves every Rescale as it is; "
                     "write its scale and shift through parameters()");
      }
      rescaled.clear();
    }
    const auto [of_inputs, of_targets] = detail::measure_spreads(data, options, rescaled);
    if (!model.is_built() && std::find(rescaled.begin(), rescaled.end(), true) != rescaled.end()) {
      const ItemOf<D> first = read_item(data, 0);
      model.build_for(detail::sample_shapes(Model::batch_of_one(first.input).values));
    }
    for (std::size_t k = 0; k < of_inputs.size(); ++k) {
      if (!model.takes_ids(k)) model.set_scaling(of_inputs[k], k);
    }
    for (std::size_t k = 0; k < rescaled.size(); ++k) {
      if (rescaled[k]) detail::set_rescale(model, k, of_targets[k]);
    }
  }
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/measure_scaling.ipp>
#endif
