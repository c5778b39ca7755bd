#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/io/arrays/array_formats.hpp>
#include <millrace/io/arrays/mat_framing.hpp>
#include <span>
#include <string>
#include <vector>

// Lists the variables of a MAT file of version 4 to 7, and finds out whether the file is whole.
namespace millrace::detail {

struct MatEntry {
  std::string name;  // empty for the data that MATLAB keeps for the file's objects
  MatExtent extent;
};

inline void require_bytes(const os::InputFile& in, std::size_t offset, std::uint64_t size,
                          const std::filesystem::path& file) {
  if (size > in.size() - offset)
    fail_file(file, "it is cut short: a variable takes ", size, " bytes, but only ", in.size() - offset, " are left");
}

/// Reads `Count` numbers of 32 bits.
template <std::size_t Count>
std::array<std::uint32_t, Count> words_at(const os::InputFile& in, std::size_t offset, std::endian order,
                                          const std::filesystem::path& file) {
  std::array<std::byte, 4 * Count> bytes{};
  if (bytes.size() > in.size() - offset) fail_file(file, "it is cut short, inside the header of a variable");
  in.seek(offset);
  in.read_exactly(bytes);
  std::array<std::uint32_t, Count> words{};
  for (std::size_t i = 0; i < Count; ++i) words[i] = read_number<std::uint32_t>(&bytes[4 * i], order);
  return words;
}

inline std::vector<MatEntry> mat4_directory(const os::InputFile& in, std::endian order, std::size_t max_bytes,
                                            const std::filesystem::path& file) {
  constexpr std::array<std::size_t, 6> value_sizes{8, 4, 4, 2, 2, 1};
  constexpr std::size_t header_size = 20;
  std::vector<MatEntry> entries;
  for (std::size_t offset = 0; offset < in.size(); offset += entries.back().extent.size) {
    const auto [type, rows, columns, complex, name_size] = words_at<5>(in, offset, order, file);
    if (type >= 2000 || type % 1000 / 10 >= value_sizes.size() || complex > 1 || name_size == 0 || name_size > 4096)
      fail_file(file, offset == 0 ? "it is not a MAT file" : "it is damaged, inside the header of a variable");
    const Shape shape{rows, columns};
    const std::size_t value_size = value_sizes[type % 1000 / 10] * (1 + complex);
    if (stored_size(shape, value_size) > in.size()) check_size_limit(shape, value_size, max_bytes, file);
    const std::uint64_t size = header_size + name_size + std::min(stored_size(shape, value_size), UINT64_MAX / 2);
    require_bytes(in, offset, size, file);
    std::string name(name_size, '\0');
    in.read_exactly(std::as_writable_bytes(std::span(name)));
    entries.push_back({name.substr(0, name.find('\0')), {offset, size}});
  }
  return entries;
}

inline std::vector<MatEntry> mat5_directory(const os::InputFile& in, std::endian order,
                                            const std::filesystem::path& file) {
  constexpr std::size_t tag_size = 8;
  std::vector<MatEntry> entries;
  for (std::size_t offset = mat_header_size; offset < in.size();) {
    const auto [type, size] = words_at<2>(in, offset, order, file);
    if (type != MAT_T_MATRIX && type != MAT_T_COMPRESSED)
      fail_file(file, "it is damaged: no variable starts at byte ", offset);
    require_bytes(in, offset + tag_size, size, file);
    const MatExtent extent =
        type == MAT_T_COMPRESSED ? MatExtent{offset + tag_size, size, true} : MatExtent{offset, tag_size + size};
    entries.push_back({MatFraming(in, extent, order, file).name(), extent});
    offset += tag_size + size;
  }
  return entries;
}

}  // namespace millrace::detail
