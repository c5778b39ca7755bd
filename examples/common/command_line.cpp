#include "command_line.hpp"

#define CXXOPTS_NO_REGEX  // <regex> takes seconds to compile
#include <algorithm>
#include <cctype>
#include <cxxopts.hpp>
#include <exception>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace example {

namespace {

/// A toggle's value is text, as every flag's is. This makes the help show the toggle without a value.
struct ToggleValue : cxxopts::values::standard_value<std::string> {
  bool is_boolean() const override { return true; }
};

cxxopts::ParseResult parse_with(cxxopts::Options& options, int count, char** arguments) {
  try {
    return options.parse(count, arguments);
  } catch (const cxxopts::exceptions::missing_argument&) {
    throw std::runtime_error(std::string(arguments[count - 1]) + " needs a value");
  }
}

}  // namespace

std::vector<std::string> parts_of(const std::string& list, char separator) {
  std::vector<std::string> parts;
  std::istringstream rest(list);
  for (std::string part; std::getline(rest, part, separator);) parts.push_back(part);
  return parts;
}

std::string joined(const std::vector<std::string>& parts, char separator) {
  std::string list;
  for (const std::string& part : parts) list += part + separator;
  if (!list.empty()) list.pop_back();
  return list;
}

CommandLine::CommandLine(std::string about) : about_(std::move(about)) {}

void CommandLine::add(const char* name, const char* value_name, const char* help, Setter set) {
  flags_.push_back({std::string(name).substr(2), value_name, help, group_, std::move(set)});
}

void CommandLine::toggle(const char* name, bool& variable, const char* help) {
  add(name, "", help, [&variable](const std::string& text) { return variable = text == "on"; });
}

void CommandLine::action(const char* name, std::function<void()> action, const char* help) {
  add(name, "", help, [action = std::move(action)](const std::string& text) {
    if (text == "on") action();
    return text == "on";
  });
}

bool CommandLine::convert(const std::string& text, std::string& variable) {
  variable = text;
  return !text.empty();
}

bool CommandLine::convert(const std::string& text, bool& variable) {
  variable = text == "true";
  return variable || text == "false";
}

bool CommandLine::convert(const std::string& text, char& variable) {
  const bool is_tab = text == "tab" || text == "\\t";
  variable = is_tab ? '\t' : text[0];
  return is_tab || text.size() == 1;
}

bool CommandLine::convert(const std::string& text, std::map<std::string, std::string>& variable) {
  const std::size_t equals = text.find('=');
  return equals != std::string::npos && variable.emplace(text.substr(0, equals), text.substr(equals + 1)).second;
}

bool CommandLine::parse(int count, char** arguments) {
  cxxopts::Options options(arguments[0], about_);
  options.allow_unrecognised_options().custom_help("").set_width(120).add_options()("h,help", "prints this help");
  std::vector<std::string> groups{""};
  for (const Flag& flag : flags_) {
    if (std::find(groups.begin(), groups.end(), flag.group) == groups.end()) groups.push_back(flag.group);
    const std::shared_ptr<cxxopts::Value> value =
        flag.value_name.empty() ? std::make_shared<ToggleValue>()->implicit_value("on") : cxxopts::value<std::string>();
    options.add_options(flag.group)(flag.name, flag.help, value, flag.value_name);
  }

  const cxxopts::ParseResult result = parse_with(options, count, arguments);
  // cxxopts reads a mistyped "-epochs" as six short flags, of which one is -h.
  const auto is_short_flag = [](const std::string& argument) { return argument.size() == 2 && argument[0] == '-'; };
  if (result.count("help") > 0 && std::none_of(result.unmatched().begin(), result.unmatched().end(), is_short_flag)) {
    std::cout << options.help(groups, false);
    return false;
  }
  for (const std::string& argument : result.unmatched()) {
    if (positional_ == nullptr || argument.starts_with('-'))
      throw std::runtime_error("unknown argument \"" + argument.substr(0, argument.find('=')) + "\"; see --help");
    positional_->push_back(argument);
  }
  for (const cxxopts::KeyValue& given : result.arguments()) {
    const auto flag = std::find_if(flags_.begin(), flags_.end(), [&](const Flag& f) { return f.name == given.key(); });
    if (!flag->set(given.value()))
      throw std::runtime_error('"' + given.value() + "\" is not a value for --" + flag->name + "; see --help");
    flag->is_given = true;
  }
  return true;
}

std::vector<std::string> CommandLine::given(std::initializer_list<std::string_view> flags) const {
  std::vector<std::string> found;
  for (const Flag& flag : flags_) {
    const std::string name = "--" + flag.name;
    const auto is_meant = [&](std::string_view wanted) { return wanted == name || wanted == flag.group; };
    if (flag.is_given && std::any_of(flags.begin(), flags.end(), is_meant)) found.push_back(name);
  }
  return found;
}

int guarded(void (*program)(int, char**), int count, char** arguments) {
  try {
    program(count, arguments);
    return 0;
  } catch (const std::exception& error) {
    std::string message = error.what();  // Millrace escapes the names in its own messages, but other libraries do not.
    std::replace_if(message.begin(), message.end(), [](unsigned char byte) { return std::iscntrl(byte) != 0; }, '?');
    std::cerr << "error: " + message + '\n';  // in one write, so that the lines of MPI's ranks do not mix
    return 1;
  }
}

}  // namespace example
