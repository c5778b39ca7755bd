#pragma once

#include <millrace/nn/layers/windows.hpp>

namespace millrace::detail {

MILLRACE_API std::string Windows::describe(const Windows& usual, Index axes) const {
  const auto numbers = [&](const Windows& windows, Index Window::* field) {
    Shape each;
    for (Index axis = 0; axis < axes; ++axis) each.push_back(windows.along(axis, axes).*field);
    return each;
  };
  const auto option = [&](const char* name, Index Window::* field) {
    const Shape own = numbers(*this, field);
    if (own == numbers(usual, field)) return std::string();
    return std::count(own.begin(), own.end(), own[0]) == axes ? text(name, own[0]) : text(name, own);
  };
  return text(numbers(*this, &Window::size), option(", stride ", &Window::stride),
              option(", padding ", &Window::padding), option(", dilation ", &Window::dilation));
}

}  // namespace millrace::detail
