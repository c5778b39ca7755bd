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
  std::map<Index, std::size_t> first_of_group;
  std::map<Index, std::size_t> groups_in_class;
  std::vector<Index> labels(size);
  Indices numbers(size);  // of each sample's group, within its class
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t first = first_of_group.try_emplace(to_index(group_of(i)), i).first->second;
    labels[i] = first == i ? label_of(i) : labels[first];
    numbers[i] = first == i ? groups_in_class[labels[i]]++ : numbers[first];
  }
  std::map<Index, std::size_t> preceding;
  for (std::size_t sum = 0; const auto& [label, groups] : groups_in_class)
    preceding[label] = std::exchange(sum, sum + groups);

  std::vector<GroupRank> ranks(size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t groups = groups_in_class[labels[i]];
    const Permutation order(groups, random.branch(static_cast<std::uint64_t>(labels[i])));
    ranks[i] = {order(numbers[i]), groups, preceding[labels[i]]};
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
