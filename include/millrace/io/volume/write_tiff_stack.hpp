#pragma once

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/core/os/files.hpp>
#include <millrace/io/volume/geometry.hpp>
#include <millrace/io/volume/stored_volume.hpp>
#include <new>
#include <sstream>
#include <string>
#include <vector>

namespace millrace::detail {

/// Opens a TIFF for writing to memory, because libtiff goes back to link its pages, which an `AtomicFile` cannot do.
inline std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_writer(std::stringbuf& contents, bool is_big) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             &TIFFOpenOptionsFree);
  const auto ignore = [](TIFF*, void*, const char*, const char*, std::va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), ignore, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
  static constexpr auto buffer = [](thandle_t handle) { return static_cast<std::stringbuf*>(handle); };
  const auto read = [](thandle_t handle, void* to, tmsize_t count) -> tmsize_t {
    const auto at = buffer(handle)->pubseekoff(0, std::ios::cur, std::ios::out);
    const std::size_t got = buffer(handle)->view().copy(static_cast<char*>(to), to_size(count), to_size(at));
    buffer(handle)->pubseekoff(to_index(got), std::ios::cur, std::ios::out);
    return to_index(got);
  };
  const auto write = [](thandle_t handle, void* from, tmsize_t count) -> tmsize_t {
    try {
      return buffer(handle)->sputn(static_cast<const char*>(from), count);
    } catch (const std::bad_alloc&) {
      return -1;
    }
  };
  // libtiff seeks one byte past the end to start a page at an even offset.
  const auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    std::stringbuf& out = *buffer(handle);
    if (whence != SEEK_SET)
      offset += to_size(out.pubseekoff(0, whence == SEEK_END ? std::ios::end : std::ios::cur, std::ios::out));
    for (auto size = to_size(out.pubseekoff(0, std::ios::end, std::ios::out)); size < offset; ++size) out.sputc('\0');
    return to_size(out.pubseekpos(static_cast<std::streamoff>(offset), std::ios::out));
  };
  return {TIFFClientOpenExt(
              "the file", is_big ? "w8" : "w", &contents, read, write, seek, [](thandle_t) { return 0; },
              [](thandle_t handle) { return toff_t{buffer(handle)->view().size()}; }, nullptr, nullptr, options.get()),
          &TIFFClose};
}

inline std::string imagej_description(const Shape& shape, const VolumeGeometry& geometry) {
  std::string words = text("ImageJ=1.11a\nimages=", shape[0] * shape[3], "\nchannels=", shape[3], "\nslices=", shape[0],
                           "\nhyperstack=true\nmode=grayscale\nspacing=", geometry.spacing[0], '\n');
  if (!geometry.unit.empty()) words += text("unit=", printable(geometry.unit), '\n');
  return words;
}

/// Writes an ImageJ hyperstack, with a deflated page for each channel of each slice.
inline void write_tiff_stack(const StoredVolume& volume, const VolumeGeometry& geometry,
                             const std::filesystem::path& file) {
  os::AtomicFile out(file);
  std::stringbuf contents;
  auto writer = tiff_writer(contents, volume.bytes.size() > std::size_t{3} << 30U);
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail_file(file, "libtiff cannot encode it; name it .nii.gz or .npy");
  };
  check(writer != nullptr);
  const auto set = [&](std::uint32_t tag, auto value) { check(TIFFSetField(writer.get(), tag, value) != 0); };
  const Shape& shape = volume.shape;
  const Index pixels = shape[1] * shape[2];
  const int integer_format = volume.type >= PixelType::int8 ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
  std::vector<std::byte> values;
  set(TIFFTAG_IMAGEDESCRIPTION, imagej_description(shape, geometry).c_str());
  for (Index page = 0; page < shape[0] * shape[3]; ++page) {
    set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(shape[1]));
    set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(shape[2]));
    set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(shape[1]));
    set(TIFFTAG_SAMPLESPERPIXEL, 1);
    set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(volume.type)));
    set(TIFFTAG_SAMPLEFORMAT, is_real(volume.type) ? SAMPLEFORMAT_IEEEFP : integer_format);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    set(TIFFTAG_YRESOLUTION, 1 / geometry.spacing[1]);
    set(TIFFTAG_XRESOLUTION, 1 / geometry.spacing[2]);
    const Index slice = page / shape[3];
    volume.copy_channel(page % shape[3], {slice * pixels, (slice + 1) * pixels}, values);
    check(TIFFWriteEncodedStrip(writer.get(), 0, values.data(), std::ssize(values)) >= 0);
    check(TIFFWriteDirectory(writer.get()) != 0);
  }
  writer.reset();
  out.write(std::as_bytes(std::span(contents.view())));
  out.commit();
}

}  // namespace millrace::detail
