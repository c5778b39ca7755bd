#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/data.hpp>
#include <string>
#include <type_traits>
#include <vector>

// Validation and test sets for the examples that generate their own data.
namespace example {

/// A datastore in memory.
template <class Sample>
struct Samples {
  std::vector<Sample> all;

  std::size_t size() const { return all.size(); }
  Sample read(std::size_t index) const { return all[index]; }
};

/// The samples in a CSV file, whose rows hold an input's values and then its target. They take the types and the shape
/// of the samples of `usual`. Without a file, they are those of `usual`.
auto csv_samples_or(const std::string& file, const auto& usual) {
  auto sample = usual.read(0);
  Samples<decltype(sample)> samples;
  if (file.empty()) {
    for (std::size_t i = 0; i < usual.size(); ++i) samples.all.push_back(usual.read(i));
    return samples;
  }
  using Value = typename decltype(sample.input)::value_type;
  using Target = decltype(sample.target);
  const millrace::Tensor<Value> table = millrace::read_csv<Value>(file);
  const millrace::Index width = std::ssize(sample.input);
  if (table.shape()[1] != width + 1) {
    throw millrace::FileError(file, "a row needs " + std::to_string(width) + " inputs and then a target, but it has " +
                                        std::to_string(table.shape()[1]) + " column(s)");
  }
  for (millrace::Index row = 0; row < table.shape()[0]; ++row) {
    if (!std::all_of(&table(row, 0), &table(row, width) + 1, [](Value value) { return std::isfinite(value); }))
      throw millrace::FileError(file, "row " + std::to_string(row + 1) + " holds a number that is not finite");
    const Value target = table(row, width);
    if (std::is_integral_v<Target> && (target != std::floor(target) || target < 0 || target > 65535))
      throw millrace::FileError(file, "the class in row " + std::to_string(row + 1) + " is not a label such as 0 or 1");
    std::copy_n(&table(row, 0), width, sample.input.data());
    sample.target = static_cast<Target>(target);
    samples.all.push_back(sample);
  }
  return samples;
}

}  // namespace example
