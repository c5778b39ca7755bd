#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/core/axes.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/io/array_options.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What the readers of files with several named arrays share.
namespace millrace::detail {

/// Stands for the file in the messages about one of its arrays: "trial.mat, variable x".
inline std::filesystem::path array_label(const std::filesystem::path& file, const char* noun, std::string_view name) {
  return std::filesystem::path(file) += path_of(text(", ", noun, ' ', printable(name)));
}

[[noreturn]] inline void refuse_missing(const std::filesystem::path& file, const char* noun, std::string_view name,
                                        const std::vector<std::string>& names) {
  if (names.empty()) fail_file(file, "it has no ", noun, " \"", name, "\", nor any other");
  fail_file(file, "it has no ", noun, " \"", name, "\"; its ", noun, "s are ", abridged(names, 50));
}

template <class Integer>
Shape shape_from(std::span<const Integer> extents, const std::filesystem::path& label) {
  if (std::cmp_greater(extents.size(), Shape::max_rank))
    fail_file(label, "it has ", extents.size(), " axes, and a tensor has at most ", Shape::max_rank, "; reshape it");
  Shape shape;
  for (const Integer extent : extents) {
    if (!std::in_range<Index>(extent)) fail_file(label, "its header is damaged: it claims an extent of ", extent);
    shape.push_back(static_cast<Index>(extent));
  }
  return shape;
}

inline Shape reversed_shape(const Shape& shape) {
  Shape reversed;
  for (const Index extent : shape) reversed = reversed.stacked(extent);
  return reversed;
}

struct StoredType {
  char kind = 'f';  // NumPy's letter: 'f', 'i' or 'u'
  std::size_t size = sizeof(double);
};

/// Values that a library has read, in this machine's byte order.
struct StoredArray {
  StoredType type{};
  Shape shape{0};
  bool column_major = false;
  std::shared_ptr<const void> values{};
};

template <class T>
Tensor<T> decode_stored(const StoredArray& array, const Shape& shape, const std::filesystem::path& label,
                        Recycler* recycler) {
  const auto [kind, size] = array.type;
  const Bytes bytes(static_cast<const std::byte*>(array.values.get()), to_size(shape.elements()) * size);
  const auto as = [&]<class Stored>(Stored) {
    return decode_numbers<T, Stored>(bytes, shape, std::endian::native, label, recycler);
  };
  const bool is_signed = kind == 'i';
  if (kind != 'f') {
    if (size == 1) return is_signed ? as(std::int8_t{}) : as(std::uint8_t{});
    if (size == 2) return is_signed ? as(std::int16_t{}) : as(std::uint16_t{});
    if (size == 4) return is_signed ? as(std::int32_t{}) : as(std::uint32_t{});
    return is_signed ? as(std::int64_t{}) : as(std::uint64_t{});
  }
  if (size == sizeof(float)) return as(float{});
  if (size == sizeof(double)) return as(double{});
  if (size != 2) return as(0.0L);
  Tensor<float> wide(shape);
  for (std::size_t i = 0; i < wide.size(); ++i)
    wide[i] = from_half(read_number<std::uint16_t>(&bytes[2 * i], std::endian::native));
  return decode_numbers<T, float>(std::as_bytes(std::span(wide)), shape, std::endian::native, label, recycler);
}

/// Converts as `read_npy` does: a value that `T` cannot hold is an error.
template <class T>
Tensor<T> to_tensor(StoredArray array, const std::filesystem::path& label, Recycler* recycler = nullptr) {
  if (!array.column_major || array.shape.squeezed().rank() < 2 || array.shape.elements() == 0)
    return decode_stored<T>(array, array.shape, label, recycler);
  Tensor<T> stored = decode_stored<T>(array, reversed_shape(array.shape), label, recycler);
  array.values.reset();
  Tensor<T> result = with_axes(stored, reversed_axes(array.shape.rank()), recycler);
  give_to(recycler, stored);
  return result;
}

/// Memory that is not touched until it is read into, so a file that claims more than it holds costs nothing.
inline std::shared_ptr<void> untouched_memory(std::size_t bytes) {
  return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
}

}  // namespace millrace::detail
