#pragma once

#include <millrace/nn/sequential.hpp>
#include <string>

namespace millrace {

/// `Body(x) + Skip(x)`. The skip is `x` itself unless you give a projection to the body's shape.
template <class Body, class Skip = Sequential<>>
struct Residual {
  using Layers = decltype(detail::layers_of<Body>() + detail::layers_of<Skip>() + detail::TypeList<Residual>{});

  static constexpr Index reach = 0;
  static constexpr bool offers_jacobian = true;

  static std::string name() { return "Residual"; }

  static constexpr void trace(detail::Trace& trace) {
    if (!trace.takes_one<Residual>(Layers::size - 1)) return;
    const detail::TracedValues input = trace.values;
    const Shape body = trace.through_branch<Body>("body", input)[0].shape;
    trace.takes_one<Residual>(decltype(detail::layers_of<Skip>())::size);
    const Shape skip = trace.through_branch<Skip>("skip", input)[0].shape;
    trace.takes_one<Residual>();
    trace.finish<Residual>(input[0].shape, body.matches(skip) ? body : Inferred::refuse(body, Misfit::branches_differ),
                           skip);
  }

  static auto lower(auto& list, const auto& input) {
    const auto body = list.template through<Body>(input);
    const auto skip = list.template through<Skip>(input);
    return list.merge(detail::Merging::add, {body[0], skip[0]});
  }
};

}  // namespace millrace
