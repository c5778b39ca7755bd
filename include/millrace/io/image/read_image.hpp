#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <millrace/io/image/bmp.hpp>
#include <millrace/io/image/conversion.hpp>
#include <millrace/io/image/other_formats.hpp>
#include <millrace/io/image/pnm.hpp>
#include <millrace/io/image/tiff.hpp>
#include <millrace/io/npy.hpp>
#include <string_view>
#include <utility>
#include <variant>

namespace millrace {

/// How a file stores its pixels.
struct PixelFormat {
  PixelType type = PixelType::uint8;  ///< of one channel's value
  Index channels = 0;                 ///< including any alpha
  bool has_alpha = false;             ///< the file says that its last channel is alpha

  friend bool operator==(const PixelFormat&, const PixelFormat&) = default;
};

namespace detail {

inline void check_image_options(const ImageOptions& options) {
  check_option(options.channels >= 0 && options.channels <= 4, "an image's number of channels", options.channels,
               "from 1 to 4, or 0 for the file's");
  check_option(options.page.value_or(0) >= 0, "page", options.page.value_or(0), "at least 0");
  if (options.page && options.all_pages) fail("set page or all_pages, not both");
  if (!options.window) return;
  const auto [low, high] = *options.window;
  if (!std::isnormal(high - low) || low > high)
    fail("window is ", low, " to ", high, "; it must be a finite range, such as {-1000, 400}");
}

/// Picks a decoder by the file's leading bytes. The extension counts only for a user's format with no signature.
inline StoredImage decode_any(Decoding& job) {
  const std::string_view bytes = as_text(job.bytes);
  for (const ImageFormat& format : job.options.formats) {
    if (format.signature.empty() ? lower_case(utf8(job.file)).ends_with(lower_case(format.extension))
                                 : bytes.starts_with(format.signature)) {
      AnyImage array = format.decode(job.bytes);
      return std::visit([&](auto& values) { return job.image_of(std::move(values)); }, array);
    }
  }
  if (is_tiff(bytes)) return TiffDecoder(job).decode();
  if (job.options.page.value_or(0) > 0 && !job.is_target) refuse_page(job, 1);
  if (bytes.starts_with("\x89PNG")) return decode_png(job);
  if (bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg(job);
  if (bytes.starts_with("BM")) return decode_bmp(job);
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return decode_pnm(job);
  if (bytes.starts_with(npy_signature)) return decode_npy_image(job);
  fail_file(job.file, "it is ", unsupported_kind(bytes));
}

/// Decodes an image, turns it upright, and cuts out the region that is wanted.
inline StoredImage decode_stored(Decoding job) {
  check_image_options(job.options);
  StoredImage image = decode_any(job);
  const int orientation = job.options.upright ? job.orientation : 1;
  if (orientation == 1 && job.choose == nullptr) return image;

  Pixels<std::uint8_t> view = orientation >= 5 ? pixels_of(image.bytes).transposed() : pixels_of(image.bytes);
  if (orientation % 4 >= 2) view = view.flipped_x();
  if (orientation % 4 == 3 || orientation % 4 == 0) view = view.flipped_y();
  if (job.choose != nullptr) view = view.cropped(job.region ? *job.region : (*job.choose)(view.height, view.width));
  Tensor<std::uint8_t> whole = std::exchange(image.bytes, view.copied(job.recycler));
  give_to(job.recycler, whole);
  return image;
}

/// The same, but the bytes come from `job.file`.
inline StoredImage read_stored(Decoding job) {
  const os::InputFile input(job.file);
  if (input.size() == 0) {
    const auto piped = input.rest();
    job.bytes = piped;
    return decode_stored(job);
  }
  Tensor<char> contents = take_from<char>(job.recycler, {input.size()});
  input.read_exactly(std::as_writable_bytes(std::span(contents)));
  job.bytes = std::as_bytes(std::span(contents));
  StoredImage image = decode_stored(job);
  give_to(job.recycler, contents);
  return image;
}

template <class T>
Tensor<T> read_image(const Decoding& job) {
  return converted_image<T>(read_stored(job), job);
}

}  // namespace detail

/// Reads a PNG, JPEG, TIFF, BMP, PNM or .npy file as height x width x channels. The values are the stored
/// ones, and one that `T` cannot hold is an error.
template <Element T = std::uint8_t>
Tensor<T> read_image(const std::filesystem::path& file, const ImageOptions& options = {}) {
  return detail::read_image<T>({{}, file, options});
}

/// The same for a file's bytes, such as a record's or a download's.
template <Element T = std::uint8_t>
Tensor<T> decode_image(std::span<const std::byte> bytes, const ImageOptions& options = {}) {
  const std::filesystem::path name = "the image";
  const detail::Decoding job{bytes, name, options};
  return detail::converted_image<T>(detail::decode_stored(job), job);
}

/// The type and the channels that `read_image` finds in a file, before it converts them. Of a JPEG, only a corner is
/// decoded.
inline PixelFormat read_pixel_format(const std::filesystem::path& file, const ImageOptions& options = {}) {
  const auto corner = [](Index /*height*/, Index /*width*/) { return Region{0, 0, 1, 1}; };
  const detail::ChooseRegion choose(corner);
  const detail::StoredImage image = detail::read_stored({{}, file, options, nullptr, &choose});
  return {image.type, image.channels(), image.has_alpha};
}

}  // namespace millrace
