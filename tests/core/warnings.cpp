#include "support/warnings.hpp"

#include <iostream>
#include <millrace/core/table.hpp>
#include <millrace/core/warning.hpp>
#include <sstream>
#include <thread>

#include "support/checks.hpp"

namespace warning_tests {

using mr::detail::warn, mr::detail::warn_file;

TEST_CASE("a handler takes each distinct warning once, from any thread") {
  const doctest::String taken = test::warnings_of([] {
    const auto twice = [] {
      for (int i = 0; i < 2; ++i) warn_file("gap", "a.csv", "line ", 3, " is empty");
    };
    std::jthread(twice).join();
    twice();
    mr::emit_warning({"gap", "another"});
  });
  CHECK(taken == "[gap] a.csv: line 3 is empty\n[gap] another\n");
}

TEST_CASE("a warning that is turned into an error is one every time") {
  const mr::WarningHandler usual = mr::set_warning_handler(mr::throw_warning);
  for (int i = 0; i < 2; ++i) CHECK_FAILS(mr::WarningError, "a guess", warn("guess", "a guess"));
  mr::set_warning_handler(usual);
}

TEST_CASE("standard error gets ten warnings of a kind, and is told of the rest") {
  std::ostringstream out;
  auto* const usual = std::cerr.rdbuf(out.rdbuf());
  mr::set_warning_handler({});
  for (int i = 0; i < 1000; ++i) warn("many", "file ", i);
  warn("other", "the last");
  std::cerr.rdbuf(usual);
  const std::string lines = out.str();
  CHECK(std::count(lines.begin(), lines.end(), '\n') == 12);
  for (const char* line : {"warning: file 9\n", "further warnings of the kind \"many\"", "warning: the last\n"})
    CHECK(lines.find(line) != std::string::npos);
}

TEST_CASE("escape sequences in names are shown as text") {
  const std::string name = "c\x1b[2J\n\xC2\x9B\xFFté";
  const std::string shown = R"(c\x1b[2J\x0a\xc2\x9b\xffté)";
  CHECK_FAILS(mr::Error, shown.c_str(), mr::detail::fail("the class ", name));
  CHECK_FAILS(mr::FileError, R"(c\x1b[2J\x0a\xc2\x9bté)",
              mr::detail::fail_file(u8"c\x1b[2J\n\u009Bté", "it is damaged"));
#if !defined(_WIN32)  // A path on Windows is in UTF-16, and cannot hold an invalid byte.
  CHECK_FAILS(mr::FileError, shown.c_str(), mr::detail::fail_file(name, "it is damaged"));
#endif
  CHECK_WARNS(shown.c_str(), warn("name", name));
  CHECK(mr::detail::table({{name, "1"}}, 1) == shown + "  1\n");
  CHECK(std::string(mr::Error("two\nlines\a").what()) == "two\nlines\\x07");
}

}  // namespace warning_tests
