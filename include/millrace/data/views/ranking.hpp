#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <vector>

namespace millrace::detail {

/// Numbers the distinct keys of a datastore's samples, such as their groups or labels, in ascending order.
struct Ranking {
  Ranking(std::size_t size, FunctionRef<std::size_t(std::size_t index)> key_of) : ranks(size) {
    for (std::size_t i = 0; i < size; ++i) ranks[i] = key_of(i);
    keys = ranks;
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    for (std::size_t& rank : ranks) rank = to_size(std::lower_bound(keys.begin(), keys.end(), rank) - keys.begin());
  }

  std::vector<std::size_t> keys;   ///< distinct and sorted
  std::vector<std::size_t> ranks;  ///< for each sample, the position of its key in `keys`
};

/// Labels may be negative, so a label's key is offset to keep the labels' order.
constexpr std::size_t key_of_label(Index label) { return to_size(label) - to_size(std::numeric_limits<Index>::min()); }
constexpr Index label_of_key(std::size_t key) { return to_index(key + to_size(std::numeric_limits<Index>::min())); }

}  // namespace millrace::detail
