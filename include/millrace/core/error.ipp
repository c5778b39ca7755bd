#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>

namespace millrace {

MILLRACE_API FileError::FileError(const std::filesystem::path& file, const std::string& cause)
    : Error(detail::text(file, ": ", cause)) {}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_API void raise_about(const std::filesystem::path& file, std::initializer_list<Piece> cause) {
  throw FileError(file, Piece::join(cause));
}

}  // namespace millrace::detail
