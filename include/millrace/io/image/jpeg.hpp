#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <millrace/core/warning.hpp>
#include <millrace/io/image/jpeg_session.hpp>
#include <millrace/io/image/png.hpp>
#include <string_view>
#include <utility>

namespace millrace {

namespace detail {

/// Converts CMYK to RGB without a colour profile. Adobe's files store each ink's complement.
template <class T>
Tensor<T> rgb_of_inks(const Tensor<T>& inks, bool complemented, Recycler* recycler) {
  Tensor<T> rgb = take_from<T>(recycler, {inks.shape()[0], inks.shape()[1], 3});
  const auto light = [&](T ink) {
    return complemented ? static_cast<RealFor<T>>(ink) : full_scale<T> - static_cast<RealFor<T>>(ink);
  };
  const Index channels = inks.shape()[2];
  const T* from = inks.data();
  for (T* to = rgb.begin(); to != rgb.end(); to += 3, from += channels) {
    for (Index c = 0; c < 3; ++c) to[c] = saturated<T>(light(from[c]) * light(from[3]) / full_scale<T>);
  }
  return rgb;
}

/// EXIF data that is too long for one segment goes on in others, and only the first has the orientation.
inline int orientation_of(const jpeg_decompress_struct& jpeg) {
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes data = std::as_bytes(std::span(marker->data, marker->data_length));
    if (data.size() > 6 && as_text(data).starts_with("Exif")) return exif_orientation(data.subspan(6));
  }
  return 1;
}

/// Whether the scans so far have brought every component, with all the bits of its coefficients.
inline bool has_every_scan(const jpeg_decompress_struct& jpeg) {
  for (int c = 0; c < jpeg.num_components; ++c) {
    if (jpeg.comp_info[c].quant_table == nullptr) return false;
    if (jpeg.coef_bits != nullptr && std::count(jpeg.coef_bits[c], jpeg.coef_bits[c] + DCTSIZE2, 0) < DCTSIZE2)
      return false;
  }
  return true;
}

/// Whether a long run of zeros can be a part of the image. In a single scan it can only stand for a flat area, and then
/// the first Huffman code must be the end of a block.
inline bool may_hold_zeros(const jpeg_decompress_struct& jpeg) {
  if (jpeg.progressive_mode != 0 || jpeg.arith_code != 0 || jpeg.comps_in_scan < jpeg.num_components) return true;
  const JHUFF_TBL* codes = jpeg.ac_huff_tbl_ptrs[jpeg.comp_info[0].ac_tbl_no];
  return codes == nullptr || codes->huffval[0] == 0;
}

/// Zeros, which a stopped download leaves, are valid codes, so libjpeg reads them. Where an image may hold them, they
/// show only in that the image and its data do not end together. `decoded` is the data from which the image was made.
inline void check_ending(JpegSession<jpeg_decompress_struct>& session, const Decoding& job, std::string_view decoded) {
  const bool complete = has_every_scan(session.state);
  const bool zeros_are_damage = !may_hold_zeros(session.state);
  session.run([&] { jpeg_finish_decompress(&session.state); });
  static constexpr std::array<char, 64> zeros{};
  const bool has_surplus = session.unused_bytes > 8;  // Some cameras leave a few bytes.
  const bool has_hole =
      (zeros_are_damage || has_surplus) && decoded.find(zeros.data(), 0, zeros.size()) != std::string_view::npos;
  if (has_hole || (session.ran_out() && as_text(job.bytes).ends_with(std::string_view(zeros.data(), 8))))
    fail_file(job.file, "its JPEG data is damaged: a part of it is zeros, as after a stopped download");
  if (session.ran_out() && (!complete || has_surplus)) fail_file(job.file, "its JPEG data is cut short");
  if (!has_surplus) return;
  warn_file("jpeg-unused-data", job.file, session.unused_bytes, " bytes of its JPEG data belong to no pixel, so it ",
            "may be damaged; look at it, and replace it or save it again");
}

/// If only a region is wanted, the inverse DCT is skipped outside it. The pixels are the same as in a full decode.
inline Tensor<std::uint8_t> decode_jpeg(Decoding& job) {
  JpegSession<jpeg_decompress_struct> session(job.file);
  jpeg_decompress_struct* jpeg = &session.state;
  session.run([&] {
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, reinterpret_cast<const unsigned char*>(job.bytes.data()), job.bytes.size());
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
  });
  const Index height = jpeg->image_height;
  const Index width = jpeg->image_width;
  job.check_size(height, width, jpeg->num_components);
  job.orientation = orientation_of(*jpeg);
  session.unused_bytes = 0;  // Padding among the header's segments is harmless.
  const auto bytes_read = [&] { return job.bytes.size() - (session.ran_out() ? 0 : jpeg->src->bytes_in_buffer); };
  const std::size_t header_size = bytes_read();

