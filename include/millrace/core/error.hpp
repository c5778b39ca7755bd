#pragma once

#include <filesystem>
#include <initializer_list>
#include <millrace/core/text.hpp>
#include <stdexcept>
#include <string>

namespace millrace {

/// The base of every exception that Millrace throws. Its message shows control characters as escapes, such as `\x1b`.
class Error : public std::runtime_error {
 public:
  /// `what()` gives the message with its control characters escaped, apart from line breaks.
  explicit Error(const std::string& message);
  explicit Error(const char* message);
};

/// A tensor, a layer or a target does not have the shape that is needed.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// A sample cannot be read or used. An exception from your own reader is nested inside it.
class DataError : public Error {
 public:
  using Error::Error;
};

/// A file cannot be read or written, or its contents are damaged.
class FileError : public Error {
 public:
  /// The message is the file's path, and then the cause.
  FileError(const std::filesystem::path& file, const std::string& cause);
};

/// A device is missing, or cannot do what was asked.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The loss or a gradient is not finite. The model is as it was before the step.
class DivergenceError : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// Joins the pieces into one line, in which a line feed that a name holds is escaped too.
std::string message_of(std::initializer_list<Piece> pieces);

template <class Exception>
[[noreturn, gnu::cold, gnu::noinline]] void raise(std::initializer_list<Piece> message) {
  throw Exception(message_of(message));
}

#if defined(MILLRACE_COMPILED)
extern template void raise<Error>(std::initializer_list<Piece>);
extern template void raise<ShapeError>(std::initializer_list<Piece>);
extern template void raise<DataError>(std::initializer_list<Piece>);
extern template void raise<DeviceError>(std::initializer_list<Piece>);
#endif

[[noreturn]] void raise_about(const std::filesystem::path& file, std::initializer_list<Piece> cause);

template <class Exception = Error, class... Pieces>
[[noreturn]] MILLRACE_INLINE void fail(const Pieces&... pieces) {
  raise<Exception>({pieces...});
}

template <class... Pieces>
[[noreturn]] MILLRACE_INLINE void fail_file(const std::filesystem::path& file, const Pieces&... pieces) {
  raise_about(file, {pieces...});
}

/// Throws an `Error` in place of a `std::bad_alloc`. `activity` is a phrase such as "training".
[[noreturn]] void fail_for_memory(const char* activity);

/// Rejects an option's value: "beta1 is 1.5; it must be at least 0 and below 1".
inline void check_option(bool valid, const char* option, const Piece& value, const char* rule) {
  if (!valid) raise<Error>({option, " is ", value, "; it must be ", rule});
}

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/error.ipp>
#endif
