#pragma once

#include <millrace/nn/layers/flatten.hpp>
#include <string>

namespace millrace {

/// Gives each sample another shape, keeping the elements' order, with the channels last. One extent may be `dynamic`,
/// and takes what is left. It copies nothing.
template <Index... Extents>
struct Reshape {
  static_assert(sizeof...(Extents) > 0 && ((Extents > 0 || Extents == dynamic) && ...) &&
                    (0 + ... + (Extents == dynamic ? 1 : 0)) <= 1,
                "millrace: a Reshape's extents must be positive, but for at most one millrace::dynamic");

  static constexpr bool offers_jacobian = true;

  static std::string name() { return detail::text("Reshape(", Shape{Extents...}, ')'); }

  static constexpr Inferred infer(const Shape& input) {
    const Shape declared{Extents...};
    const Index count = input.elements();
    if (count == dynamic) return declared;
    const Index known = (1 * ... * (Extents == dynamic ? 1 : Extents));
    const Shape output{(Extents == dynamic ? count / known : Extents)...};
    return output.elements() == count ? output : Inferred::refuse(declared, Misfit::elements);
  }

  template <class T, Backend B>
  using Bound = Flatten::Bound<T, B>;
};

}  // namespace millrace
