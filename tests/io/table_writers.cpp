#include <array>
#include <cmath>
#include <cstdint>
#include <millrace/io/csv.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

// Random tables, written as other programs write them, must read back equal or say why they may not.
namespace table_writers_tests {

namespace {

using mr::detail::text;

enum class RowNames : std::uint8_t { none, empty_heading, no_heading };

struct Writer {
  const char* name = "";
  char delimiter = ',';
  const char* gap = "";
  RowNames row_names = RowNames::none;
  bool quotes = false;  // around all text
  char decimal = '.';
  const char* start = "";
  const char* line_end = "\n";
  const char* lone_gap = "";  // a row's only cell, if that is empty
};

constexpr std::array writers{
    Writer{.name = "pandas", .row_names = RowNames::empty_heading},
    Writer{.name = "pandas, index=False", .lone_gap = "\"\""},
    Writer{.name = "pandas, index_label=False", .row_names = RowNames::no_heading},
    Writer{.name = "pandas, tabs", .delimiter = '\t', .lone_gap = "\"\""},
    Writer{.name = "savetxt", .delimiter = ' ', .gap = "nan", .start = "# "},
    Writer{.name = "savetxt, commas", .gap = "nan"},
    Writer{.name = "write.table", .delimiter = ' ', .gap = "NA", .row_names = RowNames::no_heading, .quotes = true},
    Writer{.name = "write.table, bare", .delimiter = '\t', .gap = "NA", .row_names = RowNames::no_heading},
    Writer{.name = "write.csv", .gap = "NA", .row_names = RowNames::empty_heading, .quotes = true},
    Writer{.name = "write.csv2",
           .delimiter = ';',
           .gap = "NA",
           .row_names = RowNames::empty_heading,
           .quotes = true,
           .decimal = ','},
    Writer{.name = "Excel", .start = "\xEF\xBB\xBF", .line_end = "\r\n"},
    Writer{.name = "Excel, German", .delimiter = ';', .decimal = ',', .line_end = "\r\n"}};

struct Table {
  std::vector<std::string> names;
  std::vector<std::vector<double>> rows;
  bool dated = false;  // a column of dates comes first
  bool noted = false;  // a column of notes comes last
};

Table random_table(mr::Random& random, bool numbers_only) {
  Table table{.names = {},
              .rows = {},
              .dated = !numbers_only && random.chance(0.4),
              .noted = !numbers_only && random.chance(0.4)};
  const bool numbered = random.chance(0.2);
  for (mr::Index i = 0, count = random.integer(1, 4); i < count; ++i)
    table.names.push_back(text(numbered ? "" : "v", i));
  const double gaps = random.chance(0.3) ? 0 : random.uniform(0, 0.7);
  const double scale = std::pow(10.0, static_cast<double>(random.integer(0, 4)));
  table.rows.resize(static_cast<std::size_t>(random.integer(2, 8)), std::vector<double>(table.names.size()));
  for (std::vector<double>& row : table.rows) {
    for (double& value : row)
      value = random.chance(gaps) ? NAN : static_cast<double>(random.integer(-9999, 9999)) / scale;
  }
  if (table.names.size() == 1) table.rows.back()[0] = 0.25;  // A gap there would be a blank line at the file's end.
  return table;
}

std::string written(const Table& table, const Writer& writer, mr::Random& random) {
  const auto word = [&](const std::string& words) {
    return writer.quotes || words.find(writer.delimiter) != std::string::npos ? '"' + words + '"' : words;
  };
  std::string out = writer.start;
  std::vector<std::string> cells;
  const auto end_row = [&] {
    const std::string row = mr::detail::joined(cells, {&writer.delimiter, 1});
    out += (row.empty() ? writer.lone_gap : row) + writer.line_end;
    cells.clear();
  };
  if (writer.row_names == RowNames::empty_heading) cells.push_back(word(""));
  if (table.dated) cells.push_back(word("date"));
  for (const std::string& name : table.names) cells.push_back(word(name));
  if (table.noted) cells.push_back(word("note"));
  end_row();
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    constexpr std::array notes{"ok", "a; b", "c, d", "e | f", "two words"};
    if (writer.row_names != RowNames::none) cells.push_back(word(text(writer.quotes ? i + 1 : i)));
    if (table.dated) cells.push_back(word(text("2024-01-1", i)));
    for (const double value : table.rows[i]) {
      std::string& cell = cells.emplace_back(std::isnan(value) ? writer.gap : text(value));
      std::replace(cell.begin(), cell.end(), '.', writer.decimal);
    }
    if (table.noted) cells.push_back(word(notes[random.bits() % notes.size()]));
    end_row();
  }
  return out;
}

bool is_equal(const mr::Tensor<double>& got, const Table& table, std::size_t first_column) {
  if (got.shape() != mr::Shape{table.rows.size(), table.names.size() - first_column}) return false;
  const double* value = got.data();
  for (const std::vector<double>& row : table.rows) {
    for (std::size_t column = first_column; column < row.size(); ++column, ++value) {
      if (std::isnan(row[column]) ? !std::isnan(*value) : *value != row[column]) return false;
    }
  }
  return true;
}

/// The words that a message must hold if this writer's table is ambiguous. They are empty if it is not.
std::vector<std::string> excuses(const Table& table, const Writer& writer, bool by_name) {
  std::vector<std::string> words;
  const bool one_column = table.names.size() == 1 && !table.dated && !table.noted;
  if (writer.row_names != RowNames::none && !by_name) words.emplace_back("set row_names");
  if (table.names[0] == "0" && !by_name) words.emplace_back("set header_line");
  if (one_column && writer.row_names == RowNames::none) words.emplace_back("blank line(s) were skipped");
  if (one_column && (writer.decimal == ',' || writer.row_names == RowNames::no_heading))
    words.emplace_back("decimal comma");
  const auto is_gap = [](double value) { return std::isnan(value); };
  if (std::all_of(table.rows.back().begin(), table.rows.back().end(), is_gap))
    words.insert(words.end(), {"set last_gaps", "no row of numbers"});
  const auto ends_in_gap = [](const std::vector<double>& row) { return std::isnan(row.back()); };
  const bool may_end_empty = !table.noted && std::string_view(writer.gap).empty();
  if (writer.row_names == RowNames::no_heading && may_end_empty &&
      std::all_of(table.rows.begin(), table.rows.end(), ends_in_gap))
    words.emplace_back("rows end in a separator");
  return words;
}

}  // namespace

