#pragma once

#include <array>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <string_view>

namespace millrace::detail {

/// Gives a file's bytes. If they start as a format that is often taken for CSV, it names the format and the cure
/// instead.
[[gnu::cold]] inline std::string_view unless_other_format(std::string_view bytes, const std::filesystem::path& file) {
  struct Format {
    std::string_view start;
    const char* advice;
  };
  static constexpr std::array<Format, 15> formats{{
      {"PK\3\4", "a spreadsheet or an archive; save it as CSV, or unzip it"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet or an archive; save it as CSV"},
      {"\x1F\x8B", "compressed with gzip; unpack it with gunzip"},
      {"BZh91AY&SY", "compressed with bzip2; unpack it with bunzip2"},
      {"\xFD\x37zXZ", "compressed with xz; unpack it with unxz"},
      {"\x28\xB5\x2F\xFD", "compressed with Zstandard; unpack it with unzstd"},
      {"\x93NUMPY", "a NumPy array; read it with read_npy"},
      {"PAR1\x15", "a Parquet file; save it as CSV"},
      {{"ARROW1\0", 7}, "an Arrow or Feather file; save it as CSV"},
      {"\x89HDF", "an HDF5 file; save it as CSV"},
      {"MATLAB 5.0 MAT", "a MAT-file; save it as CSV"},
      {"MATLAB 7.3 MAT", "a MAT-file; save it as CSV"},
      {"\x80\4\x95", "a Python pickle; save it as CSV"},
      {"\x80\5\x95", "a Python pickle; save it as CSV"},
      {"<!DOCTYPE ", "a web page, as a failed download can be; fetch the CSV file itself"},
  }};
  for (const Format& format : formats) {
    if (bytes.starts_with(format.start)) fail_file(file, "it is ", format.advice);
  }
  return bytes;
}

}  // namespace millrace::detail
