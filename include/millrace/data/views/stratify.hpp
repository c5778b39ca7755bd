#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/data/views/labels.hpp>
#include <millrace/data/views/split.hpp>
#include <new>
#include <utility>
#include <vector>

// Splits that spread each class evenly.
namespace millrace {

namespace detail {

/// Where a sample's group stands in a random order of the groups of its class. A group has its first sample's class.
struct GroupRank {
  std::size_t place;
  std::size_t groups;     // the number of groups in the class
  std::size_t preceding;  // the number of groups in the classes with lower labels
};

/// The `GroupRank` of each sample.
std::vector<GroupRank> rank_groups(std::size_t size, FunctionRef<std::size_t(std::size_t)> group_of, LabelOf label_of,
                                   const Random& random);

/// The same for a datastore. If its targets are not integer labels, all its samples are of one class.
template <class D>
std::vector<GroupRank> rank_groups(const D& data, const Random& random) {
  const auto label_of = [&]([[maybe_unused]] std::size_t i) -> Index {
    if constexpr (std::integral<decltype(ItemOf<D>::target)>) {
      return sample_label(data, i);
    } else {
      return 0;
    }
  };
  const auto group_of = [&](std::size_t i) { return sample_group(data, i); };
  return rank_groups(static_cast<std::size_t>(data.size()), group_of, label_of, random);
}

/// Puts `fraction` of each class's groups on the first side.
SplitIndices stratified_indices(const std::vector<GroupRank>& ranks, double fraction);

/// Puts the samples of one fold on the second side.
SplitIndices fold_indices(const std::vector<GroupRank>& ranks, Index fold, Index folds);

}  // namespace detail

/// Like `split`, but takes `fraction` of each class. A class with two or more samples is on both sides.
template <detail::NotNumber Data>
auto split_each_label(Data&& data, double fraction, Seed seed = 0) try {
  using D = detail::Store<Data>;
  if constexpr (detail::require_indexed<D>()) {
    static_assert(std::integral<decltype(ItemOf<D>::target)>,
                  "millrace: split_each_label needs integer labels; use split");
    detail::check_option(fraction >= 0 && fraction <= 1, "a split's fraction", fraction, "from 0 to 1");
    const auto source = detail::hold(std::forward<Data>(data));
    const auto ranks = detail::rank_groups(*source, Random(seed).branch("split"));
    return detail::select_sides(source, detail::stratified_indices(ranks, fraction));
  }
} catch (const std::bad_alloc&) {
  detail::fail_for_memory("splitting a datastore");
}

/// `folds` pairs of a part to fit and a part to hold out. Each sample is held out once. Classes are
/// spread evenly over the folds, and a `group` stays together.
template <detail::NotNumber Data>
auto k_fold(Data&& data, Extent folds, Seed seed = 0) try {
  using D = detail::Store<Data>;
  if constexpr (detail::require_indexed<D>()) {
    detail::check_option(folds >= 2, "the number of folds", folds, "at least 2");
    const auto source = detail::hold(std::forward<Data>(data));
    const auto ranks = detail::rank_groups(*source, Random(seed).branch("folds"));
    std::vector<std::pair<Selection<D>, Selection<D>>> pairs;
    pairs.reserve(std::min(detail::to_size(folds), ranks.size()));
    for (Index fold = 0; fold < folds; ++fold)
      pairs.push_back(detail::select_sides(source, detail::fold_indices(ranks, fold, folds)));
    return pairs;
  }
} catch (const std::bad_alloc&) {
  detail::fail_for_memory("splitting a datastore");
}

/// `split_each_label` as a step of a chain.
inline auto split_each_label(double fraction, Seed seed = 0) {
  return Adaptor{[=]<class Data>(Data&& data) { return split_each_label(std::forward<Data>(data), fraction, seed); }};
}

/// `k_fold` as a step of a chain.
inline auto k_fold(Extent folds, Seed seed = 0) {
  return Adaptor{[=]<class Data>(Data&& data) { return k_fold(std::forward<Data>(data), folds, seed); }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/stratify.ipp>
#endif
