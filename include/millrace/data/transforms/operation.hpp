#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <millrace/core/pixels.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/views/transform.hpp>
#include <millrace/io/element_type.hpp>
#include <optional>
#include <tuple>
#include <utility>

// How the built-in transforms apply to samples: either to the input alone, or to the input and an aligned target.
namespace millrace {

/// What a transform puts where its source has no pixel.
struct Border {
  double value = 0;            ///< in the stored units of the input, or of a target image
  std::optional<int> label{};  ///< in a mask. By default `no_label`, which only a signed type of 16 bits or more holds.
};

namespace detail {

/// Transforms a single tensor or sample. One that the caller keeps is copied only if the transform needs its own.
template <class Function, class Data>
auto apply_to_single(const Function& function, Data&& data) {
  if constexpr (std::is_lvalue_reference_v<Data> && requires { function.of_borrowed(data); }) {
    return function.of_borrowed(data);
  } else {
    return function(Store<Data>(std::forward<Data>(data)), ReadContext{});
  }
}

/// A step for `|`, on a datastore or on a single tensor or sample.
template <class Function>
auto step_for(Function function) {
  return Adaptor{[function = std::move(function)]<class Data>(Data&& data) {
    using D = Store<Data>;
    constexpr bool is_single = is_tensor<D> || is_sample<D> || is_tuple<D>;
    static_assert(!(is_single && Function::draws),
                  "millrace: a random transform needs a datastore to draw for, not a single tensor");
    if constexpr (is_single) {
      return apply_to_single(function, std::forward<Data>(data));
    } else {
      return std::forward<Data>(data) | transform(function);
    }
  }};
}

/// `Function` is a generic callable of a tensor and a context.
template <class Function>
struct OnValues {
  static constexpr const char* name = "a change of type, axes or colours";
  static constexpr bool draws = false;
  static constexpr bool keeps_label = true;

  Function function;

  template <class Item>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): most functions take the tensor over.
  auto operator()(Item item, const ReadContext& context) const {
    static_assert(!is_tuple<std::remove_cvref_t<decltype(input_in(item))>>,
                  "millrace: this step changes one tensor, and the sample has several inputs; choose one, as in "
                  "on_input<0>(cast<float>()), or put the step before zip");
    if constexpr (is_sample<Item>) {
      return Sample{function(std::move(item.input), context), std::move(item.target)};
    } else {
      return function(std::move(item), context);
    }
  }
};

template <class Function>
auto on_values(Function function) {
  return step_for(OnValues<Function>{std::move(function)});
}

/// The longest side that a transform may be asked for. A product of two sides cannot overflow.
inline constexpr Index longest_side = Index{1} << 30U;

/// Refuses a result of more than 2^34 values, before anything is allocated for it.
void check_result_size(const Shape& shape);

/// Refuses a spacing of voxels that is not positive and finite. `option` names it in the error.
void check_spacing(const char* option, const std::array<double, 3>& spacing);

/// The third size of a step for volumes. Its type is deduced, which braces never are, so that the `{true}` of
/// `random_crop(h, w, {true})` can only be the options.
template <class T>
concept ThirdSize = std::convertible_to<T, Extent>;

/// A sample's extents, without its channels. A signal is an image of one row, and an image is a volume of one slice.
struct Frame {
  Index height = 1;
  Index width = 1;
  bool is_signal = false;
  Index channels = 1;  // of a signal whose frame comes from `of`
  Index depth = 1;
  bool is_volume = false;

  static Frame of(const Shape& input);

  static Frame volume(Extent depth, Extent height, Extent width);

  static Frame image(Index height, Index width);

  static Frame signal(Index length);

  Shape shape() const;

  void check_like(const Frame& input) const;
};

enum class Role : std::uint8_t {
  input,
  target_image,  ///< moves and is interpolated as the input is, but keeps its colours
  mask,          ///< moves, and takes the nearest value
};

template <class T>
T fill_for(const Border& fill, Role role) {
  if (role != Role::mask) {
    if (is_clipped<T>(fill.value)) {
      warn("transform-clipped", "the fill value ", fill.value, " is clipped, because ", type_name<T>,
           " cannot hold it; set fill.value in the image's stored units");
    }
    return saturated<T>(fill.value);
  }
  const int label = fill.label.value_or(no_label);
  if (!can_hold<T>(label)) {
    fail<DataError>("this transform makes new border pixels, and a mask of ", type_name<T>,
                    " cannot hold their label, ", label,
                    "; set fill.label to the loss's ignore_label, or make the mask int16");
  }
  return static_cast<T>(label);
}

/// Whether a target has a value for each pixel of the input, so that a geometric transform must move it too.
bool is_aligned(const Shape& target, const Frame& frame);

/// How one of a sample's inputs moves with `lead`, the first that has the most axes. Another of that rank moves as an
/// input, a map without channels moves but keeps its values, and anything else stays. `step` is for errors.
std::optional<Role> role_of_input(const Shape& input, const Shape& lead, const char* step, bool is_random);

/// Reshapes a tensor to height x width x channels, after the depth if it is a volume. Returns whether the tensor had an
/// axis of channels.
bool reshape_to_image(TensorStorage& tensor, const Frame& frame);

/// Gives a moved image or volume the axes that it had before `reshape_to_image`.
void reshape_from_image(TensorStorage& image, const Frame& frame, bool has_channels);

/// A geometric transform. `Geometry` has a `plan(frame, random)`, which returns a callable of `(image, role, context)`
/// on what `reshape_to_image` gives. The same plan is applied to the input and to an aligned target. A target that
/// holds integers is a mask. Several inputs move by the same draws.
template <class Geometry>
struct Moving {
  static constexpr const char* name = Geometry::name;
  static constexpr bool draws = Geometry::draws;
  static constexpr bool keeps_label = true;

