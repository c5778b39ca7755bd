#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/npy.hpp>
#include <span>
#include <string>
#include <string_view>

// Tells the formats apart by their leading bytes, because an extension such as .mat says little.
namespace millrace::detail {

inline constexpr std::size_t mat_header_size = 128;

enum class MatVersion : std::uint8_t { not_mat, v4, v5, v73 };

/// Enough of a file's start for the functions below. A file that cannot be opened is an error.
inline std::string leading_bytes(const std::filesystem::path& file) {
  std::string start(mat_header_size, '\0');
  start.resize(os::InputFile(file).read(std::as_writable_bytes(std::span(start))));
  return start;
}

/// Versions 5, 6 and 7 share one format.
inline MatVersion mat_version(std::string_view start) {
  using namespace std::string_view_literals;
  // Version 4 has no signature. It starts with a number below 2000, in either byte order.
  if (start.size() >= 20 && ((start.substr(2, 2) == "\0\0"sv && start[1] == 0) || start.starts_with("\0\0\3"sv) ||
                             start.starts_with("\0\0\4"sv))) {
    return MatVersion::v4;
  }
  if (start.size() < mat_header_size) return MatVersion::not_mat;
  const std::string_view mark = start.substr(mat_header_size - 4, 4);
  if (mark == "\0\1IM"sv || mark == "\1\0MI"sv) return MatVersion::v5;
  return mark == "\0\2IM"sv || mark == "\2\0MI"sv ? MatVersion::v73 : MatVersion::not_mat;
}

/// Says what a file seems to be, and how to read it. `wanted` is a phrase such as "a MAT file".
[[noreturn]] inline void refuse_array_format(const std::filesystem::path& file, std::string_view start,
                                             const char* wanted) {
  const auto refuse_if = [&](bool found, const char* format, const char* cure) {
    if (found) fail_file(file, "it is ", format, ", and not ", wanted, "; ", cure);
  };
  if (start.empty()) fail_file(file, "it is empty");
  if (start.starts_with("MATLAB ") && start.size() < mat_header_size)
    fail_file(file, "it is cut short, inside its header");
  refuse_if(start.starts_with("\x89HDF"), "a plain HDF5 file", "read it with read_hdf5");
  refuse_if(mat_version(start) == MatVersion::v5, "a MAT file of version 5 to 7", "read it with read_mat");
  refuse_if(mat_version(start) == MatVersion::v73, "a MAT file of version 7.3", "read it with read_mat");
  refuse_if(start.starts_with(npy_signature), "an .npy file", "read it with read_npy");
  refuse_if(start.starts_with("PK"), "a zip archive", "unzip it, or read it with read_npz if NumPy wrote it");
  refuse_if(start.starts_with("\x1F\x8B"), "compressed with gzip", "unpack it with gunzip");
  refuse_if(start.starts_with("\x0E\x03\x13\x01"), "an HDF4 file", "convert it with h4toh5");
  refuse_if(start.starts_with("CDF"), "a classic netCDF file", "convert it with nccopy -k netCDF-4");
  refuse_if(start.starts_with("# Created by Octave") || start.starts_with("Octave-1-"), "in Octave's own format",
            "in Octave, save it again with save -v7");
  refuse_if(start.starts_with("version https://git-lfs"), "a Git LFS pointer", "fetch the data with git lfs pull");
  refuse_if(start.starts_with('<'), "an HTML or XML page", "download it again");
  refuse_if(start.find_first_not_of("0123456789+-.eE,\t\r\n ") == std::string_view::npos, "text, as save -ascii writes",
            "read it with read_csv");
  fail_file(file, "it is not ", wanted);
}

}  // namespace millrace::detail
