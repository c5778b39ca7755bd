#pragma once

#include <memory>
#include <millrace/core/linkage.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/data/views/subset.hpp>

namespace millrace::detail {

MILLRACE_API IndexMap listed_indices(Indices indices, std::size_t source_size) {
  for (const std::size_t index : indices) check_index(index, source_size);
  return [shared = std::make_shared<const Indices>(std::move(indices))](std::size_t i) { return (*shared)[i]; };
}

MILLRACE_API IndexMap consecutive_indices(std::size_t first) {
  return [first](std::size_t i) { return first + i; };
}

MILLRACE_API IndexMap shuffled_indices(std::size_t size, const Random& random) { return Permutation(size, random); }

}  // namespace millrace::detail
