#pragma once

#include <millrace/core/index.hpp>
#include <millrace/core/math.hpp>

namespace millrace::detail {

/// Writes the softmax of `scale * row` to `shares`, which may be the row itself, and gives log(sum(exp(scale * row))).
/// The scale is positive, and the elements of both arrays lie `stride` apart. `row[0]` is read even if the width is 0.
template <class T>
MILLRACE_PORTABLE T softmax_row(const auto& team, const T* row, Index width, T* shares, T scale = 1, Index stride = 1) {
  T largest = row[0];
  for (Index i = team.first(); i < width; i += team.step()) largest = math::max(largest, row[i * stride]);
  largest = team.max(largest);
  T total = 0;
  for (Index i = team.first(); i < width; i += team.step()) {
    shares[i * stride] = math::exp((row[i * stride] - largest) * scale);
    total += shares[i * stride];
  }
  total = team.sum(total);
  for (Index i = team.first(); i < width; i += team.step()) shares[i * stride] /= total;
  return largest * scale + math::log(total);
}

}  // namespace millrace::detail
