#pragma once

#include <doctest/doctest.h>

#include <millrace/core/warning.hpp>
#include <string>

namespace test {

/// The warnings that `action` gives, one on each line as "[kind] message". It is empty if there are none.
doctest::String warnings_of(const auto& action) {
  struct Restore {
    millrace::WarningHandler previous;
    ~Restore() { millrace::set_warning_handler(previous); }
  };
  std::string lines;
  const Restore restore{millrace::set_warning_handler(
      [&](const millrace::Warning& warning) { lines += '[' + warning.kind + "] " + warning.message + '\n'; })};
  action();
  return lines.c_str();
}

}  // namespace test

#define CHECK_WARNS(message, ...) \
  CHECK(test::warnings_of([&] { static_cast<void>(__VA_ARGS__); }) == doctest::Contains(message))
#define CHECK_SILENT(...) CHECK(test::warnings_of([&] { static_cast<void>(__VA_ARGS__); }) == "")
