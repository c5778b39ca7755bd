#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <millrace/io/element_type.hpp>
#include <millrace/io/other_weight_formats.hpp>
#include <string>
#include <string_view>

// What the header of a safetensors file may claim: see docs/file-formats.md.
namespace millrace::detail {

inline constexpr std::uint64_t header_limit = std::uint64_t{32} << 20U;

/// The header of a model or a checkpoint starts like this. It has no limit on its length, because it holds the notes.
inline constexpr std::string_view own_header_start = R"({"__metadata__":{"layers":"[)";

/// What is wrong with a file of `size` bytes that begins with `start`, or else nothing.
inline std::string fault_in_start(Bytes start, std::size_t size) {
  // A header's length can look like another format's short signature, so the signatures come second.
  if (start.size() < 9 || start[7] != std::byte{} || start[8] != std::byte{'{'}) {
    const std::string_view format = other_weight_format(as_text(start.first(std::min(start.size(), signature_bytes))));
    return text("it is not a safetensors file", format.empty() ? "" : ": it is ", format);
  }
  const auto length = read_number<std::uint64_t>(start.data(), std::endian::little);
  if (length > size - 8) return "it is cut short, inside its header";
  if (length <= header_limit + 16 * (size - 8 - length) || as_text(start.subspan(8)).starts_with(own_header_start))
    return {};
  return text("its header of ", byte_size(length), " is over the limit of ", byte_size(header_limit),
              " plus 16 times the size of its tensors");
}

/// The bytes in one element of a type such as "BF16" or "F8_E4M3". It is 0 for a type that is unknown or packed.
inline std::size_t bytes_in_type(std::string_view type) {
  if (type == "BOOL") return 1;
  type.remove_prefix(std::min(type.find_first_of("123456789"), type.size()));
  std::size_t bits = 0;
  std::from_chars(type.data(), type.data() + type.size(), bits);
  return bits / 8;
}

}  // namespace millrace::detail
