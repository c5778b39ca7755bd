#pragma once

#include <bit>
#include <cstddef>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/element_type.hpp>
#include <span>

namespace millrace {

/// How the values are laid out for `read_raw` and `decode_raw`.
struct RawOptions {
  std::endian order = std::endian::little;  ///< of the bytes within each value
  std::size_t offset = 0;                   ///< the bytes of a header to skip
};

namespace detail {

template <class T>
void check_raw_size(std::size_t size, const Shape& shape, std::size_t offset, const std::filesystem::path& file) {
  if (shape.elements() < 0) fail<ShapeError>("raw values cannot have the shape ", shape);
  const std::uint64_t needed = stored_size(shape, sizeof(T));
  if (size >= offset && size - offset == needed) return;
  fail_file(file, shape, " values of ", type_name<T>, offset > 0 ? text(" after a header of ", offset, " bytes") : "",
            " take ", needed + offset, " bytes, but it has ", size);
}

}  // namespace detail

/// The row-major values in some bytes, which must hold exactly those.
template <Element T>
Tensor<T> decode_raw(std::span<const std::byte> bytes, const Shape& shape, const RawOptions& options = {}) {
  static const std::filesystem::path name = "the record";
  detail::check_raw_size<T>(bytes.size(), shape, options.offset, name);
  return detail::decode_numbers<T, T>(bytes.subspan(options.offset), shape, options.order, name);
}

/// The row-major values in a file, which must hold exactly those.
template <Element T>
Tensor<T> read_raw(const std::filesystem::path& file, const Shape& shape, const RawOptions& options = {}) {
  const detail::os::InputFile input(file);
  detail::check_raw_size<T>(input.size(), shape, options.offset, file);
  Tensor<T> tensor(shape, detail::HostMemory());
  if (options.offset > 0) input.seek(options.offset);
  input.read_exactly(std::as_writable_bytes(std::span(tensor)));
  if (options.order != std::endian::native) {
    for (T& value : tensor) value = detail::read_number<T>(reinterpret_cast<const std::byte*>(&value), options.order);
  }
  return tensor;
}

}  // namespace millrace
