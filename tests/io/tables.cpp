#include <millrace/io/csv.hpp>
#include <millrace/io/npy.hpp>
#include <millrace/io/raw.hpp>

#include "support/files.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace tables_tests {

using namespace std::string_literals;

namespace {

mr::Tensor<double> csv(const std::string& contents, const mr::CsvOptions& options = {}) {
  const test::ScratchFolder folder;
  return mr::read_csv<double>(folder.write("table.csv", contents), options);
}

std::string utf16(std::u16string_view units, std::string (*encode)(std::uint64_t, int)) {
  std::string bytes;
  for (const char16_t unit : units) bytes += encode(unit, 2);
  return bytes;
}

}  // namespace

TEST_CASE("arrays keep their storage order and byte order") {
  const test::ScratchFolder folder;
  const mr::Tensor<int> wanted({2, 3}, {1, 2, 3, 4, 5, -300});
  const auto words = [](std::initializer_list<int> values, auto encode) {
    std::string out;
    for (const int value : values) out += encode(static_cast<std::uint64_t>(value), 2);
    return out;
  };
  const auto read = [&](const std::string& contents) { return mr::read_npy<int>(folder.write("a.npy", contents)); };
  CHECK(read(test::npy("'<i2'", "False", "(2, 3)", words({1, 2, 3, 4, 5, -300}, test::little))) == wanted);
  CHECK(read(test::npy("'>i2'", "True", "(2L, 3L)", words({1, 4, 2, 5, 3, -300}, test::big))) == wanted);
  CHECK(read(test::npy("'<f2'", "False", "(2,)", words({0x3C00, 0xC500}, test::little))) ==
        mr::Tensor<int>({2}, {1, -5}));
  CHECK(read(test::npy("'|u1'", "True", "(2, 1, 2)", "\1\2\3\4")) == mr::Tensor<int>({2, 1, 2}, {1, 3, 2, 4}));
  CHECK(read(test::npy("'|b1'", "False", "()", "\1")) == mr::Tensor<int>({}, 1));
  CHECK_FAILS(mr::FileError, "named fields", read(test::npy("[('a', '<i2')]", "False", "(1,)", "ab")));
  CHECK_FAILS(mr::FileError, "values of type \"O\"", read(test::npy("'|O'", "False", "(1,)", "ab")));
  CHECK_FAILS(mr::FileError, "over the limit of 1.0 GiB", read(test::npy("'|u1'", "False", "(99999, 99999)", "ab")));

  const std::string values = words({1, 2, 3, 4, 5, -300}, test::big);
  CHECK(test::converted<int>(mr::read_raw<std::int16_t>(folder.write("a.dat", "HEAD" + values), {2, 3},
                                                        {std::endian::big, 4})) == wanted);
  CHECK(test::converted<int>(mr::decode_raw<std::int16_t>(test::bytes_of(values), {2, 3}, {std::endian::big})) ==
        wanted);
  CHECK_FAILS(mr::FileError, "a.dat: 2x3 values of int16 take 12 bytes, but it has 11",
              mr::read_raw<std::int16_t>(folder.write("a.dat", values.substr(1)), {2, 3}));
}

TEST_CASE("a written .npy file reads back, whatever its shape") {
  const test::ScratchFolder folder;
  mr::Random random(0);
  for (int trial = 0; trial < 20; ++trial) {
    mr::Shape shape;
    for (mr::Index rank = random.integer(0, 5); rank > 0; --rank) shape.push_back(random.integer(0, 4));
    const auto tensor = test::noise<double>(shape, random);
    mr::write_npy(tensor, folder / "a.npy");
    CHECK(mr::read_npy<double>(folder / "a.npy") == tensor);
    CHECK((folder.read("a.npy").size() - 8 * tensor.size()) % 64 == 0);
  }
}

