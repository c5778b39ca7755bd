#pragma once

#include <cstdint>
#include <millrace/core/checksum.hpp>
#include <millrace/data/read_all.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A digest of each of a stream's samples, paired with the sample's position in the stream.
using Fingerprints = std::vector<std::pair<std::uint64_t, std::size_t>>;

template <class S>
void add_fingerprints(Fingerprints& prints, const S& stream) {
  const auto digest = [](const auto& part) -> std::uint64_t {
    return crc32c(std::as_bytes(std::span(elements_of(part), to_size(shape_of(part).elements()))));
  };
  read_all(stream, [&](std::size_t place, const auto& sample) {
    prints.emplace_back(digest(sample.input) << 32U | digest(sample.target), place);
  });
}

/// Compares a stream's samples with the samples of its partitions, which `add_partition` fingerprints.
std::vector<std::string> compare_partitions(
    Fingerprints whole, FunctionRef<void(Fingerprints& prints, std::size_t part, std::size_t parts)> add_partition);

/// A sentence for each way in which a stream's partitions, taken together, differ from the stream.
template <class D>
std::vector<std::string> partition_faults(const D& stream) {
  Fingerprints whole;
  add_fingerprints(whole, stream);
  return compare_partitions(std::move(whole), [&](Fingerprints& prints, std::size_t part, std::size_t parts) {
    add_fingerprints(prints, stream.partition(part, parts));
  });
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/check_partitions.ipp>
#endif
