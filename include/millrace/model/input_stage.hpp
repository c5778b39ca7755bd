#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <millrace/backend/buffer.hpp>
#include <millrace/engine/runner.hpp>
#include <millrace/model/input_scaling.hpp>
#include <span>
#include <type_traits>
#include <vector>

namespace millrace::detail {

template <class T, class Stored, class S>
struct ScaleInput {
  const Stored* from;
  S* to;
  T divisor;
  Index period;
  const T* mean;  // these two repeat beyond the period, so that a vector can start anywhere in it
  const T* inverse_deviation;

  bool allows_wide_lanes() const { return wide_aligned(from, to, mean, inverse_deviation, period == 1 ? 0 : period); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const Index phase = period == 1 ? 0 : site.index % period;
    const V value = lanes.load(from + site.index) / V(divisor);
    lanes.store(to + site.index, (value - lanes.load(mean + phase)) * lanes.load(inverse_deviation + phase));
  }
};

/// The same scaling for one value. If the stored type has more digits than `T`, it works in double: rounding first
/// would lose the differences between values that are large and close together, such as time stamps.
template <class T, class Stored>
struct ScaleValue {
  static constexpr bool may_be_wide = std::numeric_limits<Stored>::digits > std::numeric_limits<T>::digits;

  double divisor;
  Index period;
  Index pattern_length;
  const T* patterns;            // the means, and then the inverse deviations
  const double* wide_patterns;  // the same, or null

  /// `position` counts from the start of a pixel.
  MILLRACE_PORTABLE T operator()(Stored value, Index position) const {
    const Index phase = period == 1 ? 0 : position % period;
    if (may_be_wide && wide_patterns != nullptr) {
      return static_cast<T>((static_cast<double>(value) / divisor - wide_patterns[phase]) *
                            wide_patterns[pattern_length + phase]);
    }
    return (static_cast<T>(value) / static_cast<T>(divisor) - patterns[phase]) * patterns[pattern_length + phase];
  }
};

template <class T, class Stored, class S>
struct ScaleEachValue {
  const Stored* from;
  S* to;
  ScaleValue<T, Stored> scale;

  MILLRACE_PORTABLE void operator()(Index i) const { to[i] = static_cast<S>(scale(from[i], i)); }
};

/// Carries a batch to the backend in its stored type, and scales it there.
template <class T, Backend B>
class InputStage {
 public:
  InputStage(const B& backend, const InputScaling& scaling)
      : backend_(backend),
        divisor_(scaling.divisor),
        period_(to_index(std::max({scaling.mean.size(), scaling.deviation.size(), std::size_t{1}}))),
        patterns_(backend),
        wide_patterns_(backend),
        stored_(backend) {
    const std::size_t length = to_size(pattern_length());
    std::vector<double> patterns(2 * length);
    for (std::size_t i = 0; i < length; ++i) {
      patterns[i] = scaling.mean.empty() ? 0 : scaling.mean[i % scaling.mean.size()];
      patterns[length + i] = scaling.deviation.empty() ? 1 : 1 / scaling.deviation[i % scaling.deviation.size()];
    }
    patterns_.assign(std::vector<T>(patterns.begin(), patterns.end()));
    if (!scaling.mean.empty() && !std::is_same_v<T, double>) wide_patterns_.assign(patterns);
  }

  /// The address of a batch in the backend's memory, to which it is copied if need be.
  const void* borrow(const AnyView& batch) {
    return batch.on_device ? batch.data : stored_.borrow({batch.address_of(0), batch.bytes()});
  }

  template <class Stored>
  ScaleValue<T, Stored> value_scaler() const {
    return {divisor_ > 0 ? divisor_ : default_divisor<Stored>(), period_, pattern_length(), patterns_.data(),
            wide_patterns_.data()};
  }

  template <class Stored, class S>
  void convert(const Stored* from, Index count, S* to) const {
    const ScaleValue<T, Stored> scale = value_scaler<Stored>();
    if constexpr (ScaleValue<T, Stored>::may_be_wide) {
      if (scale.wide_patterns != nullptr)
        return backend_.for_each_index(count, ScaleEachValue<T, Stored, S>{from, to, scale});
    }
    backend_.template for_each<T>(
        Grid::flat(count), ScaleInput<T, Stored, S>{from, to, static_cast<T>(scale.divisor), period_, patterns_.data(),
                                                    patterns_.data() + pattern_length()});
  }

 private:
  Index pattern_length() const { return round_up(period_, Grid::flat_width) + Grid::flat_width; }

  B backend_;
  double divisor_;
  Index period_;
  Buffer<T, B> patterns_;
  Buffer<double, B> wide_patterns_;  // empty if there is no mean to subtract, or `T` is double
  Buffer<std::byte, B> stored_;
};

template <class Stored, class T, Backend B>
void scale_input(const InputStage<T, B>& stage, const void* from, Index count, GivenValue<T, B> to) {
  to.visit([&](auto* stored) { stage.convert(static_cast<const Stored*>(from), count, stored); });
}

/// `scale_input` for the element type of some batches. Code that does not know the type passes this along with them.
template <class T, Backend B>
using InputScaler = void (*)(const InputStage<T, B>&, const void*, Index, GivenValue<T, B>);

template <class T, Backend B>
using InputScalers = Parts<InputScaler<T, B>>;

/// Whether a pass is one window of longer sequences, whose recurrent state goes on to the next window.
enum class Carry : std::uint8_t { nothing, first_window, later_window };

/// What a forward pass takes, whatever the element types. For `Segment::head`, the values are the backbone's features.
template <class T, Backend B>
struct InputBatch {
  AnyViews values;
  InputScalers<T, B> scalers;
  Segment segment = Segment::whole;
  Carry carry = Carry::nothing;

  Index size() const { return values[0].shape[0]; }
  InputBatch samples(Interval range) const { return {samples_of(values, range), scalers, segment, carry}; }

  void write(std::size_t input, InputStage<T, B>& stage, GivenValue<T, B> to) const {
    scalers[input](stage, stage.borrow(values[input]), values[input].shape.elements(), to);
  }
};

}  // namespace millrace::detail
