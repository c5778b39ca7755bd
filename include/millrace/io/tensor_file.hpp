#pragma once

#include <bit>
#include <cstdint>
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
  /// Throws a `FileError` if the file cannot be read, or is not in the safetensors format.
  explicit TensorFile(const std::filesystem::path& path);

  /// The file that was read.
  const std::filesystem::path& path() const { return file_.path(); }

  /// The tensors' names, in natural order: "2.weight" before "10.weight".
  std::vector<std::string> names() const;

  /// Whether the file has a tensor of this name.
  bool contains(std::string_view name) const { return file_.find(name) != nullptr; }

  /// A tensor's shape as it is stored. A name that the file lacks is an error.
  const Shape& shape(std::string_view name) const { return file_.at(name).shape; }

  /// Reads a tensor of real numbers (F16, BF16, F32 or F64), integers or booleans. A value that an integer `T` cannot
  /// hold exactly is an error.
  template <Element T = float>
  Tensor<T> read(std::string_view name) const {
    const detail::StoredTensor& stored = file_.at(name);
    if (stored.type == "I8") return decode<T, std::int8_t>(stored);
    if (stored.type == "I16") return decode<T, std::int16_t>(stored);
    if (stored.type == "I32") return decode<T, std::int32_t>(stored);
    if (stored.type == "I64") return decode<T, std::int64_t>(stored);
    if (stored.type == "U8" || stored.type == "BOOL") return decode<T, std::uint8_t>(stored);
    if (stored.type == "U16") return decode<T, std::uint16_t>(stored);
    if (stored.type == "U32") return decode<T, std::uint32_t>(stored);
    if (stored.type == "U64") return decode<T, std::uint64_t>(stored);
    return detail::decode_tensor<T>(stored, path());
  }

  /// The text of a metadata entry, which is empty if there is no such entry.
  std::string_view metadata(std::string_view key) const { return file_.metadata(key); }

 private:
  template <class T, class Stored>
  Tensor<T> decode(const detail::StoredTensor& stored) const {
    return detail::decode_numbers<T, Stored>(stored.bytes, stored.shape, std::endian::little, path());
  }

  detail::SafetensorsFile file_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/tensor_file.ipp>
#endif
