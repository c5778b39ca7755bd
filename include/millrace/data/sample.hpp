#pragma once

#include <millrace/core/parts.hpp>
#include <millrace/core/tensor.hpp>
#include <tuple>
#include <type_traits>

namespace millrace {

/// What a datastore gives. The input and the target are each a `Tensor` or a single number, such as a class's label.
/// For a network with several inputs or outputs, either may be a `std::tuple` of up to 8 of those.
template <class In, class Target>
struct Sample {
  In input;       ///< what the model gets, in its stored type and before any scaling
  Target target;  ///< what the loss compares the model's output with
};

template <class In, class Target>
Sample(In, Target) -> Sample<In, Target>;

namespace detail {

template <class T>
concept SamplePart = Element<T> || is_tensor<T>;

/// Whether a type can be a sample's input or its target.
template <class T>
inline constexpr bool is_sample_side = SamplePart<T>;
template <class... T>
inline constexpr bool is_sample_side<std::tuple<T...>> = (SamplePart<T> && ...) && sizeof...(T) > 0 &&
                                                         sizeof...(T) <= most_parts;

template <class T>
inline constexpr bool is_sample = false;
template <class In, class Target>
  requires is_sample_side<In>
inline constexpr bool is_sample<Sample<In, Target>> = is_sample_side<Target>;

/// A part's elements and shape, whether it is a tensor or a number.
template <Element T>
const T* elements_of(const T& number) {
  return &number;
}
template <class T>
const T* elements_of(const Tensor<T>& tensor) {
  return tensor.data();
}
template <Element T>
Shape shape_of(const T& /*number*/) {
  return {};
}
template <class T>
const Shape& shape_of(const Tensor<T>& tensor) {
  return tensor.shape();
}

template <class Part>
using ElementOf = std::remove_cvref_t<decltype(*elements_of(std::declval<const Part&>()))>;

/// `ElementOf` a part, or a tuple of those for a tuple.
template <class Side>
using ElementsOf = typename MapPartTypes<ElementOf, Side>::Type;

template <class T>
using TensorOf = Tensor<T>;

/// A `Tensor` of an element type, or a tuple of tensors for a tuple of types.
template <class Elements>
using TensorsOf = typename MapPartTypes<TensorOf, Elements>::Type;

/// A sample's input, or an item that is not a sample.
template <class Item>
auto& input_in(Item& item) {
  if constexpr (is_sample<std::remove_const_t<Item>>) {
    return item.input;
  } else {
    return item;
  }
}

/// The shape of the first part that has the most axes, such as a photo's beside some numbers.
template <class Side>
Shape leading_shape(const Side& side) {
  Shape lead;
  for_each_part(side, [&](const auto& part) { lead = shape_of(part).rank() > lead.rank() ? shape_of(part) : lead; });
  return lead;
}

}  // namespace detail
}  // namespace millrace
