#pragma once

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <millrace/core/os/files.hpp>
#include <millrace/io/image/decoding.hpp>
#include <string>
#include <vector>

namespace millrace {

namespace detail {

/// libpng's state, with its errors turned into exceptions.
class PngSession {
 public:
  PngSession(const std::filesystem::path& file, bool writing)
      : png((writing ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, this, &on_error,
                                                                         [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)),
        file_(file),
        writing_(writing) {
    if (info == nullptr) fail_file(file, "libpng cannot start");
  }

  PngSession(const PngSession&) = delete;
  PngSession& operator=(const PngSession&) = delete;
  ~PngSession() { writing_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr); }

  /// libpng leaves `calls` by a long jump, so they must hold nothing that has a destructor.
  [[gnu::noinline]] void run(FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {
      fail_file(file_, writing_ ? "cannot write it as PNG: " : "its PNG data is damaged: ",
                static_cast<const char*>(message_.data()));
    }
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngSession*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }

  const std::filesystem::path& file_;
  bool writing_;
  std::array<char, 200> message_{};
};

template <class T>
Tensor<T> read_png_rows(PngSession& session, Decoding& job, int passes) {
  png_structp png = session.png;
  const Index height = png_get_image_height(png, session.info);
  const Index width = png_get_image_width(png, session.info);
  const Index channels = png_get_channels(png, session.info);
  Tensor<T> image = job.allocate<T>(height, width, channels);
  session.run([&] {
    for (Index row = 0; row < passes * height; ++row)
      png_read_row(png, reinterpret_cast<png_bytep>(&image[row % height * width * channels]), nullptr);
    png_read_end(png, session.info);
  });
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, session.info, &size, &exif) != 0)
    job.orientation = exif_orientation(std::as_bytes(std::span(exif, size)));
  return image;
}

/// Gamma and colour profiles are left alone: the stored values are what is wanted.
inline StoredImage decode_png(Decoding& job) {
  PngSession session(job.file, false);
  png_structp png = session.png;
  png_infop info = session.info;
  Bytes rest = job.bytes;
  png_set_read_fn(png, &rest, [](png_structp from, png_bytep to, std::size_t count) {
    Bytes& left = *static_cast<Bytes*>(png_get_io_ptr(from));
    if (count > left.size()) png_error(from, "it is cut short");
    std::memcpy(to, left.data(), count);
    left = left.subspan(count);
  });
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  session.run([&] { png_read_info(png, info); });
  job.check_size(png_get_image_height(png, info), png_get_image_width(png, info), png_get_channels(png, info));

  int passes = 0;
  session.run([&] {
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
      job.options.indices ? png_set_packing(png) : png_set_palette_to_rgb(png);
    } else if (png_get_bit_depth(png, info) < 8) {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    png_set_swap(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  StoredImage image = png_get_bit_depth(png, info) == 16
                          ? StoredImage(read_png_rows<std::uint16_t>(session, job, passes))
                          : read_png_rows<std::uint8_t>(session, job, passes);
  image.has_alpha = image.channels() % 2 == 0;
  png_colorp colours = nullptr;
  int count = 0;
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) png_get_PLTE(png, info, &colours, &count);
  for (const png_color& colour : std::span(colours, to_size(count)))
    image.palette.push_back({colour.red, colour.green, colour.blue});
  return image;
}

inline void check_writable(const Shape& shape, bool channels_fit, const char* rule, const std::filesystem::path& file) {
  if (shape.rank() == 3 && shape.elements() > 0 && channels_fit) return;
  fail_file(file, "cannot write a ", shape, " tensor there: it must be height x width x ", rule);
}

/// The bytes of a PNG file. `file` is for errors.
template <class T>
std::string encode_png(const Tensor<T>& image, const std::filesystem::path& file) {
  static_assert(std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::uint16_t>,
                "millrace: a PNG holds uint8_t or uint16_t; put the image through cast<std::uint8_t>(255) first");
  constexpr std::array kinds{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                             PNG_COLOR_TYPE_RGB_ALPHA};
  check_writable(image.shape(), image.shape().rank() == 3 && image.shape()[2] <= 4, "1 to 4 channels", file);
  const Pixels<T> pixels = pixels_of(image);
  std::string encoded;
  PngSession session(file, true);
  png_set_write_fn(
      session.png, &encoded,
      [](png_structp to, png_bytep from, std::size_t count) {  // NOLINT(*-non-const-parameter)
        static_cast<std::string*>(png_get_io_ptr(to))->append(reinterpret_cast<const char*>(from), count);
      },
      [](png_structp) {});
  session.run([&] {
    png_set_IHDR(session.png, session.info, static_cast<png_uint_32>(pixels.width),
                 static_cast<png_uint_32>(pixels.height), 8 * sizeof(T), kinds[to_size(pixels.channels - 1)],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(session.png, session.info);
    png_set_swap(session.png);
    for (Index y = 0; y < pixels.height; ++y)
      png_write_row(session.png, reinterpret_cast<png_const_bytep>(pixels.at(y, 0)));
    png_write_end(session.png, nullptr);
  });
  return encoded;
}

}  // namespace detail

/// Writes 8-bit or 16-bit values exactly.
template <class T>
void write_png(const Tensor<T>& image, const std::filesystem::path& file) {
  detail::os::write_file(file, detail::encode_png(image, file));
}

}  // namespace millrace
