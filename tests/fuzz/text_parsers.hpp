#pragma once

#include <millrace/data/sources/file_table.hpp>
#include <millrace/data/sources/label_list.hpp>
#include <millrace/data/sources/sequence_table.hpp>
#include <millrace/io/characters.hpp>
#include <millrace/io/csv.hpp>
#include <string>
#include <vector>

#include "fuzz/parser.hpp"

// The readers of texts and of tables with text in them. The property tests and the fuzzer share this list.
namespace fuzz {

/// The files that the lists and the tables name.
inline const std::filesystem::path& listed_folder() {
  static const test::ScratchFolder folder;
  if (folder.entries() == 0) {
    for (const char* name : {"a.png", "b.png", "in/cé.png", "in/a.txt"}) folder.write(name, "");
  }
  return folder.path();
}

inline void parse_label_list(detail::Bytes bytes) {
  static const mr::FileList files(listed_folder(), ".png");
  mr::LabelList list{.file = on_disk(bytes), .skip_missing = bytes.size() % 2 == 0};
  if (detail::as_text(bytes).starts_with('#')) list = {list.file, "file", "kind"};
  detail::listed_labels(list, files, ".png");
}

inline void parse_file_table(detail::Bytes bytes) {
  const mr::FileTable table(on_disk(bytes), "f",
                            {.folder = listed_folder(), .extensions = ".png", .csv = {.allow_missing = true}});
  table.classes("k");
  table.label_lists("k", '+');
  table.numbers<float>({"x"});
  table.labels({"y"});
}

inline void parse_sequence_table(detail::Bytes bytes) {
  const mr::SequenceTable table(on_disk(bytes), "id", {.csv = {.allow_missing = true}});
  table.step_classes("k");
  table.columns_except({"k"});
  table.steps<float>({"x", "y"});
  table.classes("k");
  table.numbers<float>({"y"});
}

/// The first line holds one letter for each option that is set.
inline void parse_with_csv_options(detail::Bytes bytes) {
  const auto [letters, table] = with_argument(bytes);
  mr::CsvOptions options{.allow_missing = true};
  for (const char letter : letters) {
    if (letter == 'c') options.columns = {"y", "x"};
    if (letter == ';' || letter == ' ') options.delimiter = letter;
    if (letter == 'h') options.header_line = 2;
    if (letter == 'n') options.header_line = mr::no_header;
    if (letter == 'd') options.data_line = 4;
    if (letter == 'f') options.footer_rows = 2;
    if (letter == 'm') options.missing = {"?", "-9"};
    if (letter == 'r' || letter == 'R') options.row_names = letter == 'r';
    if (letter == 'g' || letter == 'G') options.last_gaps = letter == 'g';
    if (letter == '#') options.comments = false;
    options.skip_empty_rows |= letter == 'e';
    options.short_rows |= letter == 's';
  }
  if (options.header_line == mr::no_header) options.columns.clear();
  mr::Tensor<float> numbers;
  detail::decode_csv(table, "file", options, detail::CsvDestination(numbers));
}

inline void parse_characters(detail::Bytes bytes) {
  const auto [encoding, text] = with_argument(bytes);
  mr::read_characters(on_disk(text), encoding);
}

inline std::vector<Parser> text_parsers() {
  return {
      {"label_list",
       parse_label_list,
       {"file,label\na.png,cat\nb,NA\nC:\\x\\in\\c\xE9.png,\"d\"\"og\"\n",
        "# R\n\"file\" \"kind\"\n\"1\" \"a\" 1\n\"2\" \"b\" 2\n", "Title\r\ncat;in/ce\xCC\x81.png\r\ndog;./a.png\r\n"}},
      {"file_table", parse_file_table, {"f;k;x;y\na.png;u+v;1,5;yes\nin/cé;;NA;0\nb;\"v\";3;TRUE\n"}},
      {"sequence_table", parse_sequence_table, {"id,x,k,y\n1,0.5,run,3\n2,,walk,4\n1,2e1,,3\n"}},
      {"csv_options",
       parse_with_csv_options,
       {"chdfm\nTitle\nx,y\nm,s\n1,?\n-9,4\nTotal,4\nEnd\n", "rg;\n;x;y\na;1;2\n;;\nb;3;4\n;;\n",
        "nes\n1,2,3\n,,\n4,5\n6,7,8\n"}},
      {"characters",
       parse_characters,
       {"Shift_JIS\n\x89\xB7\x93x\r\n",
        "UTF-8\n\xEF\xBB\xBF"
        "e\xCC\x81\xF0\x9F\x99\x82\r",
        "\n\xFF\xFE"
        "a\0\x3D\xD8\x42\xDE\n\0"s}}};
}

}  // namespace fuzz
