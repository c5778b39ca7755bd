#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/core/recycler.hpp>
#include <type_traits>

// Exact operations on images and volumes, which the decoders and the transforms share.
namespace millrace {

/// A rectangle of pixels.
struct Region {
  /// These two are the first row and the first column, counted from 0.
  Index top = 0;
  Index left = 0;
  /// These two are the numbers of rows and of columns.
  Index height = 0;
  Index width = 0;

  friend bool operator==(const Region&, const Region&) = default;
};

/// An interval of real numbers. Both ends are included.
struct Range {
  /// These two are the least and the greatest value.
  double low = 1;
  double high = 1;
};

/// A target that no loss or metric counts, such as a pixel that a rotation brought in from outside its mask.
inline constexpr std::int16_t no_label = std::numeric_limits<std::int16_t>::min();

namespace detail {

/// The narrowest real type that holds every `T`.
template <class T>
using RealFor = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;

/// The value of white: an integer type's maximum, or 1.
template <class T>
inline constexpr auto full_scale =
    static_cast<RealFor<T>>(std::is_integral_v<T> ? std::numeric_limits<T>::max() : T{1});

// Device code cannot call the functions of `std::numeric_limits`.
template <class T>
inline constexpr T lowest_of = std::numeric_limits<T>::lowest();
template <class T>
inline constexpr T highest_of = std::numeric_limits<T>::max();

/// The nearest `T`, within its range.
template <class T, std::floating_point Real>
MILLRACE_PORTABLE T saturated(Real value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    if (!(value > static_cast<Real>(lowest_of<T>))) return lowest_of<T>;
    if (value >= static_cast<Real>(highest_of<T>)) return highest_of<T>;
    return static_cast<T>(value + (value < 0 ? Real(-0.5) : Real(0.5)));
  }
}

/// Whether `saturated` changes a value by more than rounding it.
template <class T>
MILLRACE_INLINE bool is_clipped(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return std::isfinite(value) && std::abs(value) > Limits::max();
  } else {
    const bool fits =
        value >= static_cast<double>(Limits::lowest()) - 0.5 && value <= static_cast<double>(Limits::max()) + 0.5;
    return !fits;
  }
}

/// A strided view of any tensor's values as rows of pixels. The strides may be negative.
template <class T>
struct Pixels {
  const T* origin;
  Index height;
  Index width;
  Index channels;
  Index down = width * channels;  // the step from one row to the next
  Index across = channels;

  const T* at(Index y, Index x) const { return origin + y * down + x * across; }
  Pixels cropped(const Region& r) const { return {at(r.top, r.left), r.height, r.width, channels, down, across}; }
  Pixels flipped_x() const { return {at(0, width - 1), height, width, channels, down, -across}; }
  Pixels flipped_y() const { return {at(height - 1, 0), height, width, channels, -down, across}; }
  Pixels transposed() const { return {origin, width, height, channels, across, down}; }

  /// Copies the pixels into dense rows that start `to_down` elements apart.
  void copy_to(T* to, Index to_down) const;

  Tensor<T> copied(Recycler* recycler) const {
    Tensor<T> copy = take_from<T>(recycler, {height, width, channels});
    copy_to(copy.data(), width * channels);
    return copy;
  }

 private:
  void copy_row(Index y, auto count, T* to) const {
    const T* from = at(y, 0);
    for (Index x = width, step = across; x > 0; --x, from += step, to += count) std::copy_n(from, Index{count}, to);
  }
};

template <class T>
void Pixels<T>::copy_to(T* to, Index to_down) const {
  for (Index y = 0; y < height; ++y, to += to_down) {
    if (across == channels) {
      std::copy_n(at(y, 0), width * channels, to);
    } else if (channels == 3) {
      copy_row(y, std::integral_constant<Index, 3>(), to);
    } else {
      channels == 1 ? copy_row(y, std::integral_constant<Index, 1>(), to) : copy_row(y, channels, to);
    }
  }
}

template <class T>
Pixels<T> pixels_of(const Tensor<T>& image) {
  return {image.data(), image.shape()[0], image.shape()[1], image.shape()[2]};
}

/// A strided view of a volume, as slices of pixels. An image is a volume of one slice.
template <class T>
struct Voxels {
  Pixels<T> front;  // the first slice
  Index depth = 1;
  Index deep = front.height * front.down;  // the step from one slice to the next

  Pixels<T> slice(Index z) const {
    Pixels<T> moved = front;
    moved.origin += z * deep;
    return moved;
  }

  Voxels flipped_z() const { return {slice(depth - 1), depth, -deep}; }

  /// Copies the voxels into a dense array.
  void copy_to(T* to) const {
    const Index row = front.width * front.channels;
    for (Index z = 0; z < depth; ++z) slice(z).copy_to(to + z * front.height * row, row);
  }
};

/// Takes depth x height x width x channels, or height x width x channels.
template <class T>
Voxels<T> voxels_of(const Tensor<T>& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.rank() == 3) return {pixels_of(tensor)};
  return {{tensor.data(), shape[1], shape[2], shape[3]}, shape[0]};
}

/// ITU-R BT.601's weights.
template <class T>
RealFor<T> luma_of(const T* rgb) {
  using Real = RealFor<T>;
  return Real(0.299) * static_cast<Real>(rgb[0]) + Real(0.587) * static_cast<Real>(rgb[1]) +
         Real(0.114) * static_cast<Real>(rgb[2]);
}

/// Converts among grey, grey with alpha, RGB and RGBA. Alpha is dropped, not blended, and a new one is opaque.
template <class T>
Tensor<T> with_channels(Tensor<T> image, Index wanted, Recycler* recycler) {
  const Shape& shape = image.shape();
  if (shape.rank() != 3 || (shape[2] != wanted && (shape[2] < 1 || shape[2] > 4))) {
    fail<ShapeError>("cannot convert the colours of a ", shape,
                     " tensor: an image is height x width x 1 to 4 channels");
  }
  const Index held = shape[2];
  if (held == wanted) return image;
  Tensor<T> result = take_from<T>(recycler, {shape[0], shape[1], wanted});
  const T* from = image.data();
  for (T* to = result.begin(); to != result.end(); to += wanted, from += held) {
    if (wanted < 3) {
      to[0] = held < 3 ? from[0] : saturated<T>(luma_of(from));
    } else {
      for (Index c = 0; c < 3; ++c) to[c] = from[held < 3 ? 0 : c];
    }
    if (wanted % 2 == 0) to[wanted - 1] = held % 2 == 0 ? from[held - 1] : saturated<T>(full_scale<T>);
  }
  give_to(recycler, image);
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template void Pixels<std::uint8_t>::copy_to(std::uint8_t*, Index) const;
extern template void Pixels<float>::copy_to(float*, Index) const;
extern template Tensor<std::uint8_t> with_channels(Tensor<std::uint8_t>, Index, Recycler*);
extern template Tensor<float> with_channels(Tensor<float>, Index, Recycler*);
#endif

}  // namespace detail

}  // namespace millrace
