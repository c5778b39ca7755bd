// A libFuzzer target for the parser that MILLRACE_PARSER names. See tests/fuzz/run.

#include <fstream>
#include <millrace/core/os/system.hpp>

#include "fuzz/forged_files.hpp"
#include "fuzz/library_readers.hpp"
#include "fuzz/parsers.hpp"
#include "fuzz/text_parsers.hpp"

namespace {

void (*parse)(mr::detail::Bytes) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
/// Checks that the parser reads its examples, and puts them into the corpus folder, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const fuzz::NoWarnings quiet;
  for (const auto& list : {fuzz::parsers(), fuzz::text_parsers(), fuzz::library_readers(), fuzz::forged_files()}) {
    for (const fuzz::Parser& parser : list) {
      if (parser.name != mr::detail::os::environment_variable("MILLRACE_PARSER")) continue;
      parse = parser.parse;
      const std::filesystem::path corpus = (*arguments)[*count - 1];
      for (std::size_t i = 0; i < parser.examples.size(); ++i) {
        parse(test::bytes_of(parser.examples[i]));
        std::ofstream(corpus / std::to_string(i), std::ios::binary) << parser.examples[i];
      }
    }
  }
  if (parse == nullptr) throw mr::Error("MILLRACE_PARSER names no parser");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const fuzz::NoWarnings quiet;
  try {
    parse(std::as_bytes(std::span(data, size)));
  } catch (const mr::FileError&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
