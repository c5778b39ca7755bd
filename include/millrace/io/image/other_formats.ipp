#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/io/image/other_formats.hpp>
#include <millrace/io/npy.hpp>
#include <string>
#include <string_view>

namespace millrace::detail {

MILLRACE_HOT_API AnyImage decode_npy_image(const Decoding& job) {
  const NpyFile array(job.bytes, job.file);
  const std::size_t limit = job.options.max_bytes;
  if (array.type() == "u1" || array.type() == "b1") return array.decode<std::uint8_t>(limit);
  if (array.type() == "u2") return array.decode<std::uint16_t>(limit);
  if (array.type() == "f4") return array.decode<float>(limit);
  return array.decode<double>(limit);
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
  if (bytes.starts_with("%PDF")) return "a PDF document, not an image";
  return "not a PNG, JPEG, TIFF, BMP, PNM or .npy file";
}

}  // namespace millrace::detail
