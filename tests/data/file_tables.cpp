// Tables whose rows name files.

#include <millrace/data.hpp>
#include <millrace/image.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace file_table_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

/// Three pictures of one pixel, whose value is the number in the picture's name.
struct Photos : test::ScratchFolder {
  Photos() {
    for (const std::string number : {"1", "2", "10"}) write("photos/" + number + ".pgm", "P2 1 1 255 " + number);
  }

  FileTable table(const std::string& contents, const FileTableOptions& options = {}) const {
    return {write("table.csv", contents), "photo", options};
  }
};

}  // namespace

TEST_CASE("rows are joined to their files by name, however the table was saved") {
  const Photos folder;
  for (const char* contents : {
           "photo,kind,grams,depth\nphotos/10.pgm,pear,10.5,3\nphotos/1.pgm,apple,1.5,4\n",
           "\xef\xbb\xbfgrams;depth;photo;kind\r\n10,5;3;photos\\10.pgm;pear\r\n;;;\r\n1,5;4;1.pgm;apple\r\n;;;\r\n",
           "Harvest of 2020\n\nphoto\tkind\tgrams\tdepth\n\"10\"\tpear\t10.5\t3\n1\t\"apple\"\t1.5\t4",
           ",photo,kind,grams,depth\n0,/elsewhere/photos/10.pgm,pear,1.05e1,3\n1,./photos/1.pgm, apple ,1.5,4.0\n",
       }) {
    INFO(contents);
    CHECK_SILENT([&] {
      const FileTable table = folder.table(contents);
      const auto data = combine(zip(table_images(table), table.numbers({"depth"})),
                                zip(table.classes("kind"), table.numbers({"grams"})));
      REQUIRE(data.size() == 2);
      CHECK(data.class_names() == std::vector<std::string>{"apple", "pear"});
      CHECK(data.name(1).ends_with("photos/1.pgm"));
      const auto [inputs, targets] = data.read(0);
      CHECK((std::get<0>(inputs)[0] == 10 && std::get<1>(inputs)[0] == 3));
      CHECK((std::get<0>(targets) == 1 && std::get<1>(targets)[0] == 10.5F));
      CHECK(std::get<1>(data.read(1).target)[0] == 1.5F);
    }());
  }
  CHECK_WARNS("were taken for units",
              CHECK(folder.table("photo,grams\n,g\n1.pgm,7\n").numbers({"grams"}).read(0)[0] == 7));
  CHECK(folder.table("photo,grams\n1.pgm,7\nTotal,7\n", {.csv = {.footer_rows = 1}}).numbers({"grams"}).size() == 1);
}

TEST_CASE("multi-label targets come from a column for each label, or from lists") {
  const Photos folder;
  const FileTable table = folder.table("photo,wet,cold,tags\n1,1,FALSE,wet; cold\n2,no,1.0,\n10,0,True,cold\n");
  const auto columns = table.labels({"wet", "cold"});
  CHECK(columns.class_names() == std::vector<std::string>{"wet", "cold"});
  CHECK((columns.read(0) == Tensor<float>({2}, {1, 0}) && columns.read(1) == Tensor<float>({2}, {0, 1})));
  const auto lists = table.label_lists("tags", ';');
  CHECK(lists.class_names() == std::vector<std::string>{"cold", "wet"});
  CHECK((lists.read(0) == Tensor<float>({2}, 1) && lists.read(1) == Tensor<float>({2}) &&
         lists.read(2) == Tensor<float>({2}, {1, 0})));
  CHECK_FAILS(FileError, "line 2: column \"tags\" holds \"wet\", which is not one of cold",
              table.label_lists("tags", ';', {"cold"}));
  CHECK_FAILS(FileError, "line 2: column \"tags\" holds \"wet; cold\", but a label is 1 or 0", table.labels({"tags"}));
}

