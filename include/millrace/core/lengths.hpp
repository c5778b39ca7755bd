#pragma once

#include <cstdint>
#include <limits>
#include <millrace/core/index.hpp>
#include <millrace/core/portable.hpp>
#include <millrace/core/shape.hpp>

// A padded batch is samples x steps x channels, and has the number of real steps of each sample beside it.
namespace millrace {

/// The number of steps in a sequence.
using Length = std::int32_t;

/// Tells the padding from the real steps, where each step of a batch is one row of a matrix.
struct PaddedRows {
  const Length* lengths = nullptr;  ///< of each sample; null if the batch has no padding
  Index steps = 1;                  ///< the rows of each sample, with its padding

  /// The number of a sample's real steps.
  MILLRACE_PORTABLE Index length_of(Index sample) const { return lengths != nullptr ? lengths[sample] : steps; }

  /// Whether a row, counted over the whole batch, lies past the end of its sequence.
  MILLRACE_PORTABLE bool is_padding(Index row) const {
    return lengths != nullptr && row % steps >= lengths[row / steps];
  }
};

namespace detail {

/// Whether a shape may be a sequence's: length x channels, or a bare length.
constexpr bool may_be_sequence(const Shape& shape) {
  return (shape.rank() == 1 || shape.rank() == 2) && shape[0] <= std::numeric_limits<Length>::max() / 2;
}

/// Whether two samples differ in nothing but their length.
constexpr bool pad_together(const Shape& a, const Shape& b) {
  return may_be_sequence(a) && may_be_sequence(b) && a.unstacked() == b.unstacked();
}

}  // namespace detail
}  // namespace millrace
