#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/data/check_partitions.hpp>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/subset.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

/// The outcome of `check_datastore`. The report converts to true if the check found no fault, and prints as a list.
struct DatastoreReport {
  /// A sample that cannot be used.
  struct Problem {
    std::size_t index;    ///< in the datastore, or in a stream's order
    std::string message;  ///< names the sample and the cause
  };

  /// The samples whose inputs have one shape.
  struct InputShape {
    Shape shape;          ///< of several inputs, the one with the most axes
    std::size_t count;    ///< how many samples have it
    std::string example;  ///< the first sample that has this shape
  };

  std::size_t samples = 0;     ///< how many were checked, the bad ones among them
  std::vector<Problem> bad{};  ///< in order
  /// The first 32 shapes that occur. Only sequences may differ within a batch, in their length.
  std::vector<InputShape> shapes{};

  std::vector<std::string> partition_faults{};  ///< of a stream that makes its own partitions

  /// Whether there is no bad sample and no fault in the partitions. Shapes that differ do not count.
  explicit operator bool() const { return bad.empty() && partition_faults.empty(); }

  /// Prints the number of samples, their shapes and the faults.
  friend std::ostream& operator<<(std::ostream& out, const DatastoreReport& report) { return report.print(out); }

 private:
  std::ostream& print(std::ostream& out) const;
};

namespace detail {

template <class Part>
bool is_finite(const Part& part) {
  const auto* values = elements_of(part);
  return std::is_integral_v<ElementOf<Part>> || std::all_of(values, values + shape_of(part).elements(), [](auto value) {
           return std::isfinite(static_cast<double>(value));
         });
}

template <class... Each>
bool is_finite(const std::tuple<Each...>& parts) {
  return std::apply([](const Each&... each) { return (is_finite(each) && ...); }, parts);
}

void record_sample(DatastoreReport& report, std::size_t index, const Shape& shape, bool finite, SampleNamer name);

/// Records the current exception as a sample's problem. Call this only in a `catch`.
void record_failure(DatastoreReport& report, std::size_t index, SampleNamer name);

Indices good_indices(const DatastoreReport& report);

}  // namespace detail

/// Reads every sample, on all the cores, and lists each that cannot be read, is empty, or holds a NaN or an infinity. A
/// stream with `partition` is also read in 2, 3 and 4 parts, which must give each sample exactly once.
template <class D>
DatastoreReport check_datastore(const D& data) {
  DatastoreReport report;
  if constexpr (detail::require_mini_batchable<D>()) {
    const auto name = [&](std::size_t index) { return sample_name(data, index); };
    const auto inspect = [&](std::size_t index, const ItemOf<D>& sample) {
      const bool finite = detail::is_finite(sample.input) && detail::is_finite(sample.target);
      detail::record_sample(report, index, detail::leading_shape(sample.input), finite, name);
    };
    detail::read_all(data, inspect, [&](std::size_t index) { detail::record_failure(report, index, name); });
    if constexpr (Stream<D> && Partitionable<D>) report.partition_faults = detail::partition_faults(data);
  }
  return report;
}

/// The samples that a report on this same datastore did not find bad.
inline auto without_bad(const DatastoreReport& report) {
  return Adaptor{[select = subset(detail::good_indices(report)), size = report.samples]<class Data>(Data&& data) {
    const auto actual = static_cast<const detail::Store<Data>&>(data).size();
    if (std::cmp_not_equal(actual, size))
      detail::fail<DataError>("the report is on ", size, " samples, but the datastore has ", actual);
    return std::forward<Data>(data) | select;
  }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/check.ipp>
#endif
