#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/io/element_type.hpp>
#include <millrace/io/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// The safetensors format: the length of a header as 8 little-endian bytes, the header in JSON, and
// then the tensors' little-endian values with no gaps.
namespace millrace::detail {

static_assert(std::endian::native == std::endian::little, "millrace: big-endian processors are not supported");

/// A view of a tensor in a file. It does not own its bytes.
struct StoredTensor {
  std::string name;
  std::string type;  ///< such as "F32"
  Shape shape;
  Bytes bytes;
};

struct MetadataEntry {
  std::string key;
  std::string value;
};

template <std::floating_point T>
StoredTensor stored_tensor(const std::string& name, const Tensor<T>& tensor) {
  return {name, sizeof(T) == 4 ? "F32" : "F64", tensor.shape(), std::as_bytes(std::span(tensor))};
}

/// Fails unless a tensor is stored as F16, BF16, F32 or F64.
void require_reals(const StoredTensor& stored, const std::filesystem::path& file);

Tensor<float> decode_floats(const StoredTensor& stored, const std::filesystem::path& file);
Tensor<double> decode_doubles(const StoredTensor& stored, const std::filesystem::path& file);

/// Converts a tensor that is stored as F16, BF16, F32 or F64 to `T`.
template <Element T>
Tensor<T> decode_tensor(const StoredTensor& stored, const std::filesystem::path& file) {
  if constexpr (std::is_same_v<T, float>) {
    return decode_floats(stored, file);
  } else if constexpr (std::is_same_v<T, double>) {
    return decode_doubles(stored, file);
  } else {
    const Tensor<double> values = decode_doubles(stored, file);
    return decode_numbers<T, double>(std::as_bytes(std::span(values)), values.shape(), std::endian::native, file);
  }
}

/// Replaces `file` atomically.
void write_safetensors(const std::filesystem::path& file, const std::vector<StoredTensor>& tensors,
                       const std::vector<MetadataEntry>& metadata);

/// Reads only a file's first bytes, and says what they show to be wrong: another format, or a header that is longer
/// than the file or the limit. The result is empty if nothing is.
std::string fault_at_start(const std::filesystem::path& file);

/// A file in memory, with its header checked.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::filesystem::path& file);
  SafetensorsFile(std::vector<std::byte> contents, std::filesystem::path file);
  SafetensorsFile(const SafetensorsFile&) = delete;  // the tensors point into the contents
  SafetensorsFile& operator=(const SafetensorsFile&) = delete;
  ~SafetensorsFile() = default;

  const std::filesystem::path& path() const { return file_; }
  const std::vector<StoredTensor>& tensors() const { return tensors_; }
  const std::vector<MetadataEntry>& metadata() const { return metadata_; }

  /// Returns null if no tensor has that name.
  const StoredTensor* find(std::string_view name) const;

  const StoredTensor& at(std::string_view name) const;

  /// The text of a metadata entry, which is empty if there is no such entry.
  std::string_view metadata(std::string_view key) const;

  /// Parses the header or one of its entries, within a limit that grows with the size of the tensors.
  Json parse(std::string_view json, std::string_view part) const;

  /// Reads a JSON array of whole numbers from 0 to below 2^53. An error calls the array `what`.
  std::vector<Index> sizes(const Json* array, std::string_view what) const;

  Shape shape(const Json* array, std::string_view what) const;

 private:
  StoredTensor tensor_from(const Json& entry) const;
  void check_places() const;

  std::filesystem::path file_;
  std::vector<std::byte> contents_;
  Bytes values_;  // the contents after the header
  std::vector<StoredTensor> tensors_;
  std::map<std::string_view, const StoredTensor*> by_name_;
  std::vector<MetadataEntry> metadata_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/safetensors.ipp>
#endif
