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

/// The outcome of `check_datastore`. It converts to true if it found no fault, and prints as a list.
struct DatastoreReport {
  struct Problem {
    std::size_t index;
    std::string message;  ///< names the sample and the cause
  };

  struct InputShape {
    Shape shape;
    std::size_t count;
    std::string example;  ///< the first sample that has it
  };

  std::size_t samples = 0;
  std::vector<Problem> bad{};        ///< in order
  std::vector<InputShape> shapes{};  ///< the first 32 that occur. Samples can share a batch only if there is one.

  std::vector<std::string> partition_faults{};  ///< of a stream that makes its own partitions

  explicit operator bool() const { return bad.empty() && partition_faults.empty(); }

  [[gnu::cold]] friend std::ostream& operator<<(std::ostream& out, const DatastoreReport& report) {
    out << detail::text(report.samples, " samples, ", report.bad.size(), " bad\n");
    for (const Problem& problem : report.bad) out << "  " << problem.message << '\n';
    for (const std::string& fault : report.partition_faults) out << "  " << fault << '\n';
    for (const InputShape& kind : report.shapes)
      out << detail::text("  ", kind.count, " of shape ", kind.shape, ", such as ", kind.example, '\n');
    return out;
  }
};

namespace detail {

template <class Part>
bool is_finite(const Part& part) {
  const auto* values = elements_of(part);
  return std::is_integral_v<ElementOf<Part>> || std::all_of(values, values + shape_of(part).elements(), [](auto value) {
           return std::isfinite(static_cast<double>(value));
         });
}

}  // namespace detail

/// Reads every sample, on all the cores, and lists each that cannot be read or holds a NaN or an infinity. A
/// stream with `partition` is also read in 2, 3 and 4 parts, which must give each sample exactly once.
template <class D>
DatastoreReport check_datastore(const D& data) {
  DatastoreReport report;
  if constexpr (detail::require_mini_batchable<D>()) {
    const auto inspect = [&](std::size_t index, const ItemOf<D>& sample) {
      ++report.samples;
      if (!detail::is_finite(sample.input) || !detail::is_finite(sample.target)) {
        report.bad.push_back({index, sample_name(data, index) + " holds a NaN or an infinity"});
      }
      const Shape shape = detail::shape_of(sample.input);
      for (DatastoreReport::InputShape& known : report.shapes) {
        if (known.shape == shape) return static_cast<void>(++known.count);
      }
      if (report.shapes.size() < 32) report.shapes.push_back({shape, 1, sample_name(data, index)});
    };
    detail::read_all(data, inspect, [&](std::size_t index) {
      ++report.samples;
      try {
        detail::rethrow_about(sample_name(data, index));
      } catch (const DataError& error) {
        report.bad.push_back({index, error.what()});
      }
    });
    if constexpr (Stream<D> && Partitionable<D>) report.partition_faults = detail::partition_faults(data);
  }
  return report;
}

/// The samples that a report on this same datastore did not find bad.
inline auto without_bad(const DatastoreReport& report) {
  std::vector<std::size_t> good;
  auto problem = report.bad.begin();
  for (std::size_t index = 0; index < report.samples; ++index) {
    if (problem != report.bad.end() && problem->index == index) {
      ++problem;
    } else {
      good.push_back(index);
    }
  }
  return Adaptor{[select = subset(std::move(good)), size = report.samples]<class Data>(Data&& data) {
    const auto actual = static_cast<const detail::Store<Data>&>(data).size();
    if (std::cmp_not_equal(actual, size))
      detail::fail<DataError>("the report is on ", size, " samples, but the datastore has ", actual);
    return std::forward<Data>(data) | select;
  }};
}

}  // namespace millrace
