#pragma once

#include <cstdint>
#include <millrace/core/index.hpp>
#include <millrace/core/random.hpp>

namespace millrace {

/// Selects the random numbers of a training pass. The struct lives in the backend's memory.
struct Draw {
  std::uint64_t key = 0;   ///< from the model's seed and the step
  Index first_sample = 0;  ///< where this batch starts in the whole batch, if it is one replica's share

  /// The key for `lanes.uniform`, given `LayerSetup::random_key` and a sample of the batch.
  MILLRACE_PORTABLE std::uint64_t key_for(std::uint64_t layer, Index sample) const {
    return detail::derive_key(key ^ layer, static_cast<std::uint64_t>(first_sample + sample));
  }
};

}  // namespace millrace
