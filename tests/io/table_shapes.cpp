#include <cstdint>
#include <millrace/io/csv.hpp>
#include <millrace/io/write_csv.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace table_shapes_tests {

using namespace std::string_literals;

namespace {

/// The table as text, with a bar after each row, and then the kinds of its warnings.
template <class T = double>
std::string read(const std::string& contents, const mr::CsvOptions& options = {}) {
  const test::ScratchFolder folder;
  mr::Tensor<T> table;
  const std::string warnings =
      test::warnings_of([&] { table = mr::read_csv<T>(folder.write("table.csv", contents), options); }).c_str();
  std::string out;
  for (mr::Index i = 0; i < std::ssize(table); ++i)
    out += mr::detail::text(table[i], (i + 1) % table.shape()[1] == 0 ? '|' : ' ');
  for (std::size_t at = 0; (at = warnings.find("[csv-", at)) != std::string::npos; ++at)
    out += warnings.substr(at, warnings.find(']', at) + 1 - at);
  return out;
}

std::string level(const std::string& contents, mr::CsvOptions options = {}) {
  options.columns = {"level"};
  return read(contents, options);
}

}  // namespace

TEST_CASE("a header that leaves out the row names shifts no column") {
  const std::string from_r = "\"level\" \"valve\"\n\"1\" 10.5 0.1\n\"2\" 20.5 0.2\n";
  CHECK(level(from_r) == "10.5|20.5|");
  CHECK(read(from_r) == "10.5 0.1|20.5 0.2|");
  CHECK(level("\"level\"\t\"n\"\n\"Mazda RX4\"\tNA\tNA\n\"Fiat\"\t1,5\t2\n", {.allow_missing = true}) == "nan|1.5|");
  CHECK(level("\"level\",\"empty\"\n\"1\",5,\n\"2\",6,\n") == "5|6|");
  CHECK(level("\"note\" \"level\"\n\"1\" \"a 5\\\" pipe\" 7\n\"2\" \"b\" 8\n") == "7|8|");
  CHECK(level("level,valve\n1,5,\n2,6,\n") == "1|2|");

  const std::string bare = "level valve\n1 10.5 0.1\n2 20.5 0.2\n";
  CHECK(level(bare) == "10.5|20.5|[csv-row-names]");
  CHECK(level(bare, {.row_names = true}) == "10.5|20.5|");
  CHECK(level(bare, {.row_names = false}) == "1|2|");
  CHECK_FAILS(mr::FileError, "line 1: it has 2 heading(s) for 4 columns", level("level,b\n1,2,3,4\n5,6,7,8"));
}

TEST_CASE("an index is read as data only with a warning") {
  CHECK(level(",level\n0,1.5\n1,2.5") == "1.5|2.5|");
  CHECK(read(",level\n0,1.5\n1,2.5") == "0 1.5|1 2.5|[csv-row-names]");
  CHECK(read(",level\n0,1.5\n1,2.5", {.row_names = false}) == "0 1.5|1 2.5|");
  const std::string empty_last_column = "level,valve\n0,1.5,\n1,2.5,\n";
  CHECK(level(empty_last_column) == "0|1|[csv-row-names]");
  CHECK(level(empty_last_column, {.row_names = true}) == "1.5|2.5|");
  CHECK(level(empty_last_column, {.row_names = false}) == "0|1|");
  CHECK(read(",0,1\n0,1.5,7\n1,2.5,8", {.row_names = true}) == "1.5 7|2.5 8|");
}

TEST_CASE("a header that is too long shifts no column in silence") {
  CHECK_FAILS(mr::FileError, "line 2: it has 4 cells, but the table has 5 columns",
              level("time  flow rate  level  valve\n1  0.5  10.5  0.1\n2  0.6  20.5  0.2\n"));
  CHECK_FAILS(mr::FileError, "line 3: it has 2 cells", level("time level valve\n1 2 3\n4  6\n7 8 9"));
  CHECK(level("time level note\n1 2 ok\n4 5\n", {.short_rows = true}) == "2|5|");
  CHECK(level("time,level,note\n1,2\n4,5\n") == "2|5|[csv-short-rows]");
  CHECK(level("time,level,note\n1,2\n4,5,ok\n") == "2|5|");
}

