#pragma once

#include <millrace/data/views/subset.hpp>
#include <utility>

namespace millrace {

/// Part `part` of `parts`, counted from 0. The parts never overlap, and together hold every sample. The parts of an
/// indexed datastore are consecutive samples, and differ in size by at most one.
inline auto partition(Extent part, Extent parts) {
  detail::check_option(parts > 0, "the number of parts", parts, "positive");
  detail::check_option(part >= 0 && part < parts, "the part", part, "at least 0 and below the number of parts");
  return Adaptor{[=]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (Indexed<D>) {
      const auto source = detail::hold(std::forward<Data>(data));
      return detail::stretch_of(source, detail::even_share(static_cast<Index>(source->size()), part, parts));
    } else if constexpr (detail::require_partitionable<D>()) {
      return static_cast<const D&>(data).partition(detail::to_size(part), detail::to_size(parts));
    }
  }};
}

}  // namespace millrace
