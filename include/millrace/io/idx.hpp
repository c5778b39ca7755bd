#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/element_type.hpp>
#include <vector>

namespace millrace {

/// Gives a file's bytes, unpacked if need be. `read_gzip`, from `<millrace/gzip.hpp>`, is one.
using FileReader = std::function<std::vector<std::byte>(const std::filesystem::path&)>;

namespace detail {

inline bool is_gzip(Bytes bytes) {
  return bytes.size() >= 2 && bytes[0] == std::byte{0x1F} && bytes[1] == std::byte{0x8B};
}

/// Checks the header, which is two zero bytes, a type code, a rank, and the extents as big-endian 32-bit words.
Shape idx_shape(Bytes bytes, const std::filesystem::path& file);

template <class T>
Tensor<T> decode_idx(Bytes bytes, const std::filesystem::path& file) {
  constexpr std::endian big = std::endian::big;
  const Shape shape = idx_shape(bytes, file);
  const Bytes values = bytes.subspan(4 + 4 * to_size(shape.rank()));
  switch (const auto code = std::to_integer<int>(bytes[2])) {
    case 0x08:
      return decode_numbers<T, std::uint8_t>(values, shape, big, file);
    case 0x09:
      return decode_numbers<T, std::int8_t>(values, shape, big, file);
    case 0x0B:
      return decode_numbers<T, std::int16_t>(values, shape, big, file);
    case 0x0C:
      return decode_numbers<T, std::int32_t>(values, shape, big, file);
    case 0x0D:
      return decode_numbers<T, float>(values, shape, big, file);
    case 0x0E:
      return decode_numbers<T, double>(values, shape, big, file);
    default:
      fail_file(file, "its type code is ", code, ", which IDX does not have");
  }
}

}  // namespace detail

/// Reads an IDX file, the format of MNIST. A value that `T` cannot hold is an error.
template <class T>
Tensor<T> read_idx(const std::filesystem::path& file, const FileReader& reader = detail::os::read_file) {
  return detail::decode_idx<T>(reader(file), file);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/idx.ipp>
#endif