TEST_CASE("random tables read back equal, or with a message that names the cause") {
  const test::ScratchFolder folder;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    mr::Random random(seed);
    const Writer& writer = writers[seed % writers.size()];
    const bool by_name = random.chance(0.6);
    const Table table = random_table(random, !by_name || std::string_view(writer.name).starts_with("savetxt"));
    const std::string contents = written(table, writer, random);
    const std::size_t first = by_name ? random.bits() % table.names.size() : 0;
    mr::CsvOptions options{.allow_missing = true};
    if (by_name) options.columns.assign(table.names.begin() + static_cast<std::ptrdiff_t>(first), table.names.end());

    mr::Tensor<double> got;
    std::string message;
    try {
      message =
          test::warnings_of([&] { got = mr::read_csv<double>(folder.write("a.csv", contents), options); }).c_str();
    } catch (const mr::FileError& error) {
      message = error.what();
    }
    INFO(
        text(writer.name, ", seed ", seed, ", columns ", mr::detail::joined(options.columns), '\n', contents, message));
    const std::vector<std::string> allowed = excuses(table, writer, by_name);
    const auto is_named = [&](const std::string& words) { return message.find(words) != std::string::npos; };
    CHECK((is_equal(got, table, first) || std::any_of(allowed.begin(), allowed.end(), is_named)));
    if (allowed.empty() && (writer.quotes || writer.row_names != RowNames::no_heading)) CHECK(message.empty());
  }
}

}  // namespace table_writers_tests
