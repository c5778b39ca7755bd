#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/nn/routing.hpp>
#include <string>
#include <vector>

// Combinators that make one tensor of several.
namespace millrace {
namespace detail {

constexpr Inferred concatenated(Shape sum, const Shape& part) {
  Shape needed = sum;
  const Index last = sum.rank() - 1;
  needed[last] = dynamic;
  if (!needed.matches(part)) return Inferred::refuse(needed, Misfit::cannot_concatenate);
  sum[last] = sum[last] == dynamic || part[last] == dynamic ? dynamic : sum[last] + part[last];
  return sum;
}

/// NumPy's broadcasting, on the shapes of one sample.
constexpr Inferred broadcast(const Shape& first, const Shape& second) {
  Shape result = first.rank() >= second.rank() ? first : second;
  const Shape& shorter = first.rank() >= second.rank() ? second : first;
  for (Index axis = 0; axis < shorter.rank(); ++axis) {
    Index& extent = result[result.rank() - shorter.rank() + axis];
    const Index other = shorter[axis];
    if (extent > 1 && other > 1 && extent != other) return Inferred::refuse(first, Misfit::cannot_multiply);
    if (extent == 1 || other > 1) extent = other;
  }
  return result;
}

constexpr Inferred merged(Merging how, const Shape& so_far, const Shape& part) {
  if (how == Merging::concatenate) return concatenated(so_far, part);
  if (how == Merging::multiply) return broadcast(so_far, part);
  return so_far.matches(part) ? so_far : Inferred::refuse(so_far, Misfit::cannot_add);
}

/// Merges the outputs of its branches, or the tensors that it gets if it has no branches.
template <class Self, Merging How, class... Branches>
struct Merge {  // NOLINT(*-crtp-constructor-accessibility): layers are aggregates
  using Layers = BranchLayers<Self, Branches...>;
  static constexpr Merging merging = How;
  static constexpr Index reach = 0;
  static constexpr bool offers_jacobian = true;

  static constexpr void trace(Trace& trace) {
    const TracedValues input = trace.values;
    Inferred result{Shape{}};
    Shape arrived;
    std::size_t branch = 0;
    const auto take = [&](const TracedValues& ends) {
      for (const TracedValue& end : ends) {
        if (result.misfit != Misfit::none) break;
        arrived = end.shape;
        result = result.shape.rank() == 0 ? arrived : merged(How, result.shape, arrived);
      }
      ++branch;
    };
    if (sizeof...(Branches) == 0) take(input);
    (take(trace.through_branch<Branches>(branch, input)), ...);
    trace.finish<Self>(input[0].shape, result, arrived);
  }

  template <class Values>
  static Values lower(auto& list, const Values& input) {
    std::vector<std::size_t> parts;
    const auto take = [&](const Values& ends) { parts.insert(parts.end(), ends.begin(), ends.end()); };
    if (sizeof...(Branches) == 0) take(input);
    (take(list.template through<Branches>(input)), ...);
    return list.merge(How, parts);
  }
};

}  // namespace detail

/// Gives its input to every branch, and concatenates their outputs along the last axis.
template <class... Branches>
struct Concat : detail::Merge<Concat<Branches...>, detail::Merging::concatenate, Branches...> {
  static std::string name() { return "Concat"; }
};

/// Concatenates the tensors that it gets, such as those from `Each`, along the last axis.
struct Join : detail::Merge<Join, detail::Merging::concatenate> {
  static std::string name() { return "Join"; }
};

/// The sum of its branches' outputs, which have one shape. `Add<>` sums the tensors that it gets.
template <class... Branches>
struct Add : detail::Merge<Add<Branches...>, detail::Merging::add, Branches...> {
  static std::string name() { return "Add"; }
};

/// The product of its branches' outputs, which are broadcast as in NumPy. So a flat output scales an image's channels,
/// and an image of one channel scales its pixels. `Multiply<>` multiplies the tensors that it gets.
template <class... Branches>
struct Multiply : detail::Merge<Multiply<Branches...>, detail::Merging::multiply, Branches...> {
  static std::string name() { return "Multiply"; }
};

}  // namespace millrace
