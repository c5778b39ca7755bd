#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/core/shape.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

// A sample's input or target, or a network's input or output, is either one part or a `std::tuple` of parts.
namespace millrace::detail {

inline constexpr std::size_t most_parts = 8;

/// An entry for each part, for code that does not know the parts' types. It never allocates.
template <class Part>
class Parts {
 public:
  constexpr Parts() = default;
  constexpr Parts(const Part& only) { push_back(only); }  // NOLINT(*-explicit-*)

  constexpr std::size_t size() const { return size_; }
  constexpr Part& operator[](std::size_t position) { return parts_[position]; }
  constexpr const Part& operator[](std::size_t position) const { return parts_[position]; }
  constexpr Part* begin() { return parts_.data(); }
  constexpr Part* end() { return parts_.data() + size_; }
  constexpr const Part* begin() const { return parts_.data(); }
  constexpr const Part* end() const { return parts_.data() + size_; }

  constexpr void push_back(const Part& part) { parts_.at(size_++) = part; }

  friend constexpr bool operator==(const Parts& a, const Parts& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<Part, most_parts> parts_{};
  std::size_t size_ = 0;
};

using Shapes = Parts<Shape>;

constexpr Index total_elements(const Shapes& shapes) {
  Index total = 0;
  for (const Shape& shape : shapes) total += shape.elements();
  return total;
}

template <class T>
inline constexpr bool is_tuple = false;
template <class... T>
inline constexpr bool is_tuple<std::tuple<T...>> = true;

template <class T>
inline constexpr std::size_t part_count = 1;
template <class... T>
inline constexpr std::size_t part_count<std::tuple<T...>> = sizeof...(T);

/// Calls `function` with all the parts as its arguments.
template <class Whole, class Function>
constexpr decltype(auto) with_parts(Whole& whole, const Function& function) {
  if constexpr (is_tuple<std::remove_const_t<Whole>>) {
    return std::apply(function, whole);
  } else {
    return function(whole);
  }
}

template <class Whole, class Function>
constexpr void for_each_part(Whole& whole, const Function& function) {
  with_parts(whole, [&](auto&... parts) { (function(parts), ...); });
}

/// `function` of a single part, or a tuple of `function` of each part, called in order.
template <class Whole, class Function>
auto map_parts(Whole& whole, const Function& function) {
  if constexpr (is_tuple<std::remove_const_t<Whole>>) {
    return std::apply([&](auto&... parts) { return std::tuple<decltype(function(parts))...>{function(parts)...}; },
                      whole);
  } else {
    return function(whole);
  }
}

template <class Whole>
constexpr auto& first_part(Whole& whole) {
  if constexpr (is_tuple<std::remove_const_t<Whole>>) {
    return std::get<0>(whole);
  } else {
    return whole;
  }
}

template <class Whole>
using FirstPart = std::remove_cvref_t<decltype(first_part(std::declval<Whole&>()))>;

/// `Apply<Part>` for a single part, and a tuple of those for a tuple.
template <template <class> class Apply, class Whole>
struct MapPartTypes {
  using Type = Apply<Whole>;
};
template <template <class> class Apply, class... Each>
struct MapPartTypes<Apply, std::tuple<Each...>> {
  using Type = std::tuple<Apply<Each>...>;
};

/// `make(position)` for a single part, and a `std::array` of those for several.
template <std::size_t Count, class Make>
auto one_or_array(const Make& make) {
  if constexpr (Count == 1) {
    return make(0);
  } else {
    std::array<decltype(make(0)), Count> all;
    for (std::size_t position = 0; position < Count; ++position) all[position] = make(position);
    return all;
  }
}

/// A name for one of `count` parts: "input" if it is alone, and otherwise "input_0" and so on.
inline std::string part_name(std::string_view name, std::size_t position, std::size_t count) {
  return count == 1 ? std::string(name) : text(name, '_', position);
}

}  // namespace millrace::detail
