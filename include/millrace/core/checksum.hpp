#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace millrace::detail {

/// CRC-32C (Castagnoli), eight bytes at a time. Pass the previous result as `crc` to continue it.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t crc = 0);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/checksum.ipp>
#endif
