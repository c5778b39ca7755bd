#pragma once

#include <cmath>
#include <filesystem>
#include <millrace/io/npy.hpp>
#include <millrace/io/volume/read_volume.hpp>
#include <millrace/io/volume/write_nifti.hpp>
#include <millrace/io/volume/write_tiff_stack.hpp>
#include <span>
#include <string>

namespace millrace {

/// Writes a volume, or a mask of depth x height x width, as the extension says: .nii, .nii.gz, .tif or .npy. Given the
/// geometry of a NIfTI file, a NIfTI file gets the same sform, qform, codes, spacing and units.
template <Element T>
void write_volume(const Tensor<T>& voxels, const std::filesystem::path& file, const VolumeGeometry& geometry = {}) {
  static_assert(sizeof(T) <= 8, "millrace: write_volume takes integers and reals of up to 64 bits");
  Shape shape = voxels.shape();
  if (shape.rank() == 3) shape.push_back(1);
  if (shape.rank() != 4 || voxels.empty())
    detail::fail<ShapeError>(file, ": a volume is depth x height x width x channels, but this is ", voxels.shape());
  if (geometry.shape.rank() >= 3 && detail::grid_of(geometry.shape) != detail::grid_of(shape)) {
    detail::fail<ShapeError>(file, ": the voxels are ", detail::grid_of(shape), ", but the geometry is that of ",
                             detail::grid_of(geometry.shape), "; resize them to that first");
  }
  for (const double step : geometry.spacing)
    detail::check_option(std::isnormal(step) && step > 0, "a spacing", step, "finite and above 0");

  const detail::StoredVolume stored{shape, detail::pixel_type_of<T>, std::as_bytes(std::span(voxels))};
  const std::string name = detail::lower_case(detail::utf8(file));
  if (name.ends_with(".nii") || name.ends_with(".nii.gz"))
    return detail::write_nifti(stored, geometry, file, name.ends_with(".gz"));
  if (name.ends_with(".tif") || name.ends_with(".tiff")) return detail::write_tiff_stack(stored, geometry, file);
  if (name.ends_with(".npy")) return write_npy(voxels, file);
  detail::fail_file(file, "cannot write that format; name it .nii.gz, .nii, .tif or .npy");
}

/// Writes a volume with its own geometry.
template <Element T>
void write_volume(const Volume<T>& volume, const std::filesystem::path& file) {
  write_volume(volume.voxels, file, volume);
}

}  // namespace millrace
