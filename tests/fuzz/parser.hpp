#pragma once

#include <filesystem>
#include <millrace/core/warning.hpp>
#include <millrace/io/element_type.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/files.hpp"
#include "support/scratch_folder.hpp"

namespace fuzz {

namespace detail = mr::detail;
using namespace std::string_literals;  // NOLINT(*-global-names-in-headers)

/// A parser, with good files to start from. Whatever it is given, a parser must return or throw a `FileError`.
struct Parser {
  std::string name;
  void (*parse)(detail::Bytes);
  std::vector<std::string> examples;
};

/// Drops the warnings for as long as it lives.
class NoWarnings {
 public:
  NoWarnings() = default;
  NoWarnings(const NoWarnings&) = delete;
  NoWarnings& operator=(const NoWarnings&) = delete;
  ~NoWarnings() { mr::set_warning_handler(previous_); }

 private:
  mr::WarningHandler previous_ = mr::set_warning_handler([](const mr::Warning& /*warning*/) {});
};

inline std::string written(const auto& write, const std::string& name = "file") {
  const test::ScratchFolder folder;
  write(folder / name);
  return folder.read(name);
}

/// For a reader that takes a path. The next call replaces the file.
inline std::filesystem::path on_disk(detail::Bytes bytes) {
  static const test::ScratchFolder folder;
  std::filesystem::remove(folder / "file");  // Some file systems sync a file that is truncated and written again.
  return folder.write("file", std::string(detail::as_text(bytes)));
}

/// Splits off the first line, which tells a reader what to read, so that the fuzzer varies that choice too.
inline std::pair<std::string, detail::Bytes> with_argument(detail::Bytes bytes) {
  const std::size_t end = detail::as_text(bytes).find('\n');
  if (end == std::string_view::npos) throw mr::FileError("input", "it has no argument");
  return {std::string(detail::as_text(bytes.first(end))), bytes.subspan(end + 1)};
}

}  // namespace fuzz
