#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <millrace/core/pixels.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// An image in the element type that its file has, which is known only at run time.
namespace millrace {

/// The type in which a file stores its values. Fewer than 8 bits count as `uint8`, 9 to 15 bits as `uint16`, and
/// half precision as `float32`.
enum class PixelType : std::uint8_t { uint8, uint16, uint32, uint64, int8, int16, int32, int64, float32, float64 };

namespace detail {

/// Calls `function` with a zero of the C++ type that `type` stands for.
auto with_pixel_type(PixelType type, const auto& function) {
  switch (type) {  // clang-format off
    case PixelType::uint8: return function(std::uint8_t{});
    case PixelType::uint16: return function(std::uint16_t{});
    case PixelType::uint32: return function(std::uint32_t{});
    case PixelType::uint64: return function(std::uint64_t{});
    case PixelType::int8: return function(std::int8_t{});
    case PixelType::int16: return function(std::int16_t{});
    case PixelType::int32: return function(std::int32_t{});
    case PixelType::int64: return function(std::int64_t{});
    case PixelType::float32: return function(float{});
    default: return function(double{});
  }  // clang-format on
}

/// The integer type whose values take `size` bytes.
constexpr PixelType integer_pixel_type(bool is_signed, std::size_t size) {
  return static_cast<PixelType>((is_signed ? 4 : 0) + std::countr_zero(size));
}

template <class T>
inline constexpr PixelType pixel_type_of = integer_pixel_type(std::is_signed_v<T>, sizeof(T));
template <std::floating_point T>
inline constexpr PixelType pixel_type_of<T> = sizeof(T) == 4 ? PixelType::float32 : PixelType::float64;

inline Index size_of(PixelType type) {
  return with_pixel_type(type, [](auto zero) { return Index{sizeof(zero)}; });
}

constexpr bool is_real(PixelType type) { return type == PixelType::float32 || type == PixelType::float64; }

using Palette = std::vector<std::array<std::uint8_t, 3>>;

/// What a decoder gives. The values are held as bytes, so that the code that only moves them is compiled once.
struct StoredImage {
  StoredImage() = default;

  /// Takes the memory of a tensor of height x width x channels.
  template <class T>
  StoredImage(Tensor<T> image) : type(pixel_type_of<T>) {  // NOLINT(*-explicit-*)
    Shape shape = image.shape();
    shape[2] *= Index{sizeof(T)};
    bytes = Tensor<std::uint8_t>(shape, image.release());
  }

  Shape shape() const { return {bytes.shape()[0], bytes.shape()[1], channels()}; }
  Index channels() const { return bytes.shape()[2] / size_of(type); }

  /// `T` must be the stored type.
  template <class T>
  std::span<T> values() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// Gives up the memory as a tensor of the stored type.
  template <class T>
  Tensor<T> release() {
    const Shape extents = shape();
    return {extents, bytes.release()};
  }

  Tensor<std::uint8_t> bytes;  // height x width x the bytes of a pixel
  PixelType type = PixelType::uint8;
  bool has_alpha = false;       // the file says that the last channel is alpha
  Palette palette;              // the colour of each index, if the values are indices
  bool is_grey_bitmap = false;  // a BMP with a palette of greys, which is also how that format stores a grey image
};

}  // namespace detail

/// Whether black and white are 0 and the type's maximum, as they are by convention for `uint8` and `uint16`.
constexpr bool fills_its_range(PixelType type) { return type == PixelType::uint8 || type == PixelType::uint16; }

/// Such as "int16" or "float32".
inline std::string to_string(PixelType type) {
  return detail::with_pixel_type(type, []<class T>(T) { return to_string(detail::type_name<T>); });
}

}  // namespace millrace
