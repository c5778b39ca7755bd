#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <millrace/arrays.hpp>
#include <numeric>
#include <string>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"

// The files that tests/fixtures/make_array_fixtures.py writes.
namespace array_tests {

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(MILLRACE_FIXTURES) / "arrays" / name;
}

inline std::string contents_of(const std::string& name) {
  std::ifstream file(fixture(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class T = float>
mr::Tensor<T> counting(const mr::Shape& shape) {
  mr::Tensor<T> tensor(shape);
  std::iota(tensor.begin(), tensor.end(), T{});
  return tensor;
}

inline mr::Tensor<std::int64_t> large_integers() { return {{1, 2}, {INT64_MAX, -(std::int64_t{1} << 53U) - 1}}; }

}  // namespace array_tests
