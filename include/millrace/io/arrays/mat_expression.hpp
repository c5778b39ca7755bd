#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <string>
#include <string_view>
#include <vector>

// The name of a value inside a MAT file, in MATLAB's syntax: `trials(2).signal{3}`.
namespace millrace::detail {

struct MatStep {
  char opener = '.';                // '.', '(' or '{'
  std::string name{};               // of a variable or a field
  std::vector<Index> subscripts{};  // from 1; there are none for a colon
};

/// The first step names the variable.
inline std::vector<MatStep> parse_mat_expression(const std::string& expression, const std::filesystem::path& file) {
  const auto refuse = [&] {
    fail_file(file, '"', expression, "\" does not name a value; write it as x, s.field, s(2).field, c{3} or c{2,3}");
  };
  std::vector<MatStep> steps;
  const std::string whole = '.' + expression;
  for (std::string_view rest = whole; !rest.empty();) {
    MatStep& step = steps.emplace_back(MatStep{rest[0]});
    rest.remove_prefix(1);
    if (step.opener == '.') {
      step.name = rest.substr(0, rest.find_first_of(".({"));
      rest.remove_prefix(step.name.size());
      continue;
    }
    const std::size_t closer = rest.find(step.opener == '(' ? ')' : '}');
    if ((step.opener != '(' && step.opener != '{') || closer == std::string_view::npos) refuse();
    const std::string_view list = rest.substr(0, closer);
    rest.remove_prefix(closer + 1);
    if (trimmed(list) == ":") continue;
    for (std::size_t start = 0; start <= list.size();) {
      const std::size_t comma = std::min(list.find(',', start), list.size());
      const std::string number(trimmed(list.substr(start, comma - start)));
      const char* last = number.data() + number.size();
      const auto [end, error] = std::from_chars(number.data(), last, step.subscripts.emplace_back());
      if (error != std::errc() || end != last) refuse();
      start = comma + 1;
    }
  }
  return steps;
}

/// Whether `name` matches a pattern in which each `*` stands for any run of characters.
inline bool matches_pattern(std::string_view name, std::string_view pattern) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return name == pattern;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (name.remove_prefix(star);;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + star);
  }
}

/// The position of the one name that matches. Of a name that a file repeats, MATLAB loads the last.
inline std::size_t find_mat_name(const std::vector<std::string>& names, const std::string& pattern, const char* noun,
                                 const std::filesystem::path& label) {
  std::vector<std::string> matching;
  std::size_t position = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!matches_pattern(names[i], pattern)) continue;
    if (matching.empty() || names[i] != matching[0]) matching.push_back(names[i]);
    position = i;
  }
  if (matching.empty()) refuse_missing(label, noun, pattern, names);
  if (matching.size() > 1)
    fail_file(label, '"', pattern, "\" must match one ", noun, ", but it matches ", abridged(matching));
  return position;
}

/// The column-major position that one subscript gives, or one subscript for each axis.
inline std::size_t mat_position(const std::vector<Index>& subscripts, const Shape& shape,
                                const std::filesystem::path& label) {
  const Shape extents = subscripts.size() == 1 ? Shape{shape.elements()} : shape;
  bool inside = std::ssize(subscripts) == extents.rank();
  Index position = 0;
  for (Index axis = extents.rank() - 1; inside && axis >= 0; --axis) {
    const Index subscript = subscripts[to_size(axis)];
    inside = subscript >= 1 && subscript <= extents[axis];
    if (inside) position = position * extents[axis] + subscript - 1;
  }
  if (!inside)
    fail_file(label, "it is ", shape, ", so it has no element ", joined(subscripts, ","), "; subscripts count from 1");
  return to_size(position);
}

}  // namespace millrace::detail
