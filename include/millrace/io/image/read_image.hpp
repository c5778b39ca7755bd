#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <millrace/io/image/bmp.hpp>
#include <millrace/io/image/other_formats.hpp>
#include <millrace/io/image/pnm.hpp>
#include <millrace/io/image/tiff.hpp>
#include <millrace/io/npy.hpp>
#include <string_view>
#include <utility>
#include <variant>

namespace millrace {

namespace detail {

/// Picks a decoder by the file's leading bytes. The extension counts only for a user's format with no signature.
inline AnyImage decode_any(Decoding& job) {
  const std::string_view bytes = as_text(job.bytes);
  for (const ImageFormat& format : job.options.formats) {
    if (format.signature.empty() ? lower_case(utf8(job.file)).ends_with(lower_case(format.extension))
                                 : bytes.starts_with(format.signature)) {
      return format.decode(job.bytes);
    }
  }
  if (bytes.starts_with("\x89PNG")) return decode_png(job);
  if (bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg(job);
  if (bytes.starts_with("II*") || bytes.starts_with("II+") || bytes.starts_with(std::string_view("MM\0", 3)))
    return TiffDecoder(job).decode();
  if (bytes.starts_with("BM")) return decode_bmp(job);
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return decode_pnm(job);
  if (bytes.starts_with(npy_signature)) return decode_npy_image(job);
  fail_file(job.file, "it is ", unsupported_kind(bytes));
}

/// Turns an image upright, and cuts out the region that is wanted.
template <class T>
Tensor<T> arranged(Tensor<T> image, const Decoding& job) {
  if (image.shape().rank() == 2) image.reshape({image.shape()[0], image.shape()[1], 1});
  if (image.shape().rank() != 3 || image.empty())
    fail_file(job.file, "it holds a ", image.shape(), " array, which is not an image");
  const int orientation = job.options.upright ? job.orientation : 1;
  if (orientation == 1 && job.choose == nullptr) return image;

  Pixels<T> view = orientation >= 5 ? pixels_of(image).transposed() : pixels_of(image);
  if (orientation % 4 >= 2) view = view.flipped_x();
  if (orientation % 4 == 3 || orientation % 4 == 0) view = view.flipped_y();
  if (job.choose != nullptr) view = view.cropped(job.region ? *job.region : (*job.choose)(view.height, view.width));
  Tensor<T> result = view.copied(job.recycler);
  give_to(job.recycler, image);
  return result;
}

template <class T, class Stored>
Tensor<T> as_type(Tensor<Stored> stored, const Decoding& job) {
  if constexpr (std::is_same_v<T, Stored>) {
    return stored;
  } else {
    Tensor<T> image = take_from<T>(job.recycler, stored.shape());
    const double factor = job.options.rescale ? double{full_scale<T>} / full_scale<Stored> : 1;
    constexpr bool always_fits = std::is_integral_v<Stored> && sizeof(T) > sizeof(Stored);
    for (std::size_t i = 0; i < image.size(); ++i) {
      if (!always_fits && !job.options.rescale && !can_hold<T>(stored[i])) {
        fail_file(job.file, "it holds the ", type_name<Stored>, " value ", stored[i], ", which does not fit in ",
                  type_name<T>, "; read it as a wider type, or set rescale");
      }
      image[i] = saturated<T>(stored[i] * factor);
    }
    give_to(job.recycler, stored);
    return image;
  }
}

template <class T>
Tensor<T> decode_image(Decoding job) {
  const int channels = job.options.channels;
  check_option(channels >= 0 && channels <= 4, "an image's number of channels", channels,
               "from 1 to 4, or 0 for the file's");
  AnyImage decoded = decode_any(job);
  Tensor<T> image =
      std::visit([&](auto& stored) { return as_type<T>(arranged(std::move(stored), job), job); }, decoded);
  return channels == 0 ? std::move(image) : with_channels(std::move(image), channels, job.recycler);
}

template <class T>
Tensor<T> read_image(const std::filesystem::path& file, const ImageOptions& options, Recycler* recycler,
                     const ChooseRegion* choose) {
  const os::InputFile input(file);
  if (input.size() == 0) return decode_image<T>({input.rest(), file, options, recycler, choose});
  Tensor<char> contents = take_from<char>(recycler, {input.size()});
  input.read_exactly(std::as_writable_bytes(std::span(contents)));
  Tensor<T> image = decode_image<T>({std::as_bytes(std::span(contents)), file, options, recycler, choose});
  give_to(recycler, contents);
  return image;
}

}  // namespace detail

/// Reads a PNG, JPEG, TIFF, BMP, PNM or .npy file as height x width x channels. The values are the stored
/// ones, and one that `T` cannot hold is an error.
template <Element T = std::uint8_t>
Tensor<T> read_image(const std::filesystem::path& file, const ImageOptions& options = {}) {
  return detail::read_image<T>(file, options, nullptr, nullptr);
}

/// The same for a file's bytes, such as a record's or a download's.
template <Element T = std::uint8_t>
Tensor<T> decode_image(std::span<const std::byte> bytes, const ImageOptions& options = {}) {
  return detail::decode_image<T>({bytes, "the image", options});
}

}  // namespace millrace
