#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <millrace/core/error.hpp>
#include <millrace/core/printable.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Millrace had to guess, or dropped or clipped something.
struct Warning {
  std::string kind{};     ///< a fixed name for the cause, such as "csv-totals"; the manual lists them
  std::string message{};  ///< names the file or layer, and the option that settles the matter

  bool operator==(const Warning&) const = default;
};

/// A warning that `throw_warning` turned into an error.
class WarningError : public Error {
 public:
  using Error::Error;
};

/// Takes each distinct warning once. It is called on the thread that met the cause, one call at a time. An exception
/// from it ends the operation that warned.
using WarningHandler = std::function<void(const Warning&)>;

/// Sets the handler for the whole process, and returns the previous one. An empty handler stands for `print_warning`.
WarningHandler set_warning_handler(WarningHandler handler);

/// The default handler, which writes to standard error. It shows the first ten warnings of each kind.
void print_warning(const Warning& warning);

/// The handler that turns each warning into a `WarningError`.
[[noreturn]] void throw_warning(const Warning& warning);

/// Sends a warning of your own, such as a reader's, to wherever Millrace's go.
void emit_warning(const Warning& warning);

namespace detail {

void raise_warning(std::string_view kind, std::initializer_list<Piece> message);

template <class... Pieces>
MILLRACE_INLINE void warn(std::string_view kind, const Pieces&... pieces) {
  raise_warning(kind, {pieces...});
}

template <class... Pieces>
MILLRACE_INLINE void warn_file(std::string_view kind, const std::filesystem::path& file, const Pieces&... pieces) {
  raise_warning(kind, {file, ": ", pieces...});
}

/// Adds a warning to a list, unless the list has it already. A list holds ten warnings of each kind, and then one that
/// says that there were more.
void add_warning(std::vector<Warning>& list, const Warning& warning);

/// Collects the warnings of one run: those of all threads while it lives, and those since the previous run ended, such
/// as the ones from opening the data.
class WarningLog {
 public:
  WarningLog();
  ~WarningLog();
  WarningLog(const WarningLog&) = delete;
  WarningLog& operator=(const WarningLog&) = delete;

  /// Moves the warnings that have arrived since the last call to `list`.
  void move_to(std::vector<Warning>& list);

 private:
  std::vector<Warning> arrived_;
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/warning.ipp>
#endif
