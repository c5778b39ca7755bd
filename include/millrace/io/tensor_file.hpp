#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/io/safetensors.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Any safetensors file, read into memory.
class TensorFile {
 public:
  explicit TensorFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }

  /// The tensors' names, in natural order: "2.weight" before "10.weight".
  std::vector<std::string> names() const;

  bool contains(std::string_view name) const { return file_.find(name) != nullptr; }
  const Shape& shape(std::string_view name) const { return file_.at(name).shape; }

  /// Reads a tensor that is stored as F16, BF16, F32 or F64.
  template <std::floating_point T = float>
  Tensor<T> read(std::string_view name) const {
    return detail::decode_tensor<T>(file_.at(name), path());
  }

  /// The text of a metadata entry, which is empty if there is no such entry.
  std::string_view metadata(std::string_view key) const { return file_.metadata(key); }

 private:
  static std::vector<std::byte> contents_of(const std::filesystem::path& path);

  detail::SafetensorsFile file_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/tensor_file.ipp>
#endif