  Geometry geometry;

  template <class Item>
  Item operator()(Item item, const ReadContext& context) const {
    const Shape lead = leading_shape(input_in(item));
    const Frame frame = Frame::of(lead);
    const auto plan_for = [&](const Frame& of) {
      Random random = context.random();
      return geometry.plan(of, random);
    };
    const auto plan = plan_for(frame);
    if constexpr (is_sample<Item>) {
      for_each_part(item.target, [&]<class Part>([[maybe_unused]] Part& target) {
        if constexpr (is_tensor<Part>) {
          constexpr Role role = std::is_integral_v<ElementOf<Part>> ? Role::mask : Role::target_image;
          if (is_aligned(target.shape(), frame)) move(target, frame, plan, role, context);
        }
      });
    }
    for_each_part(input_in(item), [&]<class Part>([[maybe_unused]] Part& input) {
      if constexpr (is_tensor<Part>) {
        const std::optional<Role> role = role_of_input(input.shape(), lead, name, draws);
        if (!role) return;
        if (input.shape() == lead || role != Role::input) return move(input, frame, plan, *role, context);
        const Frame own = Frame::of(input.shape());
        move(input, own, plan_for(own), Role::input, context);
      }
    });
    return item;
  }

  /// Moves a tensor that the caller keeps. An image or a volume is not copied first.
  template <class T>
  Tensor<T> of_borrowed(const Tensor<T>& tensor) const {
    if (tensor.shape().rank() < 3) return (*this)(tensor, {});
    const Frame frame = Frame::of(tensor.shape());
    Random unused(0);
    Tensor<T> moved = geometry.plan(frame, unused)(tensor, Role::input, {});
    reshape_from_image(moved.storage(), frame, true);
    return moved;
  }

  auto read_from(const auto& source, std::size_t index, const ReadContext& below, const ReadContext& context) const
    requires requires { geometry.read_from(source, index, below, context); }
  {
    return geometry.read_from(source, index, below, context);
  }

 private:
  template <class T>
  static void move(Tensor<T>& tensor, const Frame& frame, const auto& plan, Role role, const ReadContext& context) {
    if constexpr (requires { plan.keeps(frame); }) {
      if (plan.keeps(frame)) return;
    }
    const bool has_channels = reshape_to_image(tensor.storage(), frame);
    Tensor<T> moved = plan(tensor, role, context);
    context.recycle(tensor);
    reshape_from_image(moved.storage(), frame, has_channels);
    tensor = std::move(moved);
  }
};

template <class Geometry>
auto moving(Geometry geometry) {
  return step_for(Moving<Geometry>{std::move(geometry)});
}

/// A tuple with `step` applied to one of its parts.
template <std::size_t Position, class Step>
struct OnPart {
  Step step;

  template <class... Each>
  auto operator()(std::tuple<Each...> parts) const {
    static_assert(Position < sizeof...(Each),
                  "millrace: on_input counts a sample's inputs from 0, and there are fewer");
    return changed(parts, std::index_sequence_for<Each...>{});
  }

  template <std::size_t... K>
  auto changed(auto& parts, std::index_sequence<K...> /*positions*/) const {
    return std::make_tuple(at<K>(std::move(std::get<K>(parts)))...);
  }

  template <std::size_t K>
  auto at(auto part) const {
    if constexpr (K == Position) {
      return std::move(part) | step;
    } else {
      return part;
    }
  }
};

}  // namespace detail

/// Applies a step that draws no random numbers, such as `cast<float>()`, to one of a sample's several inputs.
template <std::size_t Position, class Function>
auto on_input(Adaptor<Function> step) {
  return transform_input(detail::OnPart<Position, Adaptor<Function>>{std::move(step)});
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/transforms/operation.ipp>
#endif
