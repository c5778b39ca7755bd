#pragma once

#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/data/views/ranking.hpp>
#include <millrace/data/views/split.hpp>

namespace millrace::detail {

MILLRACE_API SplitIndices split_indices(std::size_t size, FunctionRef<std::size_t(std::size_t)> group_of,
                                        double fraction, const Random& random) {
  check_option(fraction >= 0 && fraction <= 1, "a split's fraction", fraction, "from 0 to 1");
  const Ranking groups(size, group_of);
  const Permutation place(groups.keys.size(), random);
  const auto first_count = static_cast<std::size_t>(std::llround(fraction * static_cast<double>(groups.keys.size())));
  SplitIndices sides;
  for (std::size_t i = 0; i < size; ++i)
    (place(groups.ranks[i]) < first_count ? sides.first : sides.second).push_back(i);
  return sides;
}

MILLRACE_API SplitIndices hold_out_indices(std::size_t size, const Indices& held_out) {
  std::vector<bool> is_held_out(size);
  for (const std::size_t index : held_out) {
    check_index(index, size);
    is_held_out[index] = true;
  }
  SplitIndices sides;
  for (std::size_t i = 0; i < size; ++i) (is_held_out[i] ? sides.second : sides.first).push_back(i);
  return sides;
}

}  // namespace millrace::detail
