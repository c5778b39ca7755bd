#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/image/decoding.hpp>
#include <string_view>
#include <vector>

namespace millrace::detail {

inline bool is_tiff(std::string_view bytes) {
  return bytes.starts_with("II*") || bytes.starts_with("II+") || bytes.starts_with(std::string_view("MM\0", 3));
}

/// libtiff over bytes in memory, or over an open file. Its messages stay with this file, and nothing global is touched.
class TiffFile {
 public:
  explicit TiffFile(const Decoding& job, const os::InputFile* input = nullptr) : job_(job), input_(input) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               &TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), &on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, std::va_list) { return 1; }, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(
        options.get(), static_cast<tmsize_t>(std::clamp<std::size_t>(job.options.max_bytes, 1U << 20U, SIZE_MAX / 2)));
    tiff_.reset(TIFFClientOpenExt(
        "the file", "rm", this, &read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, &seek,
        [](thandle_t) { return 0; }, [](thandle_t self) { return static_cast<TiffFile*>(self)->size(); }, nullptr,
        nullptr, options.get()));
    check(tiff_ != nullptr);
  }

  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }

  template <class T>
  T field(std::uint32_t tag, T otherwise = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &otherwise);
    return otherwise;
  }

  /// The current page's height x width x samples.
  Shape page_shape() const {
    return {field<std::uint32_t>(TIFFTAG_IMAGELENGTH), field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
            field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)};
  }

  /// The current page's description. It lasts until another page is read.
  std::string_view description() const { return field<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""); }

  /// Whether the current page is marked as a thumbnail, as a level of a pyramid or as a transparency mask.
  bool is_reduced() const {
    return (field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & unsigned{FILETYPE_REDUCEDIMAGE | FILETYPE_MASK}) != 0;
  }

  /// Whether the file ends inside the current page's link to the next, which libtiff takes for the last page.
  bool is_link_cut_off() {
    const toff_t start = position_ = TIFFCurrentDirOffset(get());
    std::array<std::byte, 8> entries{};
    read(this, entries.data(), std::ssize(entries));
    const std::endian order = TIFFIsBigEndian(get()) != 0 ? std::endian::big : std::endian::little;
    if (TIFFIsBigTIFF(get()) != 0) return start + 16 + 20 * read_number<std::uint64_t>(entries.data(), order) > size();
    return start + 6 + toff_t{12} * read_number<std::uint16_t>(entries.data(), order) > size();
  }

  /// Makes the page at `offset` the current one.
  void go_to(toff_t offset) const {
    if (offset != TIFFCurrentDirOffset(get())) check(TIFFSetSubDirectory(get(), offset) != 0);
  }

  /// The offsets of the current page's SubIFDs.
  std::vector<toff_t> child_pages() const {
    std::uint16_t count = 0;
    const toff_t* offsets = nullptr;
    if (TIFFGetField(get(), TIFFTAG_SUBIFD, &count, &offsets) == 0) return {};
    return {offsets, offsets + count};
  }

  void check(bool succeeded) const {
    if (!succeeded) fail_file(job_.file, "libtiff refuses it: ", static_cast<const char*>(message_.data()));
  }

 private:
  [[gnu::format(printf, 4, 0)]] static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/,
                                                    const char* format, std::va_list arguments) {
    auto& message = static_cast<TiffFile*>(self)->message_;
    if (message[0] == '\0') std::vsnprintf(message.data(), message.size(), format, arguments);
    return 1;
  }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t wanted) {
    auto& self = *static_cast<TiffFile*>(handle);
    const std::size_t start = std::min(self.position_, self.size());
    const std::size_t count = std::min<std::size_t>(self.size() - start, static_cast<std::size_t>(wanted));
    if (self.input_ == nullptr) {
      std::memcpy(to, self.job_.bytes.data() + start, count);
    } else if (!self.read_input(start, {static_cast<std::byte*>(to), count})) {
      return -1;
    }
    self.position_ += count;
    return static_cast<tmsize_t>(count);
  }

  /// No exception may pass through libtiff, which reports the failure itself.
  bool read_input(std::size_t start, std::span<std::byte> to) const try {
    input_->seek(start);
    return input_->read(to) == to.size();
  } catch (const FileError&) {
    return false;
  }

  toff_t size() const { return input_ != nullptr ? input_->size() : job_.bytes.size(); }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (whence == SEEK_END) self.position_ = self.size();
    return self.position_ = offset + (whence == SEEK_SET ? 0 : self.position_);
  }

  const Decoding& job_;
  const os::InputFile* input_;
  toff_t position_ = 0;
  std::array<char, 256> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, &TIFFClose};
};

}  // namespace millrace::detail
