#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/io/arrays/mat_selection.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Reads a numeric or logical array from a MAT file of version 4 to 7.3, with its axes as MATLAB shows them. `variable`
/// is in MATLAB's syntax, such as "x", "s.field", "s(2).field" or "c{3}". A `*` in a name stands for any characters,
/// and must match one name. A value that `T` cannot hold is an error.
template <Element T>
Tensor<T> read_mat(const std::filesystem::path& file, const std::string& variable, const ArrayOptions& options = {}) {
  Tensor<T> tensor;
  detail::MatSelection::visit(file, variable, false, options.max_bytes,
                              [&](detail::MatValue& value, const std::filesystem::path& label) {
                                tensor = detail::to_tensor<T>(value.read(sizeof(T), options.max_bytes, label), label);
                              });
  return tensor;
}

/// Reads each array of a cell array, such as sequences of unequal length, in the order of MATLAB's `c(:)`. It also
/// reads one field of each element of a struct array, such as "trials.signal". The size limit is for all the arrays.
template <Element T>
std::vector<Tensor<T>> read_mat_cells(const std::filesystem::path& file, const std::string& variable,
                                      const ArrayOptions& options = {}) {
  std::vector<Tensor<T>> tensors;
  std::size_t bytes = 0;
  detail::MatSelection::visit(
      file, variable, true, options.max_bytes, [&](detail::MatValue& value, const std::filesystem::path& label) {
        if (detail::stored_size(value.header().shape, sizeof(T)) > options.max_bytes - bytes) {
          detail::fail_file(label, "with its ", value.header().shape, " values, the arrays are over the limit of ",
                            detail::byte_size(options.max_bytes), "; raise max_bytes in the reader's options");
        }
        tensors.push_back(detail::to_tensor<T>(value.read(sizeof(T), options.max_bytes, label), label));
        bytes += tensors.back().size() * sizeof(T);
      });
  return tensors;
}

/// The names of the variables in a MAT file, including those that cannot be read as numbers.
inline std::vector<std::string> mat_variables(const std::filesystem::path& file) {
  return detail::open_mat(file, detail::default_size_limit)->names();
}

}  // namespace millrace
