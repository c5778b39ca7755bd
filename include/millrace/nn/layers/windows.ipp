#pragma once

#include <millrace/nn/layers/windows.hpp>

namespace millrace::detail {

MILLRACE_API std::string Windows::describe(const Windows& usual, bool one_axis) const {
  const auto pair = [&](Index Window::* field) {
    const Index x = horizontal.*field;
    return one_axis || (vertical.*field == x && field != &Window::size) ? text(x) : text(vertical.*field, 'x', x);
  };
  const auto option = [&](const char* name, Index Window::* field) {
    const bool is_usual =
        (one_axis || vertical.*field == usual.vertical.*field) && horizontal.*field == usual.horizontal.*field;
    return is_usual ? std::string() : name + pair(field);
  };
  return pair(&Window::size) + option(", stride ", &Window::stride) + option(", padding ", &Window::padding) +
         option(", dilation ", &Window::dilation);
}

}  // namespace millrace::detail
