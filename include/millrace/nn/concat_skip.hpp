#pragma once

#include <millrace/nn/layers/windows.hpp>
#include <millrace/nn/sequential.hpp>
#include <string>

namespace millrace {

namespace detail {

constexpr Inferred joined_shape(const Shape& input, const Shape& body) {
  if (!is_spatial(input)) return not_spatial;
  if (body.rank() != input.rank()) return Inferred::refuse(input, Misfit::skip_differs);
  Shape joined = input;
  const Index last = input.rank() - 1;
  joined[last] = input[last] == dynamic || body[last] == dynamic ? dynamic : input[last] + body[last];
  for (Index axis = 0; axis < last; ++axis) {
    const Index gap = input[axis] > body[axis] ? input[axis] - body[axis] : body[axis] - input[axis];
    if (input[axis] != dynamic && body[axis] != dynamic && (gap > 3 || 2 * gap >= input[axis]))
      return Inferred::refuse(input, Misfit::skip_differs);
  }
  return joined;
}

}  // namespace detail

/// A U-Net's skip connection: it concatenates the input and `Body`'s output along the channels, with the input first.
/// If pooling an odd size has changed that output by up to three slices, rows or columns, it is zero-padded or cropped
/// to fit.
template <class... Body>
struct ConcatSkip {
  static_assert(sizeof...(Body) > 0, "millrace: a ConcatSkip needs at least one layer");

  using Layers = decltype(detail::layers_of<Sequential<Body...>>() + detail::TypeList<ConcatSkip>{});
  static constexpr Index reach = 0;

  static std::string name() { return "ConcatSkip"; }

  static constexpr void trace(detail::Trace& trace) {
    if (!trace.takes_one<ConcatSkip>(Layers::size - 1)) return;
    const detail::TracedValues input = trace.values;
    const Shape body = trace.through_branch<Sequential<Body...>>("body", input)[0].shape;
    trace.takes_one<ConcatSkip>();
    trace.finish<ConcatSkip>(input[0].shape, detail::joined_shape(input[0].shape, body), body);
  }

  static auto lower(auto& list, const auto& input) {
    const auto body = list.template through<Sequential<Body...>>(input);
    return list.merge(detail::Merging::concatenate_skip, {input[0], body[0]});
  }
};

}  // namespace millrace
