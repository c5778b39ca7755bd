#pragma once

#include <cstdint>
#include <millrace/core/linkage.hpp>
#include <string>
#include <string_view>

namespace millrace::detail::os {

struct ConvertedText {
  enum class Status : std::uint8_t { complete, unknown_encoding, invalid_bytes };

  Status status = Status::complete;
  std::string text{};  ///< UTF-8. With invalid bytes, it ends on the line that has the first of them.
};

/// Converts `bytes` from the named encoding to UTF-8, with iconv or with Windows' own converter.
ConvertedText to_utf8(std::string_view bytes, const std::string& encoding);

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/encoding.ipp>
#endif
