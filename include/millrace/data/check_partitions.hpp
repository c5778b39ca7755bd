#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/core/any_view.hpp>
#include <millrace/core/checksum.hpp>
#include <millrace/data/read_all.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A digest of each of a stream's samples, paired with the sample's position, and sorted by digest.
using Fingerprints = std::vector<std::pair<std::uint64_t, std::size_t>>;

template <class S>
void add_fingerprints(Fingerprints& prints, const S& stream) {
  const auto digest = [](const auto& side) -> std::uint64_t {
    std::uint32_t crc = 0;
    for (const AnyView& part : views_of(side)) crc = crc32c({part.address_of(0), part.bytes()}, crc);
    return crc;
  };
  read_all(stream, [&](std::size_t place, const auto& sample) {
    prints.emplace_back(digest(sample.input) << 32U | digest(sample.target), place);
  });
  std::sort(prints.begin(), prints.end());
}

/// The fingerprints of `some` that have no match in `others`.
Fingerprints unmatched(const Fingerprints& some, const Fingerprints& others);

/// A sentence for each way in which a stream's partitions, taken together, differ from the stream.
template <class D>
std::vector<std::string> partition_faults(const D& stream) {
  std::vector<std::string> faults;
  Fingerprints whole;
  add_fingerprints(whole, stream);
  for (const std::size_t parts : {2U, 3U, 4U}) {
    Fingerprints together;
    for (std::size_t part = 0; part < parts; ++part) add_fingerprints(together, stream.partition(part, parts));
    if (const Fingerprints dropped = unmatched(whole, together); !dropped.empty())
      faults.push_back(
          text("its ", parts, " partitions drop ", dropped.size(), " sample(s), such as sample ", dropped[0].second));
    if (const Fingerprints extra = unmatched(together, whole); !extra.empty())
      faults.push_back(text("its ", parts, " partitions overlap: they give ", extra.size(), " sample(s) too often"));
  }
  return faults;
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/check_partitions.ipp>
#endif
