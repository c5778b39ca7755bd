#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <millrace/io/image/png.hpp>

// libjpeg's headers need those above, and come in this order.
#include <jpeglib.h>
// (kept apart, so that they are not sorted)
#include <jerror.h>

namespace millrace {

namespace detail {

/// libjpeg's state for reading or writing, with its errors turned into exceptions.
template <class State>
class JpegSession : jpeg_error_mgr {
 public:
  explicit JpegSession(const std::filesystem::path& file) : jpeg_error_mgr(), file_(file) {
    state.err = jpeg_std_error(this);
    error_exit = &leave;
    emit_message = &on_message;
  }

  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(common()); }

  /// libjpeg leaves `calls` by a long jump, so they must hold nothing that has a destructor.
  [[gnu::noinline]] void run(FunctionRef<void()> calls) {
    if (setjmp(exit_) != 0) explain();
    calls();
  }

  /// Whether the data ended before its end marker.
  bool ran_out() const { return ran_out_; }

  State state{};

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&state); }

  [[noreturn]] static void leave(j_common_ptr from) { std::longjmp(static_cast<JpegSession*>(from->err)->exit_, 1); }

  /// libjpeg only warns of damage, and fills in grey.
  static void on_message(j_common_ptr from, int level) {
    const int code = from->err->msg_code;
    if (level >= 0) return;
    if (code == JWRN_JPEG_EOF) static_cast<JpegSession*>(from->err)->ran_out_ = true;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) leave(from);
  }

  [[noreturn, gnu::cold]] void explain() {
    if (ran_out_) fail_file(file_, "its JPEG data is cut short");
    if (msg_code == JERR_BAD_PRECISION)
      fail_file(file_, "it is a ", msg_parm.i[0], "-bit JPEG, and only 8-bit ones can be read");
    if (msg_code == JERR_EMPTY_IMAGE)
      fail_file(file_, "its height is not in its header but in a DNL marker, which is not supported");
    std::array<char, JMSG_LENGTH_MAX> message{};
    format_message(common(), message.data());
    fail_file(file_, "libjpeg refuses it: ", static_cast<const char*>(message.data()));
  }

  const std::filesystem::path& file_;
  std::jmp_buf exit_{};
  bool ran_out_ = false;
};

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
  job.check_size<std::uint8_t>(height, width, jpeg->num_components);
  for (const jpeg_marker_struct* marker = jpeg->marker_list; marker != nullptr; marker = marker->next) {
    const Bytes data = std::as_bytes(std::span(marker->data, marker->data_length));
    if (data.size() > 6 && as_text(data).starts_with("Exif")) job.orientation = exif_orientation(data.subspan(6));
  }

  // A file with no end marker is read whole, so that it is refused in every epoch or in none.
  const bool turned = job.options.upright && job.orientation != 1;
  if (job.choose != nullptr && !turned && as_text(job.bytes).ends_with("\xFF\xD9"))
    job.region = (*job.choose)(height, width);
  const Region wanted = job.region.value_or(Region{0, 0, height, width});
  constexpr Index margin = 8;  // colour is interpolated between neighbours, which must be decoded too
  auto left = static_cast<JDIMENSION>(std::max<Index>(wanted.left - margin, 0));
  auto columns = static_cast<JDIMENSION>(std::min(wanted.left + wanted.width + margin, width)) - left;
  bool in_several_scans = false;
  session.run([&] {
    in_several_scans = jpeg_has_multiple_scans(jpeg) != 0;
    jpeg_start_decompress(jpeg);
    if (columns < width) jpeg_crop_scanline(jpeg, &left, &columns);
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
  if (in_several_scans && session.ran_out()) fail_file(job.file, "its JPEG data is cut short");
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
