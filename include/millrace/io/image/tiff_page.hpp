#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <millrace/io/image/jpeg.hpp>
#include <millrace/io/image/tiff_file.hpp>
#include <vector>

namespace millrace::detail {

/// The page at which a TIFF file stands: strips or tiles, interleaved or planar, of 1 to 64 bits.
class TiffPage {
 public:
  TiffPage(const TiffFile& file, const Decoding& job) : job_(job), file_(file) {
    if (colours_ == PHOTOMETRIC_YCBCR && file_.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        !planar_) {
      TIFFSetField(file_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      colours_ = PHOTOMETRIC_RGB;
    }
  }

  /// With `indices`, a palette is not applied.
  StoredImage decode(bool indices) const {
    if (colours_ > PHOTOMETRIC_SEPARATED) return converted_by_libtiff();
    StoredImage image = samples();
    if (colours_ == PHOTOMETRIC_PALETTE && fills_its_range(image.type)) {
      image.palette = palette();
      if (!indices) image = coloured(image);
      return image;
    }
    if (colours_ == PHOTOMETRIC_MINISWHITE) invert(image);
    if (bits_ < 8) {
      for (std::uint8_t& value : image.bytes) value = static_cast<std::uint8_t>(value * 255U / ((1U << bits_) - 1));
    }
    if (colours_ == PHOTOMETRIC_SEPARATED && channels_ >= 4) {
      if (image.type == PixelType::uint8) return rgb_of_inks(image.release<std::uint8_t>(), false, job_.recycler);
      if (image.type == PixelType::uint16) return rgb_of_inks(image.release<std::uint16_t>(), false, job_.recycler);
    }
    image.has_alpha = ends_in_alpha();
    return image;
  }

 private:
  PixelType type() const {
    const bool is_unsigned = format_ == SAMPLEFORMAT_UINT || format_ == SAMPLEFORMAT_VOID;
    const bool is_whole = bits_ == 8 || bits_ == 16 || bits_ == 32 || bits_ == 64;
    if (format_ == SAMPLEFORMAT_IEEEFP && is_whole && bits_ > 8)
      return bits_ == 64 ? PixelType::float64 : PixelType::float32;
    if (is_whole && (is_unsigned || format_ == SAMPLEFORMAT_INT)) return integer_pixel_type(!is_unsigned, bits_ / 8U);
    if (is_unsigned && bits_ >= 1 && bits_ < 16) return bits_ < 8 ? PixelType::uint8 : PixelType::uint16;
    fail_file(job_.file, "it is a TIFF of ", bits_, "-bit samples of format ", format_, ", which is not supported");
  }

  /// Widens `count` samples of a row to `size` bytes each, and puts them `step` bytes apart.
  void copy_row(const std::byte* row, Index count, Index size, std::uint8_t* to, Index step) const {
    if (bits_ == 8 * size && step == size) return static_cast<void>(std::memcpy(to, row, to_size(count * size)));
    for (Index i = 0; i < count; ++i, to += step) {
      const auto put = [to](auto value) { std::memcpy(to, &value, sizeof(value)); };
      if (bits_ == 8 * size) {
        std::memcpy(to, row + i * size, to_size(size));
      } else if (format_ == SAMPLEFORMAT_IEEEFP) {
        put(from_half(read_number<std::uint16_t>(row + 2 * i, std::endian::native)));
      } else {
        const std::uint32_t value = packed_value(row, i, bits_);
        size == 1 ? put(static_cast<std::uint8_t>(value)) : put(static_cast<std::uint16_t>(value));
      }
    }
  }

  /// A strip is a tile as wide as the image.
  StoredImage samples() const {
    TIFF* tiff = file_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const Index tile_width = tiled ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    const Index tile_height = tiled ? file_.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                                    : std::min<Index>(file_.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), height_);
    const Index together = planar_ ? 1 : channels_;
    const Index size = size_of(type());
    job_.check_size(tile_height, tile_width, together, to_size(size));
    StoredImage image = job_.allocate(height_, width_, channels_, type());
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
        const Index first = ((rows.begin + y) * width_ + columns.begin) * channels_ + number / per_plane;
        copy_row(&tile[to_size(y * row_bytes)], columns.size() * together, size, &image.bytes[first * size],
                 channels_ / together * size);
      }
    }
    return image;
  }

  /// Mirrors the first channel within its range, which for a real is from 0 to 1.
  void invert(StoredImage& image) const {
    with_pixel_type(image.type, [&]<class T>(T) {
      T sum = std::is_floating_point_v<T> ? T{1} : static_cast<T>(-1);  // of a value and its mirror image
      if (bits_ % 8 != 0) sum = static_cast<T>((1U << bits_) - 1);
      const std::span<T> values = image.values<T>();
      for (std::size_t i = 0; i < values.size(); i += to_size(channels_)) values[i] = static_cast<T>(sum - values[i]);
    });
  }

  bool ends_in_alpha() const {
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    if (TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) return false;
    return kinds[count - 1] != EXTRASAMPLE_UNSPECIFIED;
  }

  /// A colour map should have 16 bits. As in libtiff, one with no entry above 255 is taken to have 8.
  Palette palette() const {
    std::array<std::uint16_t*, 3> map{};
    file_.check(TIFFGetField(file_.get(), TIFFTAG_COLORMAP, map.data(), &map[1], &map[2]) != 0);
    Palette colours(std::size_t{1} << bits_);
    const bool is_deep = std::any_of(map.begin(), map.end(), [&](const std::uint16_t* levels) {
      return *std::max_element(levels, levels + colours.size()) > 255;
    });
    for (std::size_t i = 0; i < 3 * colours.size(); ++i)
      colours[i / 3][i % 3] = static_cast<std::uint8_t>(map[i % 3][i / 3] >> (is_deep ? 8U : 0U));
    return colours;
  }

  Tensor<std::uint8_t> coloured(StoredImage& indices) const {
    auto image = job_.allocate<std::uint8_t>(height_, width_, 3);
    for (std::size_t pixel = 0; pixel < image.size() / 3; ++pixel) {
      const std::size_t at = pixel * to_size(channels_);
      const std::size_t index = bits_ <= 8 ? std::uint16_t{indices.bytes[at]} : indices.values<std::uint16_t>()[at];
      std::copy_n(indices.palette[index].begin(), 3, &image[3 * pixel]);
    }
    return image;
  }

  /// Has libtiff convert a colour space such as YCbCr or L*a*b* to 8-bit RGB.
  Tensor<std::uint8_t> converted_by_libtiff() const {
    std::array<char, 1024> reason{};  // the size that libtiff asks for
    if (TIFFRGBAImageOK(file_.get(), reason.data()) == 0)
      fail_file(job_.file, "libtiff refuses it: ", static_cast<const char*>(reason.data()));
    auto image = job_.allocate<std::uint8_t>(height_, width_, 4);
    file_.check(TIFFReadRGBAImageOriented(file_.get(), static_cast<std::uint32_t>(width_),
                                          static_cast<std::uint32_t>(height_),
                                          reinterpret_cast<std::uint32_t*>(image.data()), job_.orientation, 1) != 0);
    return with_channels(std::move(image), 3, job_.recycler);
  }

  const Decoding& job_;
  const TiffFile& file_;
  Index height_ = file_.page_shape()[0];
  Index width_ = file_.page_shape()[1];
  Index channels_ = file_.page_shape()[2];
  std::uint16_t bits_ = file_.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  std::uint16_t format_ = file_.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  std::uint16_t colours_ = file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  bool planar_ = file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
};

}  // namespace millrace::detail
