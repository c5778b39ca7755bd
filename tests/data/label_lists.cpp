#include <millrace/data/sources/labelled_files.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace label_lists_tests {

namespace {

/// The classes that a list gives to a1.png, a2.png and "# 3.png", and then the kind of its first warning.
std::string classes(const std::string& contents, mr::LabelList list = {}) {
  const test::ScratchFolder folder;
  for (const char* name : {"a1.png", "a2.png", "# 3.png"}) folder.write(name, "");
  list.file = folder.write("labels.csv", contents);
  std::string out;
  const std::string warnings =
      test::warnings_of([&] {
        const mr::detail::LabelledFiles found(folder.path(), ".png", {.label_list = list}, true);
        for (const int label : found.labels) out += found.class_names[static_cast<std::size_t>(label)] + '|';
      }).c_str();
  return out + warnings.substr(0, warnings.find(']') + 1);
}

}  // namespace

TEST_CASE("a label list's row names do not become its classes") {
  const std::string from_r = "\"file\" \"label\" \"age\"\n\"1\" \"a1.png\" \"cat\" 3\n\"2\" \"a2.png\" \"dog\" 4\n";
  CHECK(classes(from_r) == "cat|dog|");
  CHECK(classes(from_r, {.file_column = "file", .label_column = "age"}) == "3|4|");
  CHECK(classes("\"kind\"\n\"a1.png\" \"cat\"\n\"a2.png\" \"dog\"\n") == "cat|dog|");
  CHECK(classes(",0,1\n0,a1.png,cat\n1,a2.png,dog\n") == "cat|dog|");
  const std::string bare = "file label age\n1 a1.png cat 3\n2 a2.png dog 4\n";
  CHECK(classes(bare) == "cat|dog|[csv-row-names]");
  CHECK(classes(bare, {.row_names = true}) == "cat|dog|");
  CHECK_FAILS(mr::FileError, "line 2: it has 3 cells, but the table has 4",
              classes("file name label age\na1.png cat 3\na2.png dog 4"));
}

TEST_CASE("a label list's first rows are not skipped because their files are missing") {
  CHECK_FAILS(mr::FileError, "line 1: \"a9\" is not among the files", classes("a9,emu\na8,dog\na1,cat\n"));
  CHECK_FAILS(mr::FileError, "line 1: \"gone\" is not among the files", classes("gone,cat\na1,cat\n"));
  CHECK_FAILS(mr::FileError, "line 2: \"gone\" is not among the files", classes("id,kind\ngone,emu\na1,cat\n"));
  CHECK_FAILS(mr::FileError, "line 2: \"x.gif\" is not among the files", classes("file,label\nx.gif,emu\na1.png,cat"));
  CHECK_FAILS(mr::FileError, "line 2: \"a9\" is not among the files", classes("file,label\na9,emu\na1.png,cat"));
  CHECK(classes("gone,emu\na1,cat\n") == "cat|[csv-header]");
  CHECK(classes("Bild,Art\na1,cat\n", {.header_line = 1}) == "cat|");
  CHECK(classes("Set,pets\nid,kind\na1,cat\n") == "cat|");
  CHECK(classes("file,label\nname,text\na1.png,cat\n") == "cat|[csv-units]");
  CHECK(classes("file,label\nname,text\na1.png,cat\n", {.data_line = 3}) == "cat|");
  CHECK(classes("file,label\n# a note\n# 3.png,emu\na1.png,cat\n") == "emu|cat|");
}

TEST_CASE("a missing label does not become a class in silence") {
  const std::string from_r = "\"file\",\"label\"\n\"a1.png\",\"cat\"\n\"a2.png\",NA\n";
  CHECK(classes(from_r) == "cat|NA|[label-missing]");
  CHECK(classes(from_r, {.skip_missing = true}) == "cat|");
  CHECK(classes(from_r, {.skip_missing = false}) == "cat|NA|");
  CHECK(classes("a1.png,none\na2.png,\"NA\"\n") == "none|NA|");
  CHECK(classes("a1.png,cat\na2.png,\n", {.skip_missing = true}) == "cat|");
}

TEST_CASE("one name does not become two classes in silence") {
  CHECK(classes("a1.png,café\na2.png,caf\xE9\n") == "cafÃ©|café|[label-encoding]");
  CHECK(classes("a1.png,caf\xE9\n", {.encoding = "windows-1252"}) == "café|");
  CHECK(classes("a1.png,cat\na2.png,Cat\n") == "cat|Cat|[label-case]");
}

}  // namespace label_lists_tests
