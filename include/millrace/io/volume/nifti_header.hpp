#pragma once

// nifti_clib defines DT_UNKNOWN, which would break a later <dirent.h>.
#pragma push_macro("DT_UNKNOWN")
#include <nifti2_io.h>
#undef DT_UNKNOWN
#pragma pop_macro("DT_UNKNOWN")

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/io/image/stored_image.hpp>
#include <millrace/io/volume/geometry.hpp>
#include <string>
#include <string_view>
#include <type_traits>

// Between a NIfTI header and a `VolumeGeometry`. Of nifti_clib, only the headers' layouts and the pure functions are
// used. Its readers print, share global options, open files of other names, and put zeros in place of NaNs.
namespace millrace::detail {

/// NIfTI's code for each `PixelType`.
inline constexpr std::array<int, 10> nifti_types{
    NIFTI_TYPE_UINT8, NIFTI_TYPE_UINT16, NIFTI_TYPE_UINT32, NIFTI_TYPE_UINT64,  NIFTI_TYPE_INT8,
    NIFTI_TYPE_INT16, NIFTI_TYPE_INT32,  NIFTI_TYPE_INT64,  NIFTI_TYPE_FLOAT32, NIFTI_TYPE_FLOAT64};

/// The unit of length for each of NIfTI's codes.
inline constexpr std::array<std::string_view, 8> nifti_units{"", "m", "mm", "um", "", "", "", ""};

template <class Header>
NiftiPlacement placement_in(const Header& header) {
  NiftiPlacement place;
  place.version = std::is_same_v<Header, nifti_1_header> ? 1 : 2;
  const auto known = [](int code) { return code >= 0 && code <= 5 ? code : 0; };
  place.qform_code = known(header.qform_code);
  place.sform_code = known(header.sform_code);
  place.units = static_cast<unsigned char>(header.xyzt_units);
  for (std::size_t i = 0; i < place.pixdim.size(); ++i) place.pixdim[i] = header.pixdim[i];
  place.quaternion = {double{header.quatern_b}, double{header.quatern_c}, double{header.quatern_d}};
  place.offset = {double{header.qoffset_x}, double{header.qoffset_y}, double{header.qoffset_z}};
  for (std::size_t i = 0; i < 4; ++i) {
    place.sform[0][i] = header.srow_x[i];
    place.sform[1][i] = header.srow_y[i];
    place.sform[2][i] = header.srow_z[i];
  }
  place.sform[3][3] = 1;
  return place;
}

template <class Header>
void put_placement(const NiftiPlacement& place, Header& header) {
  const auto real = [](double value) { return static_cast<decltype(header.quatern_b)>(value); };
  header.qform_code = static_cast<decltype(header.qform_code)>(place.qform_code);
  header.sform_code = static_cast<decltype(header.sform_code)>(place.sform_code);
  header.xyzt_units = static_cast<decltype(header.xyzt_units)>(place.units);
  for (std::size_t i = 0; i < 8; ++i) header.pixdim[i] = real(i < place.pixdim.size() ? place.pixdim[i] : 1);
  header.quatern_b = real(place.quaternion[0]);
  header.quatern_c = real(place.quaternion[1]);
  header.quatern_d = real(place.quaternion[2]);
  header.qoffset_x = real(place.offset[0]);
  header.qoffset_y = real(place.offset[1]);
  header.qoffset_z = real(place.offset[2]);
  for (std::size_t i = 0; i < 4; ++i) {
    header.srow_x[i] = real(place.sform[0][i]);
    header.srow_y[i] = real(place.sform[1][i]);
    header.srow_z[i] = real(place.sform[2][i]);
  }
}

inline nifti_dmat44 nifti_matrix(const VoxelToWorld& affine) {
  nifti_dmat44 matrix{};
  for (std::size_t i = 0; i < 16; ++i) matrix.m[i / 4][i % 4] = affine[i / 4][i % 4];
  return matrix;
}

/// As in nibabel, a step of 0 counts as 1, and its sign is dropped.
inline std::array<double, 3> spacing_of(const NiftiPlacement& place) {
  const auto step = [&](std::size_t i) { return std::isnormal(place.pixdim[i]) ? std::abs(place.pixdim[i]) : 1; };
  return {step(3), step(2), step(1)};
}

/// The affine that nibabel picks: the sform, or else the qform, or else a centred grid whose i points left.
inline VoxelToWorld affine_of(const NiftiPlacement& place, const Shape& shape) {
  if (place.sform_code != 0) return place.sform;
  const auto [dk, dj, di] = spacing_of(place);
  VoxelToWorld affine = scaling_affine({dk, dj, -di});
  if (place.qform_code == 0) {
    for (std::size_t i = 0; i < 3; ++i) affine[i][3] = -affine[i][i] * static_cast<double>(shape[2 - i] - 1) / 2;
    return affine;
  }
  // A quaternion that is within rounding of a half turn is taken for one.
  const auto [b, c, d] = place.quaternion;
  const double squares = b * b + c * c + d * d;
  const double norm = 1 - squares < 3.0 * std::numeric_limits<float>::epsilon() ? std::sqrt(squares) : 1;
  const auto [x, y, z] = place.offset;
  const nifti_dmat44 matrix =
      nifti_quatern_to_dmat44(b / norm, c / norm, d / norm, x, y, z, di, dj, dk, place.pixdim[0] == -1 ? -1 : 1);
  for (std::size_t i = 0; i < 12; ++i) affine[i / 4][i % 4] = matrix.m[i / 4][i % 4];
  return affine;
}

/// Such as "LAS". It is empty for a singular affine.
inline std::string orientation_of(const VoxelToWorld& affine) {
  std::array<int, 3> codes{};
  nifti_dmat44_to_orientation(nifti_matrix(affine), codes.data(), &codes[1], &codes[2]);
  std::string letters;
  for (const int code : codes) {
    if (code < NIFTI_L2R || code > NIFTI_S2I) return {};
    letters += std::string_view("RLAPSI")[to_size(code - NIFTI_L2R)];
  }
  return letters;
}

inline VolumeGeometry geometry_of(const NiftiPlacement& place, const Shape& shape) {
  const VoxelToWorld affine = affine_of(place, shape);
  return {.shape = shape,
          .spacing = spacing_of(place),
          .unit = std::string(nifti_units[to_size(place.units % 8)]),
          .affine = affine,
          .orientation = place.sform_code != 0 || place.qform_code != 0 ? orientation_of(affine) : "",
          .nifti = place};
}

/// The fields of the file that a geometry came from. A geometry that is new or was changed gets an sform and a qform.
inline NiftiPlacement placement_of(const VolumeGeometry& geometry, const Shape& shape,
                                   const std::filesystem::path& file) {
  if (geometry.nifti) {
    const VolumeGeometry stored = geometry_of(*geometry.nifti, shape);
    if (stored.affine == geometry.affine && stored.spacing == geometry.spacing && stored.unit == geometry.unit)
      return *geometry.nifti;
  }
  NiftiPlacement place{.qform_code = NIFTI_XFORM_ALIGNED_ANAT, .sform_code = NIFTI_XFORM_ALIGNED_ANAT};
  place.sform = geometry.affine == VolumeGeometry().affine ? scaling_affine(geometry.spacing) : geometry.affine;
  if (!is_same_spacing(geometry.spacing, spacing_of(place.sform))) {
    fail_file(file, "the geometry's spacing is ", spacing_text(geometry.spacing), ", but its affine has steps of ",
              spacing_text(spacing_of(place.sform)), "; change both, or neither");
  }
  const auto code_of = [](std::string_view unit) {
    return static_cast<int>(std::find(nifti_units.begin(), nifti_units.end(), unit) - nifti_units.begin()) % 8;
  };
  place.units = code_of(geometry.unit);
  if (place.units == 0 && metres_in(geometry.unit) > 0) {  // NIfTI has no code for this unit
    place.units = code_of("mm");
    for (std::size_t i = 0; i < 12; ++i) place.sform[i / 4][i % 4] *= unit_factor(geometry.unit, "mm");
  }
  auto& [b, c, d] = place.quaternion;
  auto& [x, y, z] = place.offset;
  auto& [handedness, di, dj, dk, dt] = place.pixdim;
  nifti_dmat44_to_quatern(nifti_matrix(place.sform), &b, &c, &d, &x, &y, &z, &di, &dj, &dk, &handedness);
  return place;
}

}  // namespace millrace::detail
