#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// Where a variable's bytes lie in a MAT file of version 4 to 7.
struct MatExtent {
  std::size_t offset = 0;
  std::size_t size = 0;
  bool compressed = false;
};

/// The bytes of one variable, in order, and unpacked if they are compressed.
class MatStream {
 public:
  MatStream(const os::InputFile& file, const MatExtent& extent, const std::filesystem::path& label)
      : file_(file), rest_(extent), label_(label) {
    if (rest_.compressed && inflateInit(&zlib_) != Z_OK) fail_file(label, "zlib cannot start: out of memory");
  }
  MatStream(const MatStream&) = delete;
  MatStream& operator=(const MatStream&) = delete;
  ~MatStream() {
    if (rest_.compressed) inflateEnd(&zlib_);
  }

  std::size_t position() const { return position_; }

  void read(std::span<std::byte> to) {
    if ((rest_.compressed ? unpack(to) : take(to)) != to.size()) refuse_end();
    position_ += to.size();
  }

  void skip(std::size_t bytes) {
    if (rest_.compressed) {
      if (discard(bytes) != bytes) refuse_end();
    } else {
      if (bytes > rest_.size) refuse_end();
      rest_ = {rest_.offset + bytes, rest_.size - bytes};
    }
    position_ += bytes;
  }

  /// Unpacks the rest, so that zlib compares the checksum. Some writers leave that out, which is no error if the
  /// data stops at `size`.
  void finish(std::size_t size) {
    if (!rest_.compressed) return;
    position_ += discard(std::size_t{1} << 32U);
    if (!checked_ && position_ != size) fail_file(label_, "its compressed data is damaged: it has the wrong length");
  }

 private:
  [[noreturn]] void refuse_end() const { fail_file(label_, "it is damaged: its data ends before its header says"); }

  std::size_t take(std::span<std::byte> to) {
    const std::size_t count = std::min(to.size(), rest_.size);
    file_.seek(rest_.offset);
    file_.read_exactly(to.first(count));
    rest_.offset += count;
    rest_.size -= count;
    return count;
  }

  std::size_t unpack(std::span<std::byte> to) {
    zlib_.next_out = reinterpret_cast<Bytef*>(to.data());
    zlib_.avail_out = static_cast<uInt>(to.size());
    for (int status = Z_OK; status == Z_OK && zlib_.avail_out > 0;) {
      if (zlib_.avail_in == 0) {
        zlib_.avail_in = static_cast<uInt>(take(packed_));
        zlib_.next_in = reinterpret_cast<Bytef*>(packed_.data());
      }
      status = inflate(&zlib_, Z_NO_FLUSH);
      checked_ = status == Z_STREAM_END;
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        fail_file(label_, "its compressed data is damaged: ", zlib_.msg != nullptr ? zlib_.msg : zError(status));
    }
    return to.size() - zlib_.avail_out;
  }

  std::size_t discard(std::size_t bytes) {
    constexpr std::size_t piece = std::size_t{1} << 16U;
    scratch_.resize(std::max(scratch_.size(), std::min(bytes, piece)));
    std::size_t done = 0;
    for (std::size_t count = 1; done < bytes && count > 0; done += count)
      count = unpack(std::span(scratch_).first(std::min(bytes - done, piece)));
    return done;
  }

  const os::InputFile& file_;
  MatExtent rest_;
  const std::filesystem::path& label_;
  std::size_t position_ = 0;
  bool checked_ = false;
  z_stream zlib_{};
  std::array<std::byte, 16384> packed_{};
  std::vector<std::byte> scratch_;
};

}  // namespace millrace::detail
