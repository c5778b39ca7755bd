#pragma once

#include <charconv>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace example {

/// Returns whether all of `text` is a number. The conversions of cxxopts would read "0.5x" as 0.5, and their errors do
/// not name the flag.
bool parse_number(const std::string& text, auto& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// The parts of a list, such as the names in a flag's value.
std::vector<std::string> parts_of(const std::string& list, char separator = ',');

/// The reverse of `parts_of`.
std::string joined(const std::vector<std::string>& parts, char separator = ',');

/// Binds flags to variables, and makes a `--help` from them. cxxopts does the parsing, in command_line.cpp, so that it
/// is compiled once for all the programs.
class CommandLine {
 public:
  explicit CommandLine(std::string about);

  /// The flags that are added from now on stand under this heading in the help.
  void group(const char* heading) { group_ = heading; }

  /// `--name VALUE` or `--name=VALUE` sets `variable`.
  template <class T>
  void flag(const char* name, const char* value_name, T& variable, const char* help) {
    add(name, value_name, help, [&variable](const std::string& text) { return convert(text, variable); });
  }

  /// `--name` alone sets `variable`.
  void toggle(const char* name, bool& variable, const char* help);

  /// `--name` alone calls `action`.
  void action(const char* name, std::function<void()> action, const char* help);

  /// Collects the arguments that are not flags, which are otherwise an error.
  void positional(std::vector<std::string>& arguments) { positional_ = &arguments; }

  /// Returns false if it printed the help, and there is nothing more to do.
  bool parse(int count, char** arguments);

  /// Those of some flags that `parse` found. A group's heading stands for all its flags.
  std::vector<std::string> given(std::initializer_list<std::string_view> flags) const;

  bool has(std::string_view flag) const { return !given({flag}).empty(); }

 private:
  using Setter = std::function<bool(const std::string&)>;  // returns false for a bad value

  struct Flag {
    std::string name;        // without its dashes
    std::string value_name;  // empty for a toggle
    std::string help;
    std::string group;
    Setter set;
    bool is_given = false;
  };

  void add(const char* name, const char* value_name, const char* help, Setter set);

  template <class T>
  static bool convert(const std::string& text, std::optional<T>& variable) {
    return convert(text, variable.emplace());
  }

  static bool convert(const std::string& text, std::string& variable);
  static bool convert(const std::string& text, bool& variable);  // true or false
  static bool convert(const std::string& text, char& variable);  // one character, or tab

  /// Each use of the flag adds one KEY=VALUE.
  static bool convert(const std::string& text, std::map<std::string, std::string>& variable);

  /// A list has commas between its values.
  template <class T>
  static bool convert(const std::string& text, std::vector<T>& variable) {
    variable.clear();
    for (const std::string& part : parts_of(text)) {
      if (!convert(part, variable.emplace_back())) return false;
    }
    return !variable.empty();
  }

  template <class T>
  static bool convert(const std::string& text, T& variable) {
    return parse_number(text, variable);
  }

  std::string about_;
  std::string group_;
  std::vector<Flag> flags_;
  std::vector<std::string>* positional_ = nullptr;
};

/// Turns an exception into one message and a failing exit status.
int guarded(void (*program)(int, char**), int count, char** arguments);

/// An example's `main`. `Flags` has the text `about`, binds its members in its constructor, and refuses wrong uses in
/// `check`.
template <class Flags, void (*Program)(const Flags&)>
int run(int count, char** arguments) {
  const auto parse_and_run = [](int size, char** words) {
    CommandLine line(Flags::about);
    Flags flags(line);
    if (!line.parse(size, words)) return;
    flags.check(line);
    Program(flags);
  };
  return guarded(parse_and_run, count, arguments);
}

}  // namespace example
