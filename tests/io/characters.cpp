#include <millrace/io/characters.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

TEST_CASE("a text gives the same characters however it was saved") {
  using namespace std::string_literals;
  const test::ScratchFolder folder;
  const auto check = [&](const std::string& bytes, const std::string& encoding = {}) {
    const mr::Characters text = mr::read_characters(folder.write("text.txt", bytes), encoding);
    CHECK((text.alphabet == std::vector<std::string>{"\n", "z", "é"}));
    CHECK((text.ids == mr::Tensor<int>({5}, {2, 1, 0, 0, 1})));
  };
  CHECK_SILENT(check("éz\n\nz"));
  CHECK_SILENT(check("\xEF\xBB\xBFéz\r\n\r\nz"));
  CHECK_SILENT(check("\xFF\xFE\xE9\0z\0\r\0\r\0z\0"s));
  CHECK_SILENT(check("\xE9z\n\nz", "ISO-8859-1"));
  CHECK_WARNS("[text-encoding]", check("\xE9z\n\nz"));
  CHECK_FAILS(mr::FileError, "it is binary", mr::read_characters(folder.write("text.gz", "\x1F\x8B\x08\0\0"s)));
}
