#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <millrace/io/image/jpeg.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// libtiff over bytes in memory. Its messages stay with this file, and nothing global is touched.
class TiffFile {
 public:
  explicit TiffFile(const Decoding& job) : job_(job) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               &TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), &on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, std::va_list) { return 1; }, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(
        options.get(), static_cast<tmsize_t>(std::clamp<std::size_t>(job.options.max_bytes, 1U << 20U, SIZE_MAX / 2)));
    tiff_.reset(TIFFClientOpenExt(
        "the file", "rm", this, &read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, &seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) { return toff_t{static_cast<TiffFile*>(self)->job_.bytes.size()}; }, nullptr, nullptr,
        options.get()));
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
    const Bytes rest = self.job_.bytes.subspan(std::min<std::size_t>(self.position_, self.job_.bytes.size()));
    const std::size_t count = std::min(rest.size(), static_cast<std::size_t>(wanted));
    std::memcpy(to, rest.data(), count);
    self.position_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (whence == SEEK_END) self.position_ = self.job_.bytes.size();
    return self.position_ = offset + (whence == SEEK_SET ? 0 : self.position_);
  }

  const Decoding& job_;
  toff_t position_ = 0;
  std::array<char, 256> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, &TIFFClose};
};

/// A TIFF's first page: strips or tiles, interleaved or planar, of 1 to 64 bits.
class TiffDecoder {
 public:
  explicit TiffDecoder(Decoding& job) : job_(job), file_(job) {
    job.orientation = file_.field<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
    if (colours_ == PHOTOMETRIC_YCBCR && file_.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        !planar_) {
      TIFFSetField(file_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      colours_ = PHOTOMETRIC_RGB;
    }
  }

  AnyImage decode() {
    if (colours_ > PHOTOMETRIC_SEPARATED) return converted_by_libtiff();
    if (format_ == SAMPLEFORMAT_IEEEFP && (bits_ == 16 || bits_ == 32)) return values<float>();
    if (format_ == SAMPLEFORMAT_IEEEFP && bits_ == 64) return values<double>();
    if (format_ == SAMPLEFORMAT_INT && (bits_ == 8 || bits_ == 16)) return values<float>();
    const bool is_unsigned = format_ == SAMPLEFORMAT_UINT || format_ == SAMPLEFORMAT_VOID;
    if ((is_unsigned || format_ == SAMPLEFORMAT_INT) && bits_ == 32) return values<double>();
    if (!is_unsigned || bits_ < 1 || bits_ > 16) {
      fail_file(job_.file, "it is a TIFF of ", bits_, "-bit samples of format ", format_, ", which is not supported");
    }
    return bits_ <= 8 ? interpreted(values<std::uint8_t>()) : interpreted(values<std::uint16_t>());
  }

 private:
  template <class T>
  T value_in(const std::byte* row, Index i) const {
    const auto as = [&]<class Stored>(Stored) {
      return read_number<Stored>(row + i * Index{sizeof(Stored)}, std::endian::native);
    };
    if constexpr (std::is_integral_v<T>) {
      return bits_ == 8 * sizeof(T) ? as(T{}) : static_cast<T>(packed_value(row, i, bits_));
    } else if (format_ == SAMPLEFORMAT_IEEEFP) {
      return bits_ == 16 ? from_half(as(std::uint16_t{})) : as(T{});
    } else if (bits_ == 32) {
      return format_ == SAMPLEFORMAT_INT ? static_cast<T>(as(std::int32_t{})) : static_cast<T>(as(std::uint32_t{}));
    } else {
      return bits_ == 8 ? static_cast<T>(as(std::int8_t{})) : static_cast<T>(as(std::int16_t{}));
    }
  }

  /// A strip is a tile as wide as the image.
  template <class T>
  Tensor<T> values() const {
    TIFF* tiff = file_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const Index tile_width = tiled ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    const Index tile_height = tiled ? file_.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                                    : std::min<Index>(file_.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), height_);
    const Index together = planar_ ? 1 : channels_;
    job_.check_size<T>(tile_height, tile_width, together);
    Tensor<T> image = job_.allocate<T>(height_, width_, channels_);
    const Index row_bytes = divide_up(tile_width * together * bits_, 8);
    std::vector<std::byte> tile(to_size(row_bytes * tile_height));

    const Index across = divide_up(width_, tile_width);
    const Index per_plane = across * divide_up(height_, tile_height);
    for (Index number = 0; number < per_plane * channels_ / together; ++number) {
      const Interval rows = block_of(height_, number % per_plane / across, tile_height);
      const Interval columns = block_of(width_, number % across, tile_width);
      const tmsize_t got = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
          tiff, static_cast<std::uint32_t>(number), tile.data(), to_index(tile.size()));
      file_.check(got >= rows.size() * row_bytes);
      for (Index y = 0; y < rows.size(); ++y) {
        T* to = &image[((rows.begin + y) * width_ + columns.begin) * channels_ + number / per_plane];
        for (Index i = 0; i < columns.size() * together; ++i)
          to[i * (channels_ / together)] = value_in<T>(&tile[to_size(y * row_bytes)], i);
      }
    }
    return image;
  }

  template <class T>
  AnyImage interpreted(Tensor<T> image) const {
    if (colours_ == PHOTOMETRIC_PALETTE && job_.options.indices) return image;
    if (colours_ == PHOTOMETRIC_PALETTE) return from_palette(image);
    const unsigned most = (1U << bits_) - 1;
    if (colours_ == PHOTOMETRIC_MINISWHITE) {
      for (std::size_t i = 0; i < image.size(); i += to_size(channels_)) image[i] = static_cast<T>(most - image[i]);
    }
    if (bits_ < 8) {
      for (T& value : image) value = static_cast<T>(value * 255U / most);
    }
    if (colours_ == PHOTOMETRIC_SEPARATED && channels_ >= 4) return rgb_of_inks(image, false, job_.recycler);
    return image;
  }

  template <class T>
  Tensor<std::uint8_t> from_palette(const Tensor<T>& indices) const {
    std::array<std::uint16_t*, 3> map{};
    file_.check(TIFFGetField(file_.get(), TIFFTAG_COLORMAP, map.data(), &map[1], &map[2]) != 0);
    auto image = job_.allocate<std::uint8_t>(height_, width_, 3);
    for (std::size_t i = 0; i < image.size(); ++i)
      image[i] = static_cast<std::uint8_t>(map[i % 3][indices[i / 3 * to_size(channels_)]] >> 8U);
    return image;
  }

  /// Has libtiff convert a colour space such as YCbCr or L*a*b* to 8-bit RGB.
  Tensor<std::uint8_t> converted_by_libtiff() const {
    auto image = job_.allocate<std::uint8_t>(height_, width_, 4);
    file_.check(TIFFReadRGBAImageOriented(file_.get(), static_cast<std::uint32_t>(width_),
                                          static_cast<std::uint32_t>(height_),
                                          reinterpret_cast<std::uint32_t*>(image.data()), job_.orientation, 1) != 0);
    return with_channels(std::move(image), 3, job_.recycler);
  }

  Decoding& job_;
  TiffFile file_;
  Index height_ = file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  Index width_ = file_.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  Index channels_ = file_.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  std::uint16_t bits_ = file_.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  std::uint16_t format_ = file_.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  std::uint16_t colours_ = file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  bool planar_ = file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
};

}  // namespace millrace::detail
