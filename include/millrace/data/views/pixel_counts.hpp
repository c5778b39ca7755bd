#pragma once

#include <cstddef>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/labels.hpp>
#include <string>
#include <vector>

namespace millrace {

/// The pixels of each class in a datastore's masks, in the order of the labels. A named class with no pixels is
/// listed too; such a class often means a wrong mask value. Negative labels are not counted.
template <class D>
std::vector<LabelCount> count_pixels(const D& data) {
  std::vector<LabelCount> counts;
  if constexpr (detail::require_mini_batchable<D>()) {
    static_assert(std::integral<detail::FirstPart<detail::TargetElementOf<D>>>,
                  "millrace: count_pixels needs masks of integers");
    for (const std::string& name : class_names_of(data)) counts.push_back({name});
    detail::read_all(data, [&](std::size_t index, const ItemOf<D>& sample) {
      for (const auto label : detail::first_part(sample.target)) {
        if (std::cmp_less(label, 0)) continue;
        if (std::cmp_greater(label, 65535))
          detail::fail<DataError>(sample_name(data, index), " has the label ", label, ", which cannot be a class's");
        while (std::cmp_less_equal(counts.size(), label)) counts.push_back({detail::digits(counts.size())});
        ++counts[static_cast<std::size_t>(label)].count;
      }
    });
  }
  return counts;
}

/// Weights for a loss: the median count divided by each class's count, to the given power. A power of 1 evens the
/// classes out fully, and 0.5 is gentler. A class with no samples gets 0.
std::vector<double> class_weights(const std::vector<LabelCount>& counts, double power = 1);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/pixel_counts.ipp>
#endif
