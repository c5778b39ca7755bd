#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/pixels.hpp>
#include <millrace/io/image/stored_image.hpp>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

// What every image decoder takes and gives.
namespace millrace {

/// What a format of your own decodes to: height x width x channels, or height x width.
using AnyImage = std::variant<Tensor<std::uint8_t>, Tensor<std::uint16_t>, Tensor<float>, Tensor<double>>;

/// A format of your own. `decode` is called from several threads at once, and may capture.
struct ImageFormat {
  std::string extension;  ///< such as ".xyz", for listing a folder
  std::string signature;  ///< the bytes that its files start with. If it is empty, the extension decides.
  std::function<AnyImage(std::span<const std::byte>)> decode;  ///< takes all the bytes of a file
};

/// How `read_image` and the datastores of images turn a file into a tensor.
struct ImageOptions {
  int channels = 0;      ///< 1 for grey, 3 for RGB, 2 and 4 for those with alpha; 0 for what the file has
  bool upright = true;   ///< turn it as its EXIF or TIFF orientation says
  bool rescale = false;  ///< map the full scale of uint8, uint16 or a real (1) to the wanted type's
  bool indices = false;  ///< give a palette image's indices, as one channel, and not its colours
  std::size_t max_bytes = detail::default_size_limit;  ///< an image that decodes to more is refused
  std::vector<ImageFormat> formats{};                  ///< tried before the built-in ones

  /// The stored values of black and white, which become 0 and the wanted type's full scale. Values outside the window
  /// are clipped to it. It takes the place of `rescale`.
  std::optional<Range> window{};
  std::optional<int> page{};  ///< read just this page of a TIFF, counted from 0
  bool all_pages = false;     ///< read all the full-size pages of a TIFF, as channels
};

namespace detail {

/// Given an upright image's height and width, picks the part that is wanted.
using ChooseRegion = FunctionRef<Region(Index height, Index width)>;

struct Decoding {
  Bytes bytes;
  const std::filesystem::path& file;
  const ImageOptions& options;
  Recycler* recycler = nullptr;
  const ChooseRegion* choose = nullptr;  // a decoder that honours this sets `region`
  bool is_target = false;                // a mask or a target image, which is read with the options of its input

  int orientation = 1;  // EXIF's number
  std::optional<Region> region{};

  /// Allocates an image, after checking the size that the file's header claims.
  template <class T>
  Tensor<T> allocate(Index height, Index width, Index channels) const {
    check_size(height, width, channels, sizeof(T));
    return take_from<T>(recycler, {height, width, channels});
  }

  StoredImage allocate(Index height, Index width, Index channels, PixelType type) const {
    check_size(height, width, channels, to_size(size_of(type)));
    StoredImage image = take_from<std::uint8_t>(recycler, {height, width, channels * size_of(type)});
    image.type = type;
    return image;
  }

  void check_size(Index height, Index width, Index channels, std::size_t value_size = 1) const {
    if (height <= 0 || width <= 0 || channels <= 0)
      fail_file(file, "its header gives it a size of ", height, 'x', width);
    check_size_limit({height, width, channels}, value_size, options.max_bytes, file);
  }

  /// Takes an array of two or three axes as an image.
  template <class T>
  StoredImage image_of(Tensor<T> array) const {
    if (array.shape().rank() == 2) array.reshape({array.shape()[0], array.shape()[1], 1});
    if (array.shape().rank() != 3 || array.empty())
      fail_file(file, "it holds a ", array.shape(), " array, which is not an image");
    return array;
  }
};

[[noreturn]] inline void refuse_page(const Decoding& job, Index pages) {
  fail_file(job.file, "page is ", job.options.page.value_or(0), ", but the file has ", pages,
            " page(s), which are counted from 0");
}

/// Value `index` of a row whose values are packed `bits` wide, the high bits first.
inline std::uint32_t packed_value(const std::byte* row, Index index, int bits) {
  const Index first = index * bits;
  std::uint64_t window = 0;
  Index byte = first / 8;
  for (; byte * 8 < first + bits; ++byte) window = window << 8U | std::to_integer<std::uint64_t>(row[byte]);
  return static_cast<std::uint32_t>(window >> static_cast<unsigned>(byte * 8 - first - bits) &
                                    ((std::uint64_t{1} << static_cast<unsigned>(bits)) - 1));
}

/// Finds the orientation in EXIF data, which is a small TIFF file. A missing or damaged one gives 1, which is upright.
inline int exif_orientation(Bytes exif) {
  constexpr std::uint16_t orientation_tag = 0x112;
  if (exif.size() < 8) return 1;
  const std::endian order = as_text(exif).starts_with("II") ? std::endian::little : std::endian::big;
  const auto word = [&](std::size_t at) { return read_number<std::uint16_t>(&exif[at], order); };
  std::size_t at = read_number<std::uint32_t>(&exif[4], order);
  if (at + 2 > exif.size()) return 1;
  const std::size_t end = std::min(exif.size(), at + 2 + std::size_t{12} * word(at));
  for (at += 2; at + 12 <= end; at += 12) {
    if (word(at) != orientation_tag) continue;
    const std::uint32_t value = word(at + 2) == 4 ? read_number<std::uint32_t>(&exif[at + 8], order) : word(at + 8);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace detail

}  // namespace millrace
