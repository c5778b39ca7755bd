#pragma once

#include <cstddef>
#include <initializer_list>
#include <millrace/core/linkage.hpp>
#include <millrace/core/text.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// The endings of the files to take, in any case: ".dat", or {".tif", ".nii.gz"}. With none, all are taken.
class Extensions {
 public:
  Extensions() = default;

  /// Takes one ending, or several.
  Extensions(const char* one) : Extensions(std::string(one)) {}         // NOLINT(*-explicit-*)
  Extensions(const std::string& one) : Extensions(std::vector{one}) {}  // NOLINT(*-explicit-*)
  Extensions(std::initializer_list<std::string> some) : Extensions(std::vector(some)) {}
  Extensions(const std::vector<std::string>& some);  // NOLINT(*-explicit-*)

  /// Whether there is no ending, so that every file is taken.
  bool empty() const { return endings_.empty(); }

  /// The length of the ending that `name` has, or 0.
  std::size_t ending_of(std::string_view name) const;

  /// The endings as a list, for a message.
  friend std::string to_string(const Extensions& extensions) { return detail::joined(extensions.endings_); }

 private:
  std::vector<std::string> endings_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/extensions.ipp>
#endif
