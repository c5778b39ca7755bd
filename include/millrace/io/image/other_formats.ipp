#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/io/image/other_formats.hpp>
#include <millrace/io/npy.hpp>
#include <string>
#include <string_view>

namespace millrace::detail {

MILLRACE_HOT_API PixelType pixel_type_in(const NpyFile& array) {
  const std::string_view code = array.type();
  if (code.size() == 2 && code.find_first_of("uib") == 0 && code.find_last_of("1248") == 1)
    return integer_pixel_type(code[0] == 'i', to_size(code[1] - '0'));
  if (code != "f2" && code != "f4" && code != "f8") array.refuse_type();
  return code == "f8" ? PixelType::float64 : PixelType::float32;
}

MILLRACE_HOT_API StoredImage decode_npy_image(const Decoding& job) {
  const NpyFile array(job.bytes, job.file);
  return with_pixel_type(pixel_type_in(array),
                         [&]<class T>(T) { return job.image_of(array.decode<T>(job.options.max_bytes)); });
}

MILLRACE_API const char* unsupported_kind(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  if (bytes.starts_with("version https://git-lfs")) return "a Git LFS pointer, not the image; run git lfs pull";
  if (bytes.starts_with("GIF8")) return "a GIF, which is not supported; convert it to PNG";
  const std::string start = lower_case(bytes.substr(0, 256));
  const auto has = [&](std::string_view part) { return start.find(part) != std::string::npos; };
  if (bytes.starts_with("RIFF") && has("webp")) return "a WebP image, which is not supported; convert it to PNG";
  if (start.find("ftyp") == 4) return "a HEIC or AVIF image, or a video, which is not supported; convert it to PNG";
  if (start.find("jp  ") == 4) return "a JPEG 2000 image, which is not supported; convert it to PNG";
  if (has("dicm")) return "a DICOM file, which is not supported; give it a reader of your own";
  if (has("<html") || has("<!doctype html")) return "an HTML page, not an image";
  if (has("<svg") || has("<?xml")) return "XML text, not an image";
  if (bytes.starts_with("PK")) return "a zip archive, as an .npz file is, and not an image; unzip it";
  if (bytes.starts_with("\x1F\x8B")) return "compressed with gzip; unpack it with gunzip";
  if (bytes.starts_with("%PDF")) return "a PDF document, not an image";
  return "not a PNG, JPEG, TIFF, BMP, PNM or .npy file";
}

}  // namespace millrace::detail