TEST_CASE("a table reads the same however it was saved") {
  const mr::Tensor<double> wanted({2, 2}, {1.5, -2, 1234.25, 4e-3});
  for (const std::string& contents :
       {"x,y\n1.5,-2\n1234.25,4e-3"s, "1.5,-2\n1234.25,4e-3\n"s, "\xEF\xBB\xBFx,y\r\n1.5,-2\r\n1234.25,4E-03\r\n"s,
        "x;y\r1,5;-2\r1.234,25;0,004\r"s, "x\ty\n1,5\t\u22122\n1\u00A0234,25\t0,004\n"s,
        "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"1,234.25\",+0.004"s, "x,y,\n1.5,-2,\n\n1234.25,0.004,\n,,\n\n"s,
        "Run 7 of the rig\n\nx,y\n1.5,-2\n1234.25,0.004"s, "Results,,\nx,y,\n1.5,-2,\n1234.25,0.004,"s,
        "sep=|\nx|y\n1.5|-2\n1234.25|0.004"s, "# made by hand\n  x    y\n  1.5 -2\n1234.25  0.004 \n"s,
        "\"x\n(\"\"mm\"\")\", \xB5\n1.5, -2\n1234.25, 0.004"s}) {
    INFO(contents);
    CHECK_SILENT(csv(contents));
    CHECK(csv(contents) == wanted);
  }
  CHECK(csv(utf16(u"\uFEFFx\ty\r\n1.5\t-2\r\n1234.25\t0.004", test::little)) == wanted);
  CHECK(csv("when,y,note,X\n2024-01-31,-2,fine,1.5\n2024-02-01,0.004,,1234.25", {.columns = {"x", "y"}}) == wanted);
  CHECK(std::isnan(csv("x,y\n1,\n3,4", {.allow_missing = true})[1]));
}

TEST_CASE("a table is read in the encoding that is named") {
  const auto column = [](const std::string& contents, const char* name, const char* encoding) {
    return csv(contents, {.columns = {name}, .encoding = encoding});
  };
  const mr::Tensor<double> wanted({2, 1}, {1.5, -2});
  // In Shift_JIS, the second byte of ポ is the ASCII bar.
  CHECK(column("\x83\x7C|\x89\xB7\x93\x78\n7|1.5\n8|-2\n", "温度", "Shift_JIS") == wanted);
  CHECK(column("n;d\xB3ugo\xB6\xE6\n7;1,5\n8;-2\n", "długość", "ISO-8859-2") == wanted);
  CHECK(column("e\u0301,n\n1.5,7\n-2,8\n\x1A", "é", "utf-8") == wanted);
  CHECK(column("\xEF\xBB\xBFx,n\n1.5,7\n-2,8", "x", "UTF-8") == wanted);
  const std::u16string table = u"µ𝑥\tn\r\n1.5\t7\r\n-2\t8\r\n";
  CHECK(column(utf16(table, test::little), "µ𝑥", "UTF-16LE") == wanted);
  CHECK(column(utf16(u"\uFEFF" + table, test::little), "µ𝑥", "UTF-16LE") == wanted);
  CHECK(column(utf16(u"\uFEFF" + table, test::big), "µ𝑥", "UTF-16") == wanted);

  std::u16string long_table = u"x\n";
  for (int row = 0; row < 3000; ++row) long_table += u"\u22122\n";
  CHECK(column(utf16(long_table, test::big), "x", "UTF-16BE") == mr::Tensor<double>({3000, 1}, -2));
}

TEST_CASE("with no encoding, a table is UTF-16 with its mark, UTF-8 or Windows-1252") {
  const mr::Tensor<double> wanted({1, 1}, 2);
  CHECK(csv(utf16(u"\uFEFFn,µ𝑥\n1,2", test::big), {.columns = {"µ𝑥"}}) == wanted);
  CHECK(csv(utf16(u"\uFEFFn,µ𝑥\n1,2", test::little) + '\n', {.columns = {"µ𝑥"}}) == wanted);
  CHECK(csv("n,Z\u030Ca\u0328x\u0301\n1,2", {.columns = {"Žąx\u0301"}}) == wanted);
  CHECK(csv("n,\x80\xB5\x81\x9D\x9F\n1,2", {.columns = {"€µ??Ÿ"}}) == wanted);
  CHECK_FAILS(mr::FileError, "UTF-16 with no byte-order mark", csv(utf16(u"x\n1", test::little)));
}

