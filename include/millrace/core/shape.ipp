#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/shape.hpp>

namespace millrace {

MILLRACE_API std::string to_string(const Shape& shape) {
  std::string out;
  for (const Index extent : shape) {
    if (!out.empty()) out += 'x';
    out += extent == dynamic ? "?" : detail::digits(extent);
  }
  return out.empty() ? "scalar" : out;
}

MILLRACE_API void Shape::refuse_rank() { detail::fail<ShapeError>("a shape can have at most ", max_rank, " axes"); }

MILLRACE_API void Shape::refuse_count() const {
  detail::fail<ShapeError>("the shape ", *this, " has too many elements to count");
}

MILLRACE_API void Shape::refuse_axis(Index axis) const {
  detail::fail<ShapeError>("the shape ", *this, " has no axis ", axis);
}

}  // namespace millrace
