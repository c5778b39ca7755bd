#pragma once

#include <cmath>
#include <filesystem>
#include <memory>
#include <millrace/io/volume/nifti_source.hpp>
#include <millrace/io/volume/npy_source.hpp>
#include <millrace/io/volume/tiff_source.hpp>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace millrace {

/// Voxels with their `spacing`, `affine`, `orientation` and the rest of their geometry.
template <class T>
struct Volume : VolumeGeometry {
  Tensor<T> voxels;  ///< depth x height x width x channels, which in NIfTI are k, j, i and t
};

namespace detail {

inline std::string instead_of_volume(std::string_view start) {
  if (start.empty()) return "empty";
  if (start.starts_with("version https://git-lfs")) return "a Git LFS pointer, not the volume; run git lfs pull";
  const auto convert = [](const char* kind) { return text(kind, ", which is not supported; convert it to NIfTI"); };
  if (start.size() > 132 && start.substr(128, 4) == "DICM") return convert("a DICOM file") + " with dcm2niix";
  if (start.starts_with("NRRD")) return convert("an NRRD file");
  if (start.starts_with("ObjectType")) return convert("a MetaImage file");
  if (start.starts_with("\x89HDF") || start.starts_with("MATLAB") || start.starts_with("PK"))
    return "an HDF5, MAT or zip file; read its arrays with <millrace/arrays.hpp>";
  if (start.starts_with("\x89PNG") || start.starts_with("\xFF\xD8\xFF")) return "a picture; read it with read_image";
  return "not a NIfTI, TIFF or .npy file";
}

/// Picks a reader by the leading bytes. Only an .img file is known by its name, because it holds nothing but voxels.
inline std::unique_ptr<VoxelSource> open_volume(const std::filesystem::path& file, const VolumeOptions& options) {
  ByteStream stream(file);
  std::error_code error;
  const std::filesystem::path header = other_half(file, "img", "hdr");
  if (exists(header, error)) stream = ByteStream(header);

  const std::string start = stream.start(256);
  if (const auto order = nifti_byte_order(start)) return std::make_unique<NiftiSource>(std::move(stream), *order);
  if (start.starts_with(npy_signature)) return std::make_unique<NpySource>(std::move(stream));
  if (is_tiff(start) && stream.is_packed()) fail_file(file, "it is a TIFF compressed with gzip; unpack it with gunzip");
  if (is_tiff(start)) return std::make_unique<TiffSource>(file, options);
  if (!header.empty() && stream.file() == file) fail_file(file, "its header, ", header, ", is missing");
  fail_file(stream.file(), "it is ", instead_of_volume(start));
}

/// A tensor with unspecified values, for a size that a file claims.
template <class T>
Tensor<T> allocate_voxels(const Shape& shape, const std::filesystem::path& file) try {
  return {shape, HostMemory()};
} catch (const std::bad_alloc&) {
  fail_file(file, "there is not enough memory for its ", shape, " values of ", type_name<T>);
}

template <class T>
void check_claimed_size(VoxelSource& source, const VolumeOptions& options, const std::filesystem::path& file) {
  check_size_limit(source.geometry.shape, sizeof(T), options.max_bytes, file);
  source.check_length();
}

/// Reads a file into the channels of `voxels` from `first_channel` on.
template <class T>
void read_voxels(VoxelSource& source, Tensor<T>& voxels, Index first_channel, const std::filesystem::path& file) {
  const Index own = source.geometry.shape[3];
  const Index all = voxels.shape()[3];
  T* to = voxels.data() + first_channel;
  bool is_rounded = false;
  const auto put = [&]<class Value>(Index position, Value value) {
    if (!can_hold<T>(value)) {
      fail_file(file, "it holds the value ", +value, ", which does not fit in ", type_name<T>, "; read it as ",
                std::is_integral_v<T> && std::is_floating_point_v<Value> ? "float" : "a wider type");
    }
    const auto converted = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse): a number, not a letter
    if constexpr (std::is_floating_point_v<T> && std::is_integral_v<Value> && sizeof(Value) >= sizeof(T))
      is_rounded = is_rounded || static_cast<long double>(converted) != static_cast<long double>(value);
    to[own == all ? position : position / own * all + position % own] = converted;
  };
  const auto take = [&](const VoxelRun& run) { run.for_each(put); };
  source.read(take);
  if (is_rounded)
    warn_file("volume-rounded", file, type_name<T>, " rounds some of its integers; read it as a wider type");
}

}  // namespace detail

/// Reads several files on one grid, such as the sequences of an MRI scan, as the channels of one volume.
template <Element T = float>
Volume<T> read_volume_channels(const std::vector<std::filesystem::path>& files, const VolumeOptions& options = {}) {
  detail::check_option(!files.empty(), "the number of files", 0, "at least 1");
  std::vector<std::unique_ptr<detail::VoxelSource>> sources;
  Index channels = 0;
  for (const std::filesystem::path& file : files) {
    detail::VoxelSource& source = *sources.emplace_back(detail::open_volume(file, options));
    detail::check_claimed_size<T>(source, options, file);
    detail::check_same_grid(sources[0]->geometry, files[0], source.geometry, file);
    channels += source.geometry.shape[3];
  }
  Volume<T> volume{sources[0]->geometry, {}};
  volume.shape[3] = channels;
  detail::check_size_limit(volume.shape, sizeof(T), options.max_bytes, files[0]);
  volume.voxels = detail::allocate_voxels<T>(volume.shape, files[0]);
  Index first = 0;
  for (std::size_t i = 0; i < files.size(); first += sources[i++]->geometry.shape[3])
    detail::read_voxels(*sources[i], volume.voxels, first, files[i]);
  return volume;
}

/// Reads a NIfTI file, a TIFF stack or an .npy file. NIfTI's slope and intercept are applied, and a value that `T`
/// cannot hold is an error. The axes stay as they are stored.
template <Element T = float>
Volume<T> read_volume(const std::filesystem::path& file, const VolumeOptions& options = {}) {
  return read_volume_channels<T>(std::vector(1, file), options);
}

/// The geometry that `read_volume` would give, from the header alone.
inline VolumeGeometry read_volume_geometry(const std::filesystem::path& file, const VolumeOptions& options = {}) {
  return detail::open_volume(file, options)->geometry;
}

}  // namespace millrace
