#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/axes.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/array_options.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string_view>
#include <vector>

// NumPy's format: a signature, a version, the length of a header, the header as a Python dictionary, and the values.
namespace millrace {

/// Another name for `ArrayOptions`.
using NpyOptions = ArrayOptions;

namespace detail {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

class NpyFile {
 public:
  NpyFile(Bytes bytes, const std::filesystem::path& file);

  /// NumPy's code for the element type, such as "u1" or "f8".
  std::string_view type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::endian order() const { return order_; }
  bool is_column_major() const { return column_major_; }

  /// The bytes after the header.
  Bytes values() const { return values_; }

  [[noreturn]] void refuse_type() const;

  template <class T>
  Tensor<T> decode(std::size_t max_bytes) const {
    check_size_limit(shape_, sizeof(T), max_bytes, file_);
    if (!column_major_) return numbers<T>(shape_);
    Shape reversed;
    for (const Index extent : shape_) reversed = reversed.stacked(extent);
    return with_axes(numbers<T>(reversed), reversed_axes(shape_.rank()), nullptr);
  }

 private:
  [[noreturn]] void damaged() const { fail_file(file_, "its .npy header is damaged"); }

  /// The rest of the header, starting at the value of `key`.
  std::string_view entry(std::string_view key) const;

  void read_shape(std::string_view tuple);

  template <class T>
  Tensor<T> numbers(const Shape& shape) const {
    const auto as = [&]<class Stored>(Stored) { return decode_numbers<T, Stored>(values_, shape, order_, file_); };
    if (type_ == "u1" || type_ == "b1") return as(std::uint8_t{});
    if (type_ == "i1") return as(std::int8_t{});
    if (type_ == "u2") return as(std::uint16_t{});
    if (type_ == "i2") return as(std::int16_t{});
    if (type_ == "u4") return as(std::uint32_t{});
    if (type_ == "i4") return as(std::int32_t{});
    if (type_ == "u8") return as(std::uint64_t{});
    if (type_ == "i8") return as(std::int64_t{});
    if (type_ == "f4") return as(float{});
    if (type_ == "f8") return as(double{});
    if (type_ != "f2") refuse_type();
    const auto halves = decode_numbers<std::uint16_t, std::uint16_t>(values_, shape, order_, file_);
    Tensor<float> wide(shape);
    std::transform(halves.begin(), halves.end(), wide.begin(), from_half);
    return decode_numbers<T, float>(std::as_bytes(std::span(wide)), shape, std::endian::native, file_);
  }

  const std::filesystem::path& file_;
  std::string_view header_;
  Bytes values_;
  std::string_view type_;
  std::endian order_ = std::endian::little;
  bool column_major_ = false;
  Shape shape_;
};

template <class T>
constexpr char npy_kind() {
  if (std::is_same_v<T, bool>) return 'b';
  if (std::is_floating_point_v<T>) return 'f';
  return std::is_signed_v<T> ? 'i' : 'u';
}

void write_npy_values(char kind, std::size_t element_size, const Shape& shape, Bytes values,
                      const std::filesystem::path& file);

}  // namespace detail

/// Reads an .npy file of any numeric type, byte order and storage order. A value that `T` cannot hold is an error.
template <Element T>
Tensor<T> read_npy(const std::filesystem::path& file, const ArrayOptions& options = {}) {
  const std::vector<std::byte> bytes = detail::os::read_file(file);
  return detail::NpyFile(bytes, file).decode<T>(options.max_bytes);
}

/// Writes a tensor in its own type and shape, for `numpy.load`.
template <Element T>
void write_npy(const Tensor<T>& tensor, const std::filesystem::path& file) {
  detail::write_npy_values(detail::npy_kind<T>(), sizeof(T), tensor.shape(), std::as_bytes(std::span(tensor)), file);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/npy.ipp>
#endif