TEST_CASE("a wrong encoding is refused with its name and the line") {
  CHECK_FAILS(mr::FileError, "table.csv: this system knows no encoding named \"Linear-B\"",
              csv("x\n1", {.encoding = "Linear-B"}));
  CHECK_FAILS(mr::FileError, "table.csv: line 3 is not valid UTF-8",
              csv("x,y\r\n1,a\r\n2,\xE9\r\n", {.encoding = "UTF-8"}));
  CHECK_FAILS(mr::FileError, "line 2 is not valid Shift_JIS", csv("x,y\n1,\x89", {.encoding = "Shift_JIS"}));
  CHECK_FAILS(mr::FileError, "line 2 is not valid UTF-16LE", csv(utf16(u"\uFEFFx\n\xD800\n1", test::little)));
  CHECK_FAILS(mr::FileError, "byte-order mark of UTF-8, which does not match ISO-8859-2",
              csv("\xEF\xBB\xBF-1\n2", {.encoding = "ISO-8859-2"}));
  CHECK_FAILS(mr::FileError, "byte-order mark of UTF-16, which does not match UTF-16BE",
              csv(utf16(u"\uFEFFx\n1", test::little), {.encoding = "UTF-16BE"}));
  CHECK_FAILS(mr::FileError, "read as UTF-8 it holds null characters",
              csv(utf16(u"x\n1", test::little), {.encoding = "UTF-8"}));
}

TEST_CASE("a table's values must fit the type that is asked for") {
  const test::ScratchFolder folder;
  CHECK(mr::read_csv<int>(folder.write("a.csv", "x,y\n1,-300")) == mr::Tensor<int>({1, 2}, {1, -300}));
  CHECK_FAILS(mr::FileError, "line 2: column \"y\" holds \"-300\", which does not fit in int8",
              mr::read_csv<std::int8_t>(folder / "a.csv"));
}

TEST_CASE("a doubtful table is refused with its line and the cause") {
  CHECK_FAILS(mr::FileError, "table.csv: line 4: column \"y\" holds \"high\", which is not a number",
              csv("x,y\n1,2\n\n3,high"));
  CHECK_FAILS(mr::FileError, "line 2: column \"y\" holds \"\", which is a missing value", csv("x,y\n1,\n3,4"));
  CHECK_FAILS(mr::FileError, "line 3: it has 3 cells, but the table has 2", csv("x,y\n1,2\n3,4,5\n6,7"));
  CHECK_FAILS(mr::FileError, "line 2: column \"x\" holds \"1,234\", whose comma could mark", csv("x\ty\n1,234\t2"));
  CHECK_FAILS(mr::FileError, "line 3: column \"x\" holds \"1,5\", but the decimal mark here is '.'",
              csv("x;y\n1.5;2\n1,5;2"));
  CHECK_FAILS(mr::FileError, "line 2: \"1,5\" could be two numbers or one", csv("x\n1,5\n2,25"));
  CHECK_FAILS(mr::FileError, "line 2 opens a quote", csv("x,y\n\"1,2\n3,4"));
  CHECK_FAILS(mr::FileError, "no column named \"z\"; its columns are x, y", csv("x,y\n1,2", {.columns = {"z"}}));
  CHECK_FAILS(mr::FileError, "it is empty", csv("\n"));
  CHECK(csv("x\ty\n1,234\t2", {.decimal = '.'})[0] == 1234);
  CHECK(csv("x\n1,5\n2,25", {.delimiter = ';'})[1] == 2.25);
}

}  // namespace tables_tests