TEST_CASE("a closing line of text adds no gap in silence") {
  const std::string report = "date,level\n2024-01-01,1.5\n2024-01-02\n2024-01-03,3.5\n\nEnd of report\n(3 rows)\n";
  CHECK(level(report, {.allow_missing = true}) == "1.5|nan|3.5|nan|nan|[csv-footer]");
  CHECK(level(report, {.allow_missing = true, .footer_rows = 2}) == "1.5|nan|3.5|");
  CHECK(level(report, {.allow_missing = true, .footer_rows = 0}) == "1.5|nan|3.5|nan|nan|");
}

TEST_CASE("a series keeps its gaps") {
  for (const char* contents : {"level,valve\n1.5,1\n,\n\n3.5,3\n,\n,\n", "level\n1.5\n\"\"\n3.5\n\n"}) {
    CHECK(level(contents, {.allow_missing = true, .last_gaps = false}) == "1.5|nan|3.5|");
    CHECK(level(contents) == "1.5|3.5|[csv-empty-rows]");
    CHECK(level(contents, {.allow_missing = true, .skip_empty_rows = true}) == "1.5|3.5|");
  }
  const std::string dated = "date,level,valve\n2024-01-01,,\n2024-01-02,NA,NA\n2024-01-03,3.5,0.3\n";
  CHECK(level(dated, {.allow_missing = true}) == "nan|nan|3.5|");
  CHECK_FAILS(mr::FileError, "line 2: column \"level\" holds \"\", which is a missing value", level(dated));
  CHECK(level("site,level\nnorth,\nsouth,2\n", {.allow_missing = true}) == "nan|2|");
  CHECK(read("x,y\n,0\n0,5\n", {.allow_missing = true}) == "nan 0|0 5|");
  CHECK(read(",\n1,2\n", {.allow_missing = true}) == "nan nan|1 2|");
  CHECK(level("level\n1.5\n\n3.5\n", {.allow_missing = true}) == "1.5|3.5|[csv-empty-rows]");
  CHECK(level("level\r\r\n1.5\r\r\n3.5\r\r\n") == "1.5|3.5|");

  std::string late = "date,level\n";
  for (int row = 0; row < 1500; ++row) late += "2024-01-01,\n";
  CHECK(level(late + "2024-01-02,7\n", {.allow_missing = true}).size() == 1500 * "nan|"s.size() + "7|"s.size());
}

TEST_CASE("bare separators below the data are ignored, with a warning if they could be gaps") {
  const char* contents = "level,valve\n1.5,1\n,\n,\n\n";
  CHECK(level(contents) == "1.5|");
  CHECK(level(contents, {.allow_missing = true}) == "1.5|[csv-last-gaps]");
  CHECK(level(contents, {.allow_missing = true, .last_gaps = true}) == "1.5|nan|nan|");
  CHECK(level("level,valve\n1.5,1\n\n\n", {.allow_missing = true}) == "1.5|");
}

TEST_CASE("rows of NaN that write_csv wrote read back, even at the end") {
  const test::ScratchFolder folder;
  mr::write_csv(mr::Tensor<double>({4, 1}, {NAN, 1.5, NAN, NAN}), folder / "one.csv", {"a"});
  CHECK(read(folder.read("one.csv"), {.allow_missing = true}) == "nan|1.5|nan|nan|");
  mr::write_csv(mr::Tensor<double>({3, 2}, {NAN, NAN, 1.5, 2, NAN, NAN}), folder / "two.csv", {"a", "b"});
  CHECK(read(folder.read("two.csv"), {.allow_missing = true}) == "nan nan|1.5 2|nan nan|");
}

