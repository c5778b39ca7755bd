#pragma once

#include <algorithm>
#include <millrace/data.hpp>
#include <string>
#include <vector>

namespace example {

/// Reads a further text as places in an earlier text's alphabet, which gains the characters that it lacks.
inline std::vector<int> read_in_alphabet(const std::string& file, const std::string& encoding,
                                         std::vector<std::string>& alphabet) {
  if (file.empty()) return {};
  const millrace::Characters text = millrace::read_characters(file, encoding);
  if (text.ids.size() < 2) throw millrace::FileError(file, "it needs two characters or more");
  std::vector<int> places;
  for (const std::string& character : text.alphabet) {
    places.push_back(static_cast<int>(std::ranges::find(alphabet, character) - alphabet.begin()));
    if (places.back() == std::ssize(alphabet)) alphabet.push_back(character);
  }
  std::vector<int> ids(text.ids.begin(), text.ids.end());
  for (int& id : ids) id = places[static_cast<std::size_t>(id)];
  return ids;
}

}  // namespace example
