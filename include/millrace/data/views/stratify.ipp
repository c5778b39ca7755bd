#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/core/linkage.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/data/views/ranking.hpp>
#include <millrace/data/views/stratify.hpp>

namespace millrace::detail {

MILLRACE_API std::vector<GroupRank> rank_groups(std::size_t size, FunctionRef<std::size_t(std::size_t)> group_of,
                                                LabelOf label_of, const Random& random) {
  const Ranking groups(size, group_of);
  Indices first_samples;  // of the groups, in the order in which the groups appear
  Indices appearance(groups.keys.size(), size);
  for (std::size_t i = 0; i < size; ++i) {
    if (appearance[groups.ranks[i]] != size) continue;
    appearance[groups.ranks[i]] = first_samples.size();
    first_samples.push_back(i);
  }

  const Ranking labels(first_samples.size(),
                       [&](std::size_t group) { return key_of_label(label_of(first_samples[group])); });
  Indices class_sizes(labels.keys.size());
  Indices number_in_class(first_samples.size());
  for (std::size_t group = 0; group < first_samples.size(); ++group)
    number_in_class[group] = class_sizes[labels.ranks[group]]++;
  Indices preceding(class_sizes.size());
  for (std::size_t c = 1; c < preceding.size(); ++c) preceding[c] = preceding[c - 1] + class_sizes[c - 1];

  std::vector<GroupRank> ranks(size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t group = appearance[groups.ranks[i]];
    const std::size_t c = labels.ranks[group];
    const Permutation order(class_sizes[c], random.branch(static_cast<std::uint64_t>(label_of_key(labels.keys[c]))));
    ranks[i] = {order(number_in_class[group]), class_sizes[c], preceding[c]};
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