TEST_CASE("the row that holds the requested names is the header") {
  CHECK(read("date,101,temp\n2024-01-01,1.5,2.5\n", {.columns = {"temp", "101"}}) == "2.5 1.5|");
  CHECK(read("0,1\n10.5,0.1\n20.5,0.2\n", {.columns = {"0"}}) == "10.5|20.5|");
  CHECK(read("Channels,1\ntime,1\n0,1.5\n1,2.5\n", {.columns = {"1"}}) == "1.5|2.5|");
  CHECK(read("Channels,2\n1,2\n0.5,1.5\n0.7,2.5\n", {.columns = {"2"}}) == "1.5|2.5|");
  for (const char* above :
       {"Sample rate,1000\nChannels,1\n", "Model,DPO\nRate,1e3\n\n", "Channel,level\nScale,0.5\n"}) {
    CHECK(level(above + "time,level\n0,1.5\n1,2.5\n"s) == "1.5|2.5|");
    CHECK(read(above + "time,level\n0,1.5\n1,2.5\n"s) == "0 1.5|1 2.5|");
  }
  CHECK(level("# made by savetxt\n# time level\n0 1.5\n1 2.5\n") == "1.5|2.5|");
  CHECK(level("#level,time\n1.5,0\n2.5,1\n") == "1.5|2.5|");
  CHECK_FAILS(mr::FileError, "no column named \"1\"; its columns are a, b", read("a,b\n1,2\n3,4", {.columns = {"1"}}));
  CHECK_FAILS(mr::FileError, "line 3: column \"level\" holds \"level\"", level("level,b\n1,2\nlevel,b\n3,4"));
}

TEST_CASE("an option says where the header is, or that there is none") {
  const std::string numbered = "0,1\n10.5,0.1\n";
  CHECK(read(numbered) == "0 1|10.5 0.1|[csv-header]");
  CHECK(read(numbered, {.header_line = 1}) == "10.5 0.1|");
  CHECK(read(numbered, {.header_line = mr::no_header}) == "0 1|10.5 0.1|");
  CHECK(read("time,1,2\n0,5,6\n") == "0 5 6|");
  CHECK(read("ERR,1.5\n2,3.5\n") == "2 3.5|[csv-header]");
  CHECK(read("\"a title\n7;8\n1,2\n3,4\n", {.header_line = mr::no_header, .data_line = 3}) == "1 2|3 4|");
  CHECK_FAILS(mr::FileError, "header_line is 9, but it has nothing on that line", read(numbered, {.header_line = 9}));
  CHECK_FAILS(mr::Error, "data_line is 1; it must be", read(numbered, {.header_line = 1, .data_line = 1}));
}

TEST_CASE("units and comments that look like rows are not dropped in silence") {
  CHECK(read("s,t\nm,s\n1,2\n", {.columns = {"s"}}) == "1|[csv-units]");
  CHECK(level("date,level\n,-\n2024-01-01,2\n") == "2|[csv-units]");
  CHECK(read("s,t\nm,s\n1,2\n", {.data_line = 3}) == "1 2|");
  const std::string commented = "id,level\n1,2\n# a note\n# 3,4\n5,6\n";
  CHECK(level(commented) == "2|6|[csv-comments]");
  CHECK(level(commented, {.comments = true}) == "2|6|");
  CHECK(level("id,level\n# 1,2\n# 3,4\n", {.comments = false}) == "2|4|");
  CHECK_FAILS(mr::FileError, "line 2 opens a quote", level("level,note\n1,\"5 inch\n2,b\n3,\"c\"\n"));
}

TEST_CASE("a delimiter inside a note does not split the table") {
  for (const char* contents : {"level,note\n1.5,ok\n2.5,a; b\n3.5,c; d\n", "level,note\n1.5,a|b\n2.5,c\td\n3.5,e\tf\n",
                               "A title, then\nanother, too\nlevel;n\n1,5;2\n2,5;3\n3,5;4\n",
                               "\"level\" \"note\"\n1,5 \"a; b\"\n2,5 \"c; d\"\n3,5 \"e; f\"\n"}) {
    CHECK(level(contents) == "1.5|2.5|3.5|");
  }
  CHECK(read("1,5 2,5\n3,5 4,5\n") == "1.5 2.5|3.5 4.5|");
  CHECK(level("level;n\n1.234;2\n") == "1.234|[csv-decimal]");
  CHECK(level("level;n\n1.234;2\n", {.decimal = ','}) == "1234|");
  CHECK(level("level\tn\n1.234\t2\n0,5\t3\n") == "1234|0.5|");
}

