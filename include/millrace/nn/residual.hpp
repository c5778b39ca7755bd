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
    const Shape input = trace.shape;
    const Shape body = trace.through_branch<Body>("body", input);
    const Shape skip = trace.through_branch<Skip>("skip", input);
    trace.finish<Residual>(input, body.matches(skip) ? body : Inferred::refuse(body, Misfit::branches_differ));
  }

  static auto lower(auto& list, auto input) {
    const auto body = list.template through<Body>(input);
    return list.add(body, list.template through<Skip>(input));
  }
};

}  // namespace millrace