  // A file with no end marker is read whole, so that it is refused in every epoch or in none.
  const bool turned = job.options.upright && job.orientation != 1;
  if (job.choose != nullptr && !turned && as_text(job.bytes).ends_with("\xFF\xD9"))
    job.region = (*job.choose)(height, width);
  const Region wanted = job.region.value_or(Region{0, 0, height, width});
  constexpr Index margin = 8;  // colour is interpolated between neighbours, which must be decoded too
  auto left = static_cast<JDIMENSION>(std::max<Index>(wanted.left - margin, 0));
  auto columns = static_cast<JDIMENSION>(std::min(wanted.left + wanted.width + margin, width)) - left;
  session.run([&] {
    jpeg_start_decompress(jpeg);
    if (std::cmp_less(columns, width)) jpeg_crop_scanline(jpeg, &left, &columns);
    if (wanted.top > 0) jpeg_skip_scanlines(jpeg, static_cast<JDIMENSION>(wanted.top));
  });

  const Index channels = jpeg->output_components;
  auto image = job.allocate<std::uint8_t>(wanted.height, columns, channels);
  session.run([&] {
    for (Index y = 0; y < wanted.height; ++y) {
      JSAMPROW row = &image[y * columns * channels];
      jpeg_read_scanlines(jpeg, &row, 1);
    }
  });
  if (!job.region) check_ending(session, job, as_text(job.bytes.first(bytes_read())).substr(header_size));
  if (job.region) job.region = Region{0, wanted.left - left, wanted.height, wanted.width};
  return channels == 4 ? rgb_of_inks(image, jpeg->saw_Adobe_marker != 0, job.recycler) : std::move(image);
}

}  // namespace detail

/// Writes a grey or RGB image, at a quality from 1 to 100.
inline void write_jpeg(const Tensor<std::uint8_t>& image, const std::filesystem::path& file, int quality = 90) {
  const Shape& shape = image.shape();
  detail::check_writable(shape, shape.rank() == 3 && (shape[2] == 1 || shape[2] == 3), "1 or 3 channels", file);
  detail::check_option(quality >= 1 && quality <= 100, "a JPEG's quality", quality, "from 1 to 100");
  const detail::Pixels pixels = detail::pixels_of(image);
  unsigned char* encoded = nullptr;
  unsigned long size = 0;
  detail::JpegSession<jpeg_compress_struct> session(file);
  jpeg_compress_struct* jpeg = &session.state;
  session.run([&] {
    jpeg_create_compress(jpeg);
    jpeg->image_height = static_cast<JDIMENSION>(pixels.height);
    jpeg->image_width = static_cast<JDIMENSION>(pixels.width);
    jpeg->input_components = static_cast<int>(pixels.channels);
    jpeg->in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_mem_dest(jpeg, &encoded, &size);
    jpeg_start_compress(jpeg, TRUE);
    for (Index y = 0; y < pixels.height; ++y) {
      auto* row = const_cast<JSAMPROW>(pixels.at(y, 0));  // libjpeg only reads it
      jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
  });
  const std::unique_ptr<unsigned char, void (*)(void*)> owned(encoded, &std::free);
  detail::os::write_file(file, {reinterpret_cast<const char*>(encoded), size});
}

}  // namespace millrace
