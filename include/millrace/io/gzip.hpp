#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/io/idx.hpp>
#include <vector>

namespace millrace {

/// Reads files that may be compressed with gzip. One that is not is given as it is.
struct GzipReader {
  std::size_t max_bytes = std::size_t{4} << 30U;  ///< a file that unpacks to more is refused

  /// All the bytes of a file, unpacked. A damaged file is a `FileError`.
  std::vector<std::byte> operator()(const std::filesystem::path& file) const {
    std::vector<std::byte> packed = detail::os::read_file(file);
    if (!detail::is_gzip(packed)) return packed;
    return unpack(packed, file);
  }

 private:
  std::vector<std::byte> unpack(std::span<std::byte> packed, const std::filesystem::path& file) const {
    constexpr std::size_t piece = std::size_t{1} << 20U;
    constexpr int gzip_framing = 16;
    z_stream stream{};
    if (inflateInit2(&stream, MAX_WBITS + gzip_framing) != Z_OK)
      detail::fail_file(file, "zlib cannot start: out of memory");
    const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, &inflateEnd);

    std::vector<std::byte> bytes;
    for (int status = Z_OK; status != Z_STREAM_END || !packed.empty();) {
      if (status == Z_STREAM_END) {  // a file may hold several members, and a tape's zeros after them
        if (std::all_of(packed.begin(), packed.end(), [](std::byte byte) { return byte == std::byte{}; })) break;
        inflateReset(&stream);
      }
      const std::size_t offered = std::min(packed.size(), piece);
      bytes.resize(bytes.size() + piece);
      stream.next_in = reinterpret_cast<Bytef*>(packed.data());
      stream.avail_in = static_cast<uInt>(offered);
      stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + bytes.size() - piece);
      stream.avail_out = static_cast<uInt>(piece);
      status = inflate(&stream, Z_NO_FLUSH);
      packed = packed.subspan(offered - stream.avail_in);
      bytes.resize(bytes.size() - stream.avail_out);

      if (status == Z_BUF_ERROR) detail::fail_file(file, "its gzip data is cut short");
      if (status != Z_OK && status != Z_STREAM_END) {
        detail::fail_file(file, "its gzip data is damaged: ", stream.msg != nullptr ? stream.msg : zError(status));
      }
      if (bytes.size() > max_bytes) {
        detail::fail_file(file, "it unpacks to more than ", detail::byte_size(max_bytes),
                          "; raise GzipReader's max_bytes");
      }
    }
    return bytes;
  }
};

/// A `GzipReader` with the default limit: `read_idx<float>("values.gz", read_gzip)`.
inline constexpr GzipReader read_gzip{};

}  // namespace millrace
