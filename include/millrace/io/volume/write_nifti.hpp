#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <millrace/core/os/files.hpp>
#include <millrace/io/volume/byte_stream.hpp>
#include <millrace/io/volume/nifti_header.hpp>
#include <millrace/io/volume/stored_volume.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// An `AtomicFile` that may compress with gzip as it goes.
class PackingFile {
 public:
  PackingFile(const std::filesystem::path& file, bool packs) : file_(file), packs_(packs) {
    constexpr int gzip_framing = 16;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + gzip_framing, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      fail_file(file, "zlib cannot start: out of memory");
  }

  PackingFile(const PackingFile&) = delete;
  PackingFile& operator=(const PackingFile&) = delete;
  ~PackingFile() { deflateEnd(&stream_); }

  void write(std::span<std::byte> bytes) { packs_ ? pack(bytes, Z_NO_FLUSH) : file_.write(bytes); }

  void commit() {
    if (packs_) pack({}, Z_FINISH);
    file_.commit();
  }

 private:
  void pack(std::span<std::byte> bytes, int flush) {
    std::array<std::byte, 1U << 14U> packed{};
    stream_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(packed.data());
      stream_.avail_out = static_cast<uInt>(packed.size());
      deflate(&stream_, flush);
      file_.write(std::span(packed).first(packed.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
  }

  os::AtomicFile file_;
  bool packs_;
  z_stream stream_{};
};

/// A header, and the four zeros that say that no extension follows.
template <class Header>
std::vector<std::byte> nifti_header_bytes(const StoredVolume& volume, const NiftiPlacement& place, const char* magic) {
  std::vector<std::byte> bytes(sizeof(Header) + 4);
  Header header{};
  header.sizeof_hdr = sizeof(Header);
  std::memcpy(header.magic, magic, sizeof(header.magic));
  const Shape& shape = volume.shape;
  const std::array<Index, 8> extents{shape[3] > 1 ? 4 : 3, shape[2], shape[1], shape[0], shape[3], 1, 1, 1};
  for (std::size_t i = 0; i < extents.size(); ++i)
    header.dim[i] = static_cast<std::remove_extent_t<decltype(header.dim)>>(extents[i]);
  header.datatype = static_cast<std::int16_t>(nifti_types[static_cast<std::size_t>(volume.type)]);
  header.bitpix = static_cast<std::int16_t>(8 * size_of(volume.type));
  header.vox_offset = sizeof(Header) + 4;
  header.scl_slope = 1;
  put_placement(place, header);
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

/// Writes NIfTI-2 if the geometry came from such a file, or if an extent is too long for NIfTI-1.
inline void write_nifti(const StoredVolume& volume, const VolumeGeometry& geometry, const std::filesystem::path& file,
                        bool packs) {
  const NiftiPlacement place = placement_of(geometry, volume.shape, file);
  const bool needs_two = place.version == 2 || *std::max_element(volume.shape.begin(), volume.shape.end()) > INT16_MAX;
  std::vector<std::byte> bytes = needs_two ? nifti_header_bytes<nifti_2_header>(volume, place, "n+2\0\r\n\x1A\n")
                                           : nifti_header_bytes<nifti_1_header>(volume, place, "n+1");
  PackingFile out(file, packs);
  out.write(bytes);
  const Index voxels = grid_of(volume.shape).elements();
  for (Index channel = 0; channel < volume.shape[3]; ++channel) {
    for (Index run = 0; run < divide_up(voxels, voxels_in_run); ++run) {
      volume.copy_channel(channel, block_of(voxels, run, voxels_in_run), bytes);
      out.write(bytes);
    }
  }
  out.commit();
}

}  // namespace millrace::detail
