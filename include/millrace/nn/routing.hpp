#pragma once

#include <cstddef>
#include <millrace/nn/sequential.hpp>
#include <string>

// Combinators that send several tensors side by side through a network, and do no work of their own.
namespace millrace {
namespace detail {

template <class Combinator, class... Branches>
using BranchLayers = decltype(layers_of<Sequential<Branches...>>() + TypeList<Combinator>{});

/// With `OneEach`, branch k gets tensor k. Otherwise every branch gets all the tensors.
template <class Self, bool OneEach, class... Branches>
struct SideBySide {  // NOLINT(*-crtp-constructor-accessibility): layers are aggregates
  static_assert(sizeof...(Branches) > 0, "millrace: Each and Heads need at least one branch");

  using Layers = BranchLayers<Self, Branches...>;
  static constexpr Index reach = 0;
  static constexpr bool offers_jacobian = true;

  static constexpr void trace(Trace& trace) {
    const TracedValues input = trace.values;
    if (OneEach && input.size() != sizeof...(Branches))
      return trace.refuse_count<Self>(input.size(), sizeof...(Branches), Misfit::tensor_count, Layers::size - 1);
    TracedValues outputs;
    std::size_t count = 0;
    std::size_t branch = 0;
    const auto take = [&](const TracedValues& ends) {
      for (const TracedValue& end : ends) {
        if (++count <= most_parts) outputs.push_back(end);
      }
      ++branch;
    };
    (take(trace.through_branch<Branches>(branch, OneEach ? input[branch] : input)), ...);
    if (count > most_parts) trace.refuse_count<Self>(count, most_parts, Misfit::too_many_tensors);
    trace.finish_routing<Self>(outputs);
  }

  template <class Values>
  static Values lower(auto& list, const Values& input) {
    Values outputs;
    std::size_t branch = 0;
    const auto take = [&](const Values& ends) {
      for (const auto end : ends) outputs.push_back(end);
      ++branch;
    };
    (take(list.template through<Branches>(OneEach ? input[branch] : input)), ...);
    return list.route(outputs);
  }
};

}  // namespace detail

/// Gives each of several tensors to a branch of its own, in order.
template <class... Branches>
struct Each : detail::SideBySide<Each<Branches...>, true, Branches...> {
  static std::string name() { return "Each"; }
};

/// Gives its input to every branch, and hands on all their outputs. At the end of a network, those are its outputs.
template <class... Branches>
struct Heads : detail::SideBySide<Heads<Branches...>, false, Branches...> {
  static std::string name() { return "Heads"; }
};

/// Hands on one of several tensors, counted from 0.
template <std::size_t Position>
struct Select {
  using Layers = detail::TypeList<Select>;
  static constexpr Index reach = 0;
  static constexpr bool offers_jacobian = true;

  static std::string name() { return detail::text("Select(", Position, ')'); }

  static constexpr void trace(detail::Trace& trace) {
    if (Position >= trace.values.size())
      return trace.refuse_count<Select>(trace.values.size(), Position + 1, Misfit::tensor_count);
    trace.finish_routing<Select>(trace.values[Position]);
  }

  static auto lower(auto& list, const auto& input) { return list.route(input[Position]); }
};

}  // namespace millrace
