#pragma once

#include <map>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/io/characters.hpp>
#include <millrace/io/element_type.hpp>
#include <millrace/io/text_file.hpp>

namespace millrace {

MILLRACE_API Characters read_characters(const std::filesystem::path& file, const std::string& encoding) {
  const std::vector<std::byte> bytes = detail::os::read_file(file);
  const detail::TextFile source(detail::as_text(bytes), encoding, file);
  if (source.assumed_windows_1252())
    detail::warn_file("text-encoding", file, "it is not UTF-8, so it is read as Windows-1252; set the encoding");
  const auto for_each_character = [&](const auto& visit) {
    for (std::string_view rest = source.text(); !rest.empty();) {
      const std::string_view before = rest;
      const bool is_return = detail::take_character(rest) == '\r';
      if (rest.size() == before.size()) detail::fail_file(file, "it is not valid text; set the encoding");
      if (!is_return || !rest.starts_with('\n'))
        visit(is_return ? "\n" : before.substr(0, before.size() - rest.size()));
    }
  };
  std::map<std::string_view, int> ids;
  Index count = 0;
  for_each_character([&](std::string_view character) {
    ids.try_emplace(character);
    ++count;
  });
  Characters result{Tensor<int>({count}), {}};
  for (auto& [character, id] : ids) {
    id = static_cast<int>(result.alphabet.size());
    result.alphabet.emplace_back(character);
  }
  int* next = result.ids.data();
  for_each_character([&](std::string_view character) { *next++ = ids.at(character); });
  return result;
}

}  // namespace millrace
