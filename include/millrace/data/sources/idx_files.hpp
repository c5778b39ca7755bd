#pragma once

#include <cstdint>
#include <filesystem>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/io/idx.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// How `idx_files` opens its files, and what it calls the classes.
struct IdxOptions {
  FileReader reader = detail::os::read_file;  ///< `read_gzip` for compressed files
  std::vector<std::string> class_names{};     ///< in the order of the labels. The files hold no names.
};

/// A pair of IDX files as MNIST has them, read into memory. Images of height x width gain an axis for
/// their one channel, and labels are `int`.
template <class T = std::uint8_t>
auto idx_files(const std::filesystem::path& inputs, const std::filesystem::path& labels,
               const IdxOptions& options = {}) {
  Tensor<T> values = read_idx<T>(inputs, options.reader);
  const Tensor<int> classes = read_idx<int>(labels, options.reader);
  Shape shape = values.shape();
  if (shape.rank() == 0 || classes.shape() != Shape{shape[0]}) {
    detail::fail_file(labels, "it holds ", classes.shape(), " values, which is not one label for each of the ", shape,
                      " in ", inputs);
  }
  if (shape.rank() == 3) shape.push_back(1);
  values.reshape(shape);
  return arrays(std::move(values), std::vector<int>(classes.begin(), classes.end()), options.class_names);
}

}  // namespace millrace
