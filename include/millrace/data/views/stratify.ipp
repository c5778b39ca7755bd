#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/data/views/stratify.hpp>

namespace millrace::detail {

MILLRACE_API std::vector<GroupRank> rank_groups(std::size_t size, FunctionRef<std::size_t(std::size_t)> group_of,
                                                LabelOf label_of, const Random& random) {
  struct Membership {
    Index label;
    std::size_t number;  // within its class
  };
  std::map<std::size_t, Membership> groups;
  std::map<Index, GroupRank> classes;
  std::vector<Membership> of_sample(size);
  for (std::size_t i = 0; i < size; ++i) {
    const auto [found, is_new] = groups.try_emplace(group_of(i));
    if (is_new) {
      found->second.label = label_of(i);
      found->second.number = classes[found->second.label].groups++;
    }
    of_sample[i] = found->second;
  }
  for (std::size_t preceding = 0; auto& [label, counts] : classes)
    counts.preceding = std::exchange(preceding, preceding + counts.groups);

  std::vector<GroupRank> ranks(size);
  for (std::size_t i = 0; i < size; ++i) {
    const auto [label, number] = of_sample[i];
    ranks[i] = classes[label];
    ranks[i].place = Permutation(ranks[i].groups, random.branch(static_cast<std::uint64_t>(label)))(number);
  }
  return ranks;
}

MILLRACE_API SplitIndices stratified_indices(const std::vector<GroupRank>& ranks, double fraction) {
  SplitIndices sides;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto groups = static_cast<double>(ranks[i].groups);
    double share = std::round(fraction * groups);
    if (fraction > 0 && fraction < 1) share = std::max(std::min(share, groups - 1), 1.0);
    (static_cast<double>(ranks[i].place) < share ? sides.first : sides.second).push_back(i);
  }
  return sides;
}

MILLRACE_API SplitIndices fold_indices(const std::vector<GroupRank>& ranks, Index fold, Index folds) {
  SplitIndices sides;
  for (std::size_t i = 0; i < ranks.size(); ++i)
    (to_index(ranks[i].preceding + ranks[i].place) % folds != fold ? sides.first : sides.second).push_back(i);
  if (sides.second.empty()) fail<DataError>("there are too few samples, or groups of them, for ", folds, " folds");
  return sides;
}

}  // namespace millrace::detail
