#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/printable.hpp>

namespace millrace {

MILLRACE_API Error::Error(const std::string& message) : std::runtime_error(detail::printable_lines(message)) {}

MILLRACE_API Error::Error(const char* message) : std::runtime_error(detail::printable_lines(message)) {}

MILLRACE_API FileError::FileError(const std::filesystem::path& file, const std::string& cause)
    : Error(detail::printable(detail::utf8(file)) + ": " + cause) {}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_API std::string message_of(std::initializer_list<Piece> pieces) { return printable(Piece::join(pieces)); }

MILLRACE_API void fail_for_memory(const char* activity) { fail("out of memory while ", activity); }

MILLRACE_API void raise_about(const std::filesystem::path& file, std::initializer_list<Piece> cause) {
  throw FileError(file, message_of(cause));
}

}  // namespace millrace::detail
