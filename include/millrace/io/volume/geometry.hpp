#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <millrace/core/shape.hpp>
#include <millrace/core/warning.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

/// Takes a voxel's (i, j, k, 1), which is its (column, row, slice, 1), to world coordinates, as in NIfTI and nibabel.
using VoxelToWorld = std::array<std::array<double, 4>, 4>;

namespace detail {

/// The affine of a grid whose axes are the world's.
constexpr VoxelToWorld scaling_affine(const std::array<double, 3>& spacing) {
  return {{{spacing[2], 0, 0, 0}, {0, spacing[1], 0, 0}, {0, 0, spacing[0], 0}, {0, 0, 0, 1}}};
}

/// The fields of a NIfTI header that place its voxels, so that another file can be given the same ones.
struct NiftiPlacement {
  int version = 1;
  int qform_code = 0;
  int sform_code = 0;
  int units = 0;
  std::array<double, 5> pixdim{1, 1, 1, 1, 1};  // the qform's handedness, and the steps along i, j, k and t
  std::array<double, 3> quaternion{};
  std::array<double, 3> offset{};
  VoxelToWorld sform{};
};

}  // namespace detail

/// The size of a volume, and where its voxels lie.
struct VolumeGeometry {
  Shape shape{};                           ///< depth x height x width x channels
  std::array<double, 3> spacing{1, 1, 1};  ///< along the depth, the height and the width, in `unit`
  std::string unit{};                      ///< such as "mm" or "um". It is empty if the file names none.
  VoxelToWorld affine = detail::scaling_affine({1, 1, 1});  ///< From a voxel's indices to world coordinates.
  /// Where i, j and k point, such as "RAS" for right, anterior and superior. It is empty if the file does not say.
  std::string orientation{};
  bool has_spacing = true;                        ///< false if the file gives none, so that `spacing` is 1
  std::optional<detail::NiftiPlacement> nifti{};  ///< Internal.
};

namespace detail {

inline Shape grid_of(const Shape& volume) { return {volume[0], volume[1], volume[2]}; }

/// The length of a unit in metres, or 0 if it is unknown.
inline double metres_in(std::string_view unit) {
  constexpr std::array<std::string_view, 6> names{"m", "cm", "mm", "um", "nm", "inch"};
  constexpr std::array<double, 7> metres{1, 1e-2, 1e-3, 1e-6, 1e-9, 0.0254, 0};
  return metres[to_size(std::find(names.begin(), names.end(), unit) - names.begin())];
}

/// The factor that converts a length between two units. It is 1 if either is unknown.
inline double unit_factor(std::string_view from, std::string_view to) {
  return metres_in(from) > 0 && metres_in(to) > 0 ? metres_in(from) / metres_in(to) : 1;
}

/// The size of a voxel according to an affine, along the depth, the height and the width.
inline std::array<double, 3> spacing_of(const VoxelToWorld& affine) {
  const auto length = [&](std::size_t axis) { return std::hypot(affine[0][axis], affine[1][axis], affine[2][axis]); };
  return {length(2), length(1), length(0)};
}

/// Headers hold single precision, and programs round them further. So spacings may differ by 0.1%.
inline bool is_same_spacing(const std::array<double, 3>& a, const std::array<double, 3>& b, double unit_of_b = 1) {
  return std::equal(a.begin(), a.end(), b.begin(),
                    [&](double x, double y) { return std::abs(x - y * unit_of_b) <= 1e-3 * x; });
}

inline std::string spacing_text(const std::array<double, 3>& spacing, const std::string& unit = {}) {
  return text(significant(spacing[0], 6), " x ", significant(spacing[1], 6), " x ", significant(spacing[2], 6),
              unit.empty() ? "" : " ", unit);
}

/// The largest angle between an axis of one grid and the same axis of another, in degrees.
inline double degrees_between(const VoxelToWorld& a, const VoxelToWorld& b) {
  double cosine = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double product = a[0][axis] * b[0][axis] + a[1][axis] * b[1][axis] + a[2][axis] * b[2][axis];
    cosine = std::min(cosine, product / (spacing_of(a)[2 - axis] * spacing_of(b)[2 - axis]));
  }
  return std::acos(std::max(cosine, -1.0)) * 57.29577951308232;
}

/// Checks that two files' voxels correspond, as far as both files say where they lie.
inline void check_same_grid(const VolumeGeometry& a, const std::filesystem::path& a_file, const VolumeGeometry& b,
                            const std::filesystem::path& b_file) {
  const auto refuse = [&](const char* what, const std::string& of_a, const std::string& of_b) {
    fail<DataError>(a_file, ": its ", what, " is ", of_a, ", but that of ", b_file, " is ", of_b,
                    "; resample one onto the other's grid, or copy the header if only that is wrong");
  };
  if (grid_of(a.shape) != grid_of(b.shape)) refuse("size", to_string(grid_of(a.shape)), to_string(grid_of(b.shape)));
  const double factor = unit_factor(b.unit, a.unit);
  if (a.has_spacing && b.has_spacing && !is_same_spacing(a.spacing, b.spacing, factor))
    refuse("spacing", spacing_text(a.spacing, a.unit), spacing_text(b.spacing, b.unit));

  if (a.orientation.empty() || b.orientation.empty()) {
    if (!a.nifti || !b.nifti || a.orientation == b.orientation) return;
    return warn_file("volume-orientation", a.orientation.empty() ? a_file : b_file, "it has no orientation, and is ",
                     "taken to have that of ", a.orientation.empty() ? b_file : a_file, "; give it an sform");
  }
  if (const double angle = degrees_between(a.affine, b.affine); angle > 0.1) {
    refuse(
        "orientation", a.orientation,
        a.orientation == b.orientation ? text("turned from it by ", significant(angle, 3), " degrees") : b.orientation);
  }
  const auto shift = [&](std::size_t row) { return a.affine[row][3] - factor * b.affine[row][3]; };
  const double distance = std::hypot(shift(0), shift(1), shift(2));
  if (distance <= *std::min_element(a.spacing.begin(), a.spacing.end()) / 2) return;
  warn_file("volume-origin", a_file, "its origin is ", significant(distance, 4), a.unit.empty() ? "" : " ", a.unit,
            " from that of ", b_file, ", and their voxels are paired regardless; give both the same affine");
}

}  // namespace detail
}  // namespace millrace
