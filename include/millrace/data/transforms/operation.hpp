#pragma once

#include <cstdint>
#include <millrace/core/pixels.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/views/transform.hpp>
#include <millrace/io/element_type.hpp>
#include <optional>
#include <utility>

// How the built-in transforms apply to samples: either to the input alone, or to the input and an aligned target.
namespace millrace {

/// What a transform puts where its source has no pixel.
struct Border {
  double value = 0;            ///< in the stored units of the input, or of a target image
  std::optional<int> label{};  ///< in a mask. By default `no_label`, which only a signed type of 16 bits or more holds.
};

namespace detail {

/// A step for `|`, on a datastore or on a single tensor or sample.
template <class Function>
auto step_for(Function function) {
  return Adaptor{[function = std::move(function)]<class Data>(Data&& data) {
    using D = Store<Data>;
    constexpr bool is_single = is_tensor<D> || is_sample<D>;
    static_assert(!(is_single && Function::draws),
                  "millrace: a random transform needs a datastore to draw for, not a single tensor");
    if constexpr (is_single) {
      return function(D(std::forward<Data>(data)), ReadContext{});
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
  auto operator()(Item item, const ReadContext& context) const {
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

/// An image's extents. A signal is an image of one row.
struct Frame {
  Index height = 1;
  Index width = 1;
  bool is_signal = false;

  static Frame of(const Shape& input);

  static Frame image(Index height, Index width);

  static Frame signal(Index length);

  Shape shape() const { return is_signal ? Shape{width} : Shape{height, width}; }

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

/// Reshapes a tensor to height x width x channels, and returns whether the tensor had an axis of channels.
bool reshape_to_image(TensorStorage& tensor, const Frame& frame);

/// Removes the axes that `reshape_to_image` added.
void reshape_from_image(TensorStorage& image, bool is_signal, bool has_channels);

/// A geometric transform. `Geometry` has a `plan(frame, random)`, which returns a callable of `(image, role, context)`
/// on height x width x channels. The same plan is applied to the input and to an aligned target. A target that holds
/// integers is a mask.
template <class Geometry>
struct Moving {
  static constexpr const char* name = Geometry::name;
  static constexpr bool draws = Geometry::draws;
  static constexpr bool keeps_label = true;

  Geometry geometry;

  template <class Item>
  Item operator()(Item item, const ReadContext& context) const {
    Random random = context.random();
    if constexpr (is_sample<Item>) {
      const Frame frame = Frame::of(item.input.shape());
      const auto plan = geometry.plan(frame, random);
      if constexpr (is_tensor<decltype(item.target)>) {
        constexpr Role role = std::is_integral_v<ElementOf<decltype(item.target)>> ? Role::mask : Role::target_image;
        if (is_aligned(item.target.shape(), frame)) move(item.target, frame, plan, role, context);
      }
      move(item.input, frame, plan, Role::input, context);
    } else {
      const Frame frame = Frame::of(item.shape());
      move(item, frame, geometry.plan(frame, random), Role::input, context);
    }
    return item;
  }

  auto read_from(const auto& source, std::size_t index, const ReadContext& below, const ReadContext& context) const
    requires requires { geometry.read_from(source, index, below, context); }
  {
    return geometry.read_from(source, index, below, context);
  }

 private:
  template <class T>
  static void move(Tensor<T>& tensor, const Frame& frame, const auto& plan, Role role, const ReadContext& context) {
    const bool has_channels = reshape_to_image(tensor.storage(), frame);
    Tensor<T> moved = plan(tensor, role, context);
    context.recycle(tensor);
    reshape_from_image(moved.storage(), frame.is_signal, has_channels);
    tensor = std::move(moved);
  }
};

template <class Geometry>
auto moving(Geometry geometry) {
  return step_for(Moving<Geometry>{std::move(geometry)});
}

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/transforms/operation.ipp>
#endif