TEST_CASE("NaN is a missing value however it is spelt, and other markers can be named") {
  for (const char* nan : {"-nan", "+NaN", "-nan(ind)", "-1.#IND00", "<NA>"}) {
    CHECK_FAILS(mr::FileError, "which is a missing value", level("level\n1.5\n"s + nan));
    CHECK(level("level\n1.5\n"s + nan, {.allow_missing = true}) == "1.5|nan|");
  }
  const std::string marked = "level\n?\n1.5\n-999.0\n";
  CHECK_FAILS(mr::FileError, "holds \"?\", which is not a number; if it marks a gap", level(marked));
  CHECK(level(marked, {.allow_missing = true, .missing = {"?", "-999"}}) == "nan|1.5|nan|");
}

TEST_CASE("large numbers are exact, or do not change in silence") {
  CHECK_FAILS(mr::FileError, "line 3: column \"a\" holds \"-1.7e308\", which does not fit in float32",
              read<float>("a\n1.5\n-1.7e308"));
  CHECK_FAILS(mr::FileError, "does not fit in float64", read("a\n1e999"));
  CHECK(read<float>("a\n-Inf\n3.4028235e38") == "-inf|3.4028235e+38|");
  CHECK(read<std::int64_t>("t\n1700000000123456789\n1700000000123456790.0\n1.7e18\n-9223372036854775808") ==
        "1700000000123456789|1700000000123456790|1700000000000000000|-9223372036854775808|");
  CHECK(read<std::uint64_t>("t\n18446744073709551615") == "18446744073709551615|");
  for (const char* number : {"9223372036854775808", "-9223372036854775809", "1700000000123456789.5", "inf"})
    CHECK_FAILS(mr::FileError, "does not fit in int64", read<std::int64_t>("t\n"s + number));
  CHECK_FAILS(mr::FileError, "does not fit in uint64", read<std::uint64_t>("t\n-1700000000123456789"));
  CHECK(read("t\n1700000000123456789\n1700000000123456790").ends_with("[csv-precision]"));
  CHECK(read<float>("t\n1700000001\n1700000002").ends_with("[csv-precision]"));
  CHECK(read<float>("t\n1700000001\n1700000001\n1800000001").ends_with('|'));
}

TEST_CASE("a row of totals is not a sample in silence") {
  const std::string summed = "month,level\nMay,1\nJune,2\nTotal,3\nAverage,1.5\n";
  CHECK(level(summed) == "1|2|3|1.5|[csv-totals]");
  CHECK(level(summed, {.footer_rows = 2}) == "1|2|");
  CHECK(level(summed, {.footer_rows = 0}) == "1|2|3|1.5|");
  CHECK(level("kind,level\nmean,1\nmax,2\nmean,3\n") == "1|2|3|");
  CHECK(read("n,level\n1,2\n,\nTotal,2\n", {.allow_missing = true, .footer_rows = 1}) == "1 2|");
}

TEST_CASE("a file that is not text is refused with its format and the cure") {
  CHECK_FAILS(mr::FileError, "table.csv: it is compressed with gzip; unpack it with gunzip", read("\x1F\x8B\x08\0"s));
  CHECK_FAILS(mr::FileError, "it is a NumPy array; read it with read_npy", read("\x93NUMPY\1\0"s));
  CHECK_FAILS(mr::FileError, "it is a spreadsheet or an archive", read("PK\3\4"));
  CHECK_FAILS(mr::FileError, "it is a Parquet file", read("PAR1\x15\4"));
}

TEST_CASE("a table of many named columns is read from a mapped file, and its errors stay short") {
  constexpr int count = 40'000;
  mr::CsvOptions options;
  std::string row;
  for (int i = 0; i < count; ++i) {
    options.columns.push_back("a_long_name_for_gene_" + std::to_string(i));
    row += std::to_string(i) + ',';
  }
  const test::ScratchFolder folder;
  const auto file = folder.write("wide.csv", mr::detail::joined(options.columns, ",") + '\n' + row);
  std::reverse(options.columns.begin(), options.columns.end());
  const mr::Tensor<int> table = mr::read_csv<int>(file, options);
  CHECK(table.shape() == mr::Shape{1, count});
  CHECK(table[0] == count - 1);
  CHECK_FAILS(mr::FileError, "gene_19, and 39980 more", mr::read_csv(file, {.columns = {"absent"}}));
}

}  // namespace table_shapes_tests
