#pragma once

#include <cmath>
#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/data/views/subset.hpp>
#include <new>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

/// Tells `split(data, 0.9)` from `split(0.9, seed)`.
template <class T>
concept NotNumber = !std::is_convertible_v<T, double>;

/// The sample indices of the two sides of a split, each in ascending order.
struct SplitIndices {
  Indices first;
  Indices second;
};

/// Assigns whole groups to the sides at random, so `fraction` is a fraction of the groups.
SplitIndices split_indices(std::size_t size, FunctionRef<std::size_t(std::size_t)> group_of, double fraction,
                           const Random& random);

/// Puts the `held_out` indices on the second side, and all the others on the first.
SplitIndices hold_out_indices(std::size_t size, const Indices& held_out);

template <class D>
std::pair<Selection<D>, Selection<D>> select_sides(const Held<D>& source, SplitIndices sides) {
  return {Selection<D>(source, std::move(sides.first)), Selection<D>(source, std::move(sides.second))};
}

}  // namespace detail

/// Two datastores that never share a sample: a random `fraction` of the samples, and the rest. The
/// seed fixes the sides once. Samples of one `group`, and repeats of one sample, stay on one side.
template <detail::NotNumber Data>
auto split(Data&& data, double fraction, Seed seed = 0) try {
  using D = detail::Store<Data>;
  if constexpr (detail::require_indexed<D>()) {
    const auto source = detail::hold(std::forward<Data>(data));
    const auto group_of = [&](std::size_t i) { return sample_group(*source, i); };
    return detail::select_sides(source, detail::split_indices(static_cast<std::size_t>(source->size()), group_of,
                                                              fraction, Random(seed).branch("split")));
  }
} catch (const std::bad_alloc&) {
  detail::fail_for_memory("splitting a datastore");
}

/// The first `fraction` of the samples, and the rest: for a series, the past and the future.
inline auto split_in_order(double fraction) {
  detail::check_option(fraction >= 0 && fraction <= 1, "a split's fraction", fraction, "from 0 to 1");
  return Adaptor{[=]<class Data>(Data&& data) {
    if constexpr (detail::require_indexed<detail::Store<Data>>()) {
      const auto source = detail::hold(std::forward<Data>(data));
      const auto size = static_cast<Index>(source->size());
      const auto cut = static_cast<Index>(std::llround(fraction * static_cast<double>(size)));
      return std::pair(detail::stretch_of(source, {0, cut}), detail::stretch_of(source, {cut, size}));
    }
  }};
}

/// The samples that are not among `held_out`, and those that are, each side in order.
inline auto split_by_index(std::vector<std::size_t> held_out) {
  return Adaptor{[held_out = std::move(held_out)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>()) {
      const auto source = detail::hold(std::forward<Data>(data));
      return detail::select_sides(source, detail::hold_out_indices(static_cast<std::size_t>(source->size()), held_out));
    }
  }};
}

/// `split_in_order` of a datastore.
template <class Data>
auto split_in_order(Data&& data, double fraction) {
  return std::forward<Data>(data) | split_in_order(fraction);
}

/// `split_by_index` of a datastore.
template <class Data>
auto split_by_index(Data&& data, std::vector<std::size_t> held_out) {
  return std::forward<Data>(data) | split_by_index(std::move(held_out));
}

/// `split` as a step of a chain: `auto [fit, held_out] = data | split(0.9)`.
inline auto split(double fraction, Seed seed = 0) {
  return Adaptor{[=]<class Data>(Data&& data) { return split(std::forward<Data>(data), fraction, seed); }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/split.ipp>
#endif
