#pragma once

#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor.hpp>
#include <string>
#include <vector>

namespace millrace {

/// A text as numbers, for an `Embedding`.
struct Characters {
  Tensor<int> ids;                    ///< for each character of the text, its place in the alphabet
  std::vector<std::string> alphabet;  ///< the text's different characters in UTF-8, in the order of their code points
};

/// Reads a text file. Each line ends in a single line feed, however the file ends its lines. `encoding` is as in
/// `CsvOptions`.
Characters read_characters(const std::filesystem::path& file, const std::string& encoding = {});

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/characters.ipp>
#endif
