#pragma once

#include <cstddef>
#include <millrace/nn/trace.hpp>
#include <utility>

namespace millrace {

/// Layers that run one after another. With none, it passes its input on.
template <class... Members>
struct Sequential {
  using Layers = detail::Concatenated<decltype(detail::layers_of<Members>())...>;

  static constexpr void trace([[maybe_unused]] detail::Trace& trace) { (trace.through<Members>(), ...); }

  static auto lower([[maybe_unused]] auto& list, auto value) {
    ((value = list.template through<Members>(value)), ...);
    return value;
  }
};

/// Passes its input on. It is not a layer of its own, so it takes no position.
using Identity = Sequential<>;

namespace detail {

template <class Layer, std::size_t>
using Again = Layer;

template <class Layer, std::size_t... Copies>
Sequential<Again<Layer, Copies>...> repeated(std::index_sequence<Copies...> copies);

}  // namespace detail

/// `Count` copies of some layers in a row, each copy with parameters of its own.
template <std::size_t Count, class... Members>
using Repeat = decltype(detail::repeated<Sequential<Members...>>(std::make_index_sequence<Count>{}));

}  // namespace millrace
