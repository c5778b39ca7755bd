#pragma once

#include <cstddef>
#include <millrace/nn/sequential.hpp>

namespace millrace {

/// Layers whose parameters are the same wherever a network has a `Shared` with this `Key`, from 0 to 31. The
/// parameters are named after the first use. Each use has its own dropout and its own batch statistics.
///
/// The uses are paired layer by layer, and tensors of one name must have one shape. A tensor that the first use lacks,
/// such as a bias, belongs to the later use alone.
template <std::size_t Key, class... Members>
struct Shared {
  static_assert(Key < detail::most_shared_keys, "millrace: a Shared's key must be from 0 to 31");

  using Layers = typename Sequential<Members...>::Layers;

  static constexpr void trace(detail::Trace& trace) { trace.through_shared<Sequential<Members...>>(Key); }
  static auto lower(auto& list, const auto& input) { return Sequential<Members...>::lower(list, input); }
};

}  // namespace millrace
