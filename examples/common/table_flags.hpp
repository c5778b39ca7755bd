#pragma once

#include <millrace/data.hpp>

#include "command_line.hpp"

// The flags for the options that the readers of tables name in their errors and warnings. Most files need none.
namespace example {

/// `options` is a `CsvOptions` or a `LabelList`.
void add_layout_flags(CommandLine& line, auto& options) {
  line.flag("--encoding", "NAME", options.encoding,
            "the table's encoding, such as Shift_JIS (default: UTF-8, Windows-1252, or UTF-16 with a BOM)");
  line.flag("--delimiter", "CHAR", options.delimiter, "the character between its cells, or tab");
  line.flag("--header-line", "N", options.header_line, "the line that names its columns, from 1, or 0 if none does");
  line.flag("--data-line", "N", options.data_line, "the line on which its data starts");
  line.flag("--row-names", "true|false", options.row_names, "whether its first column holds row names");
}

inline void add_table_flags(CommandLine& line, millrace::CsvOptions& options) {
  line.group("Table");
  add_layout_flags(line, options);
  line.flag("--decimal", "CHAR", options.decimal, "the decimal mark, a point or a comma");
  line.flag("--footer-rows", "N", options.footer_rows, "rows to leave out at the end, such as totals");
  line.flag("--missing", "MARKERS", options.missing, "further markers of a gap, such as ?,-999");
  line.flag("--comments", "true|false", options.comments, "whether a line that starts with \"# \" is a comment");
  line.toggle("--skip-empty-rows", options.skip_empty_rows,
              "leaves out rows of bare separators, which are otherwise gaps");
  line.toggle("--short-rows", options.short_rows, "a row with too few cells lacks its last ones");
}

inline void add_label_list_flags(CommandLine& line, millrace::LabelList& list) {
  line.group("Label list");
  line.flag("--file-column", "NAME", list.file_column, "the list's column of files (default: the one that has them)");
  line.flag("--label-column", "NAME", list.label_column, "its column of classes (default: found from the names)");
  add_layout_flags(line, list);
  line.flag("--skip-missing", "true|false", list.skip_missing, "whether a label such as NA skips its file");
}

}  // namespace example
