#pragma once

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A file that is read from front to back, and unpacked on the way if it is compressed with gzip.
class ByteStream {
 public:
  explicit ByteStream(std::filesystem::path file) : file_(std::move(file)), size_(os::InputFile(file_).size()) {
    if (!is_regular_file(file_)) fail_file(file_, "it is not an ordinary file");
#if defined(_WIN32)
    stream_.reset(gzopen_w(file_.c_str(), "rb"));
#else
    stream_.reset(gzopen(file_.c_str(), "rbe"));
#endif
    if (stream_ == nullptr) fail_file(file_, "cannot open it: ", os::last_error());
  }

  const std::filesystem::path& file() const { return file_; }
  bool is_packed() const { return gzdirect(stream_.get()) == 0; }

  /// The first `count` bytes, or all of a shorter file.
  std::string start(std::size_t count) {
    seek(0);
    std::string bytes(count, '\0');
    bytes.resize(read_some(bytes.data(), count));
    return bytes;
  }

  /// Moves to `offset`, where `count` bytes must follow. Deflate packs at most 1032 bytes into one.
  void expect(std::uint64_t offset, std::uint64_t count) {
    expected_ = offset + count;
    if (expected_ > (is_packed() ? 1032 * size_ : size_)) refuse_length(size_, is_packed() ? " packed" : "");
    seek(offset);
  }

  /// The next `count` numbers of `size` bytes, in the machine's byte order. They last until the next call.
  const void* numbers(Index count, Index size, std::endian order) {
    buffer_.resize(to_size(count * size));
    if (read_some(buffer_.data(), buffer_.size()) < buffer_.size())
      refuse_length(static_cast<std::uint64_t>(gztell(stream_.get())), "");
    if (order != std::endian::native) {
      for (auto at = buffer_.begin(); at != buffer_.end(); at += size) std::reverse(at, at + size);
    }
    return buffer_.data();
  }

  /// gzip's checksum comes last, so damage may show only here.
  void finish() {
    buffer_.resize(4096);
    for (bool more = is_packed(); more;) more = read_some(buffer_.data(), buffer_.size()) > 0;
  }

 private:
  void seek(std::uint64_t offset) {
    if (gzseek(stream_.get(), static_cast<z_off_t>(offset), SEEK_SET) < 0) fail_file(file_, "cannot seek in it");
  }

  std::size_t read_some(void* to, std::size_t count) {
    const std::size_t got = gzfread(to, 1, count, stream_.get());
    int status = Z_OK;
    gzerror(stream_.get(), &status);
    if (status == Z_ERRNO) fail_file(file_, "cannot read it: ", os::last_error());
    if (status != Z_OK)
      fail_file(file_, "its gzip data is ", status == Z_BUF_ERROR ? "cut short" : "damaged", "; copy the file again");
    return got;
  }

  [[noreturn]] void refuse_length(std::uint64_t length, const char* state) const {
    fail_file(file_, "it is cut short: its header calls for ", expected_, " bytes, but it has ", length, state,
              "; copy the file again");
  }

  std::filesystem::path file_;
  std::uint64_t size_;
  std::uint64_t expected_ = 0;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_{nullptr, &gzclose};
  std::vector<std::byte> buffer_;
};

/// The most voxels that are read or written at a time.
inline constexpr Index voxels_in_run = Index{1} << 16U;

}  // namespace millrace::detail
