#pragma once

#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/data/views/subset.hpp>
#include <string>
#include <vector>

// A datastore's samples by class. No sample is read if the datastore has `label(index)`, as the built-in ones do.
namespace millrace {

/// How often one class occurs.
struct LabelCount {
  std::string name;       ///< the class's name, or else its label as text
  std::size_t count = 0;  ///< of samples, or from `count_pixels` of pixels

  friend bool operator==(const LabelCount&, const LabelCount&) = default;
};

namespace detail {

/// Gives the label of the sample at an index.
using LabelOf = FunctionRef<Index(std::size_t index)>;

/// The sample indices of each class that has any, in the order of the labels.
std::vector<Indices> indices_by_label(std::size_t size, LabelOf label_of);

std::vector<LabelCount> count_labels(std::size_t size, LabelOf label_of, const std::vector<std::string>& names);

}  // namespace detail

/// The number of samples of each class, in the order of the labels. A named class with no samples is listed too.
template <class D>
std::vector<LabelCount> count_each_label(const D& data) {
  if constexpr (detail::require_indexed<D>()) {
    const auto label_of = [&](std::size_t i) { return sample_label(data, i); };
    return detail::count_labels(static_cast<std::size_t>(data.size()), label_of, class_names_of(data));
  } else {
    return {};
  }
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/labels.ipp>
#endif
