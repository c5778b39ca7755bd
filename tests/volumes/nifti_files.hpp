#pragma once

#include <bit>
#include <cstdint>
#include <millrace/volume.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace test {

/// A volume that holds 0, 1, 2 and so on.
template <class T>
mr::Tensor<T> counting_volume(const mr::Shape& shape) {
  mr::Tensor<T> volume(shape);
  std::iota(volume.begin(), volume.end(), T{0});
  return volume;
}

/// A NIfTI-1 file, written byte by byte at the offsets that the standard gives.
struct NiftiFile {
  /// `extents` are i, j, k and so on.
  template <class T>
  NiftiFile(const std::vector<std::int16_t>& extents, std::int16_t type, const std::vector<T>& values,
            bool big_endian = false)
      : is_big(big_endian) {
    put<std::int32_t>(0, {348}).put(40, std::vector{static_cast<std::int16_t>(extents.size())}).put(42, extents);
    put(70, std::vector<std::int16_t>{type, 8 * sizeof(T)}).put(76, std::vector<float>{1, 1, 1, 1});
    put(108, std::vector<float>{352}).put(352, values);
    bytes.replace(344, 3, "n+1");
  }

  template <class T>
  NiftiFile& put(std::size_t offset, const std::vector<T>& values) {
    for (const T value : values) {
      auto raw = std::bit_cast<std::array<char, sizeof(T)>>(value);
      if (is_big) std::reverse(raw.begin(), raw.end());
      bytes.replace(offset, sizeof(T), raw.data(), sizeof(T));
      offset += sizeof(T);
    }
    return *this;
  }

  NiftiFile& scaled(float slope, float intercept) { return put<float>(112, {slope, intercept}); }
  NiftiFile& spaced(float i, float j, float k) { return put<float>(80, {i, j, k}); }
  NiftiFile& with_sform(const std::vector<float>& rows) { return put<std::int16_t>(254, {4}).put(280, rows); }

  /// The quaternion's b, c and d, and the offset.
  NiftiFile& with_qform(const std::vector<float>& numbers) { return put<std::int16_t>(252, {1}).put(256, numbers); }

  bool is_big;
  std::string bytes = std::string(352, '\0');
};

/// Two slices of 3 x 4 values of int16, counting from 0.
inline NiftiFile small_nifti(bool big_endian = false) {
  const auto values = counting_volume<std::int16_t>({24});
  return {{4, 3, 2}, 4, std::vector(values.begin(), values.end()), big_endian};
}

}  // namespace test
