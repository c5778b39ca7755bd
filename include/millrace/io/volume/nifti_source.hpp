#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <millrace/io/volume/byte_stream.hpp>
#include <millrace/io/volume/nifti_header.hpp>
#include <millrace/io/volume/voxel_source.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail {

/// For "x.hdr" and "img", it gives "x.img" or else "x.img.gz". It is empty if `file` does not end in `own`.
inline std::filesystem::path other_half(const std::filesystem::path& file, std::string_view own, std::string other) {
  std::string name = utf8(file);
  const bool is_packed = lower_case(name).ends_with(".gz");
  if (is_packed) name.resize(name.size() - 3);
  if (!lower_case(name).ends_with(text('.', own))) return {};
  if (!name.ends_with(own)) {
    for (char& letter : other) letter = static_cast<char>(letter - 'a' + 'A');
  }
  name.replace(name.size() - own.size(), own.size(), other);
  const std::filesystem::path alike = path_of(is_packed ? name + ".gz" : name);
  const std::filesystem::path unlike = path_of(is_packed ? name : name + ".gz");
  std::error_code error;
  return !exists(alike, error) && exists(unlike, error) ? unlike : alike;
}

/// The byte order in which a file starts with the size of a NIfTI header, if there is one.
inline std::optional<std::endian> nifti_byte_order(std::string_view start) {
  if (start.size() < 4) return std::nullopt;
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    const auto size = read_number<std::uint32_t>(reinterpret_cast<const std::byte*>(start.data()), order);
    if (size == sizeof(nifti_1_header) || size == sizeof(nifti_2_header)) return order;
  }
  return std::nullopt;
}

/// A NIfTI-1 or NIfTI-2 file, or a pair of files.
class NiftiSource : public VoxelSource {
 public:
  NiftiSource(ByteStream stream, std::endian order) : stream_(std::move(stream)), order_(order) {
    const std::string start = stream_.start(sizeof(nifti_2_header));
    if (read_number<std::uint32_t>(reinterpret_cast<const std::byte*>(start.data()), order) == sizeof(nifti_1_header)) {
      read_header(start, &nifti_swap_as_nifti1);
    } else {
      read_header(start, &nifti_swap_as_nifti2);
    }
  }

  void check_length() override {
    if (is_pair_) {
      const std::filesystem::path voxels = other_half(stream_.file(), "hdr", "img");
      if (voxels.empty()) fail_file(stream_.file(), "it is the header of a pair of files; name them .hdr and .img");
      stream_ = ByteStream(voxels);
    }
    stream_.expect(offset_, stored_size(geometry.shape, to_size(size_of(run_.type))));
  }

  /// The file holds one whole volume after another, and they become the channels.
  void read(TakeRun take) override {
    const Index voxels = grid_of(geometry.shape).elements();
    run_.voxel_step = geometry.shape[3];
    for (Index channel = 0; channel < geometry.shape[3]; channel += run_.channels) {
      for (Index done = 0; done < voxels; done += run_.count) {
        run_.count = std::min(voxels_in_run, voxels - done);
        run_.first = done * run_.voxel_step + channel;
        run_.values = stream_.numbers(run_.count * run_.channels, size_of(run_.type), order_);
        take(run_);
      }
    }
    stream_.finish();
  }

 private:
  [[noreturn]] void damaged(const char* field, const Piece& value) const {
    fail_file(stream_.file(), "its NIfTI header is damaged: ", field, " is ", value);
  }

  template <class Header>
  void read_header(const std::string& start, void (*swap_bytes)(Header*)) {
    Header header{};
    if (start.size() < sizeof(header)) fail_file(stream_.file(), "it is cut short, inside its header");
    std::memcpy(&header, start.data(), sizeof(header));
    if (order_ != std::endian::native) swap_bytes(&header);
    if (NIFTI_VERSION(header) == 0) {
      fail_file(stream_.file(), "it lacks NIfTI's signature, as an Analyze 7.5 file does, whose left and right are ",
                "unknown; convert it to NIfTI");
    }
    is_pair_ = !NIFTI_ONEFILE(header);
    const auto offset = static_cast<double>(header.vox_offset);
    if (!std::isfinite(offset) || offset < 0 || offset > 1e15) damaged("vox_offset", offset);
    offset_ = std::max<std::uint64_t>(static_cast<std::uint64_t>(offset), is_pair_ ? 0 : sizeof(header) + 4);
    read_type(header.datatype, header.scl_slope, header.scl_inter);

    const Index rank = header.dim[0];
    if (rank < 1 || rank > 7) damaged("the number of axes", rank);
    Shape shape{1, 1, 1, run_.channels};
    for (Index axis = 1; axis <= rank; ++axis) {
      const Index extent = header.dim[axis];
      Index& product = shape[axis <= 3 ? 3 - axis : 3];
      if (extent < 1 || __builtin_mul_overflow(product, extent, &product)) damaged("an extent", extent);
    }
    NiftiPlacement place = placement_in(header);
    for (Index axis = rank + 1; axis <= 3 && place.sform_code == 0 && place.qform_code == 0; ++axis)
      place.pixdim[to_size(axis)] = 1;
    geometry = geometry_of(place, shape);
    check_geometry(place, rank);
  }

  void read_type(int code, double slope, double intercept) {
    if (code == NIFTI_TYPE_RGB24 || code == NIFTI_TYPE_RGBA32) {  // colours are never scaled
      run_.channels = code == NIFTI_TYPE_RGB24 ? 3 : 4;
      return;
    }
    const auto* known = std::find(nifti_types.data(), nifti_types.data() + nifti_types.size(), code);
    if (known == nifti_types.data() + nifti_types.size()) {
      fail_file(stream_.file(), "its voxels are of type ", nifti_datatype_string(code), " (", code,
                "), which cannot be read; save integers or reals of up to 64 bits, such as a magnitude");
    }
    run_.type = static_cast<PixelType>(known - nifti_types.data());
    if (slope == 0 || !std::isfinite(slope)) return;
    if (!std::isfinite(intercept)) damaged("scl_inter", intercept);
    run_.slope = slope;
    run_.intercept = intercept;
  }

  void check_geometry(const NiftiPlacement& place, Index rank) const {
    for (std::size_t i = 0; i < 12; ++i) {
      if (!std::isfinite(geometry.affine[i / 4][i % 4]))
        damaged("a number of its affine", geometry.affine[i / 4][i % 4]);
    }
    std::array<double, 3> steps = spacing_of(geometry.affine);
    for (std::size_t axis = 1; axis <= 3; ++axis) {
      if (to_index(axis) > rank) {
        steps[3 - axis] = geometry.spacing[3 - axis];
      } else if (!std::isnormal(place.pixdim[axis])) {
        return warn_file("volume-spacing", stream_.file(), "its pixdim[", axis, "] is ", place.pixdim[axis],
                         ", and a spacing of 1 is taken; correct the header");
      }
    }
    if (is_same_spacing(geometry.spacing, steps)) return;
    warn_file("volume-spacing", stream_.file(), "its pixdim gives a spacing of ", spacing_text(geometry.spacing),
              ", which is taken, but its sform has steps of ", spacing_text(steps), "; correct the header");
  }

  ByteStream stream_;
  std::endian order_;
  bool is_pair_ = false;
  std::uint64_t offset_ = 0;
  VoxelRun run_;
};

}  // namespace millrace::detail
