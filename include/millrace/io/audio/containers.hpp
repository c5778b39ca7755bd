#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <millrace/core/warning.hpp>
#include <span>
#include <string_view>

// libsndfile reads whatever part of a damaged file it can, and says nothing. These checks of the container notice that.
namespace millrace::detail {

[[noreturn]] inline void refuse_cut_off_sound(const std::filesystem::path& file) {
  fail_file(file, "the sound is cut off or damaged; copy it again, or leave it out");
}

/// The unsigned number in some bytes, of which any that lie past the end count as 0.
inline std::uint64_t number_at(std::string_view bytes, std::size_t at, std::size_t size, bool is_big_endian = false) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < size && at + i < bytes.size(); ++i)
    number |= std::uint64_t{static_cast<unsigned char>(bytes[at + i])} << 8 * (is_big_endian ? size - 1 - i : i);
  return number;
}

/// Tagging programs put these around any sound. libsndfile 1.2.0 then drops the end of a WAV file, and fails at the end
/// of a FLAC file.
inline std::string_view without_id3_tags(std::span<const std::byte> file) {
  std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  if (bytes.starts_with("ID3")) {
    std::size_t size = 0;
    for (std::size_t at = 6; at < 10; ++at) size = size << 7U | number_at(bytes, at, 1);
    const std::string_view rest = bytes.substr(std::min(10 + size, bytes.size()));
    if (rest.starts_with("RIFF") || rest.starts_with("fLaC")) bytes = rest;
  }
  constexpr std::size_t closing_tag = 128;
  if (bytes.starts_with("fLaC") && bytes.size() > closing_tag &&
      bytes.substr(bytes.size() - closing_tag).starts_with("TAG"))
    bytes.remove_suffix(closing_tag);
  return bytes;
}

/// Whether what follows a WAV file's samples is more samples, and not a chunk, a tag or filling.
inline bool seems_more_sound(std::string_view rest, bool is_big_endian) {
  if (rest.find_first_not_of('\0') == std::string_view::npos || rest.size() < 16) return false;
  if (rest[0] == '\0') rest.remove_prefix(1);  // It pads an odd size.
  const auto is_letter = [](char letter) { return letter >= ' ' && letter <= '~'; };
  const bool is_chunk =
      std::all_of(rest.begin(), rest.begin() + 4, is_letter) && number_at(rest, 4, 4, is_big_endian) <= rest.size();
  return !is_chunk && !rest.starts_with("ID3") && !rest.starts_with("TAG");
}

/// Compares the declared size of a WAV or AIFF file's samples with what the file holds.
inline void check_chunks(std::string_view bytes, const std::filesystem::path& file) {
  // A program that writes to a pipe cannot go back, and leaves a huge size.
  constexpr std::uint64_t unknown_size = 0x7F000000;
  const bool is_big_endian = bytes.starts_with("RIFX") || bytes.starts_with("FORM");
  std::uint64_t long_size = 0;
  for (std::size_t at = 12; at + 8 <= bytes.size();) {
    const std::string_view id = bytes.substr(at, 4);
    const std::uint64_t size = number_at(bytes, at + 4, 4, is_big_endian);
    if (id == "ds64") long_size = number_at(bytes, at + 16, 8);
    if (id != "data" && id != "SSND") {
      at += 8 + size + size % 2;
      continue;
    }
    const std::string_view held = bytes.substr(at + 8);
    const std::uint64_t declared = long_size > 0 ? long_size : size;
    if (declared > held.size() && (long_size > 0 || size < unknown_size)) refuse_cut_off_sound(file);
    const bool is_repaired = size == 0 && number_at(bytes, 4, 4) == 8;  // libsndfile knows its own unfinished files.
    if (declared >= held.size() || is_repaired || !seems_more_sound(held.substr(declared), is_big_endian)) return;
    const std::string cause =
        text("its header declares ", declared, " bytes of sound, but ", held.size(),
             " follow, as if the recorder had not finished the file; repair it in a sound editor");
    if (size == 0) fail_file(file, cause);
    return warn_file("sound-size", file, cause, ", because only the declared part is read");
  }
}

/// The checksum of an Ogg page, in which its own field counts as zeros.
inline std::uint32_t ogg_checksum(std::string_view page) {
  std::uint32_t crc = 0;
  for (std::size_t at = 0; at < page.size(); ++at) {
    if (at < 22 || at >= 26) crc ^= static_cast<std::uint32_t>(number_at(page, at, 1)) << 24U;
    for (int bit = 0; bit < 8; ++bit) crc = crc << 1U ^ (crc >> 31U) * 0x04C11DB7U;
  }
  return crc;
}

/// An Ogg file declares no length, but its pages have checksums, and the last one has a flag (RFC 3533).
inline void check_ogg_pages(std::string_view bytes, const std::filesystem::path& file) {
  constexpr std::size_t header_size = 27;
  bool has_ended = false;
  while (bytes.starts_with("OggS")) {
    const std::uint64_t flags = number_at(bytes, 5, 1);
    if (has_ended && (flags & 2U) != 0)
      fail_file(file, "it holds several sounds, one after another; save each in a file of its own");
    const std::size_t segments = number_at(bytes, header_size - 1, 1);
    std::size_t size = header_size + segments;
    for (std::size_t i = 0; i < segments; ++i) size += number_at(bytes, header_size + i, 1);
    if (size > bytes.size() || ogg_checksum(bytes.substr(0, size)) != number_at(bytes, 22, 4))
      refuse_cut_off_sound(file);
    has_ended = (flags & 4U) != 0;
    bytes.remove_prefix(size);
  }
  if (!has_ended) refuse_cut_off_sound(file);
}

/// A FLAC file needs no check here, because its decoder reports damage.
inline void check_container(std::string_view bytes, const std::filesystem::path& file) {
  const std::string_view magic = bytes.substr(0, 4);
  if (magic == "OggS") check_ogg_pages(bytes, file);
  if (magic == "RIFF" || magic == "RIFX" || magic == "RF64" || magic == "FORM") check_chunks(bytes, file);
}

}  // namespace millrace::detail