TEST_CASE("a fault in a table names its line") {
  const Photos folder;
  CHECK_FAILS(FileError, "line 3: \"3.pgm\" is not among the files of",
              folder.table("photo,grams\n1.pgm,1\n3.pgm,3\n"));
  CHECK_FAILS(FileError, "line 2: the row names no file", folder.table("photo,grams\n,1\n2.pgm,3\n"));
  CHECK_FAILS(FileError, "line 4: \"photos/1.pgm\" is listed on line 2 too",
              folder.table("photo,grams\n1,1\n2,2\nphotos/1.pgm,3\n"));
  CHECK_FAILS(FileError, "line 2: column \"grams\" holds \"heavy\", which is not a number",
              folder.table("photo,grams\n1.pgm,heavy\n2.pgm,3\n").numbers({"grams"}));
  CHECK_FAILS(FileError, "line 1: two columns are named \"grams\"",
              folder.table("photo,grams,grams\n1,1,2\n").numbers({"grams"}));
  CHECK_FAILS(FileError, "no column named \"photo\"; its columns are file, grams",
              folder.table("file,grams\n1.pgm,1\n"));
  CHECK_FAILS(FileError, "no column named \"photo\"", folder.table("1,1\n2,2\n"));
  CHECK_FAILS(FileError, "no row below its header", folder.table("photo,grams\n"));
  const std::string with_gap = "photo,kind\n1,pear\n2,NA\n10,Pear\n";
  CHECK_FAILS(FileError, "line 3: column \"kind\" holds \"NA\", which is a missing value",
              folder.table(with_gap).classes("kind"));
  CHECK_WARNS("were taken for two classes",
              CHECK(folder.table(with_gap, {.csv = {.allow_missing = true}}).classes("kind").read(1) == no_label));

  folder.write("more/front.pgm", "P2 1 1 255 0");
  folder.write("more/front.json", "{}");
  CHECK_FAILS(FileError, "line 2: several files are called \"front\"", folder.table("photo,grams\nfront,1\n"));
  CHECK(folder.table("photo,grams\nfront,1\n", {.extensions = ".pgm"}).file(0).filename() == "front.pgm");
  CHECK_FAILS(FileError, "line 2: column \"grams\" holds \"heavy\"",
              folder.table("photo,grams\nfront,heavy\n2,3\n", {.extensions = ".pgm"}).numbers({"grams"}));
}

TEST_CASE("no row gets another row's file or class in silence") {
  const Photos folder;
  folder.write("3.pgm", "P2 1 1 255 3");
  CHECK_FAILS(FileError, "line 2: \"photos/3.pgm\" is not among", folder.table("photo,a\nphotos/3.pgm,1\n"));
  const FileTable table = folder.table("photo,kind\n1,1\n2,1.0\n");
  const FileTable other(folder.write("other.csv", "photo,a\n2,20\n1,10\n"), "photo");
  CHECK_FAILS(DataError, "list their files in different orders",
              combine(table_images(table) | resize(2, 2), other.numbers({"a"})));
  CHECK_WARNS("\"1\" and \"1.0\" were taken for two classes", table.classes("kind"));
  CHECK_WARNS("only their numbers are kept", zip(other.numbers({"a"}), other.classes("a")));
  CHECK_SILENT(zip(other.numbers({"a"}), other.classes("a", {"10", "20"})));
}

TEST_CASE("a folder that holds the parts of a split gets a warning, and a class named train gets none") {
  const test::ScratchFolder folder;
  for (const char* file : {"data/Train/cat/1.pgm", "data/val/cat/1.pgm", "vehicles/train/1.pgm", "vehicles/bus/1.pgm"})
    folder.write(file, "P2 1 1 255 0");
  CHECK_WARNS("its subfolders Train and val were taken for classes", image_folder(folder / "data"));
  CHECK_SILENT(image_folder(folder / "data", {.class_names = {"Train", "val"}}));
  CHECK_SILENT(image_folder(folder / "vehicles"));
}

}  // namespace file_table_tests
