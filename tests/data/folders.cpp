#include <atomic>
#include <millrace/core/utf8.hpp>
#include <millrace/data/check.hpp>
#include <millrace/data/pictures/contact_sheet.hpp>
#include <millrace/data/sources/pack.hpp>
#include <millrace/data/sources/record_file.hpp>
#include <millrace/data/transforms/augment.hpp>
#include <millrace/data/transforms/resize.hpp>
#include <millrace/data/views/balance.hpp>
#include <millrace/data/views/cache.hpp>
#include <millrace/data/views/labels.hpp>
#include <millrace/data/views/stratify.hpp>
#include <millrace/image.hpp>
#include <millrace/io/raw.hpp>
#include <set>
#include <thread>

#include "support/files.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"
#include "support/warnings.hpp"

namespace folders_tests {

using Names = std::vector<std::string>;
using test::Ids;
namespace fs = std::filesystem;

namespace {

/// Empty files, which are never decoded.
struct Tree : test::ScratchFolder {
  explicit Tree(const Names& files) {
    for (const std::string& name : files) write(name, "");
  }
};

Ids labels_of(const auto& data) {
  Ids labels;
  for (std::size_t i = 0; i < data.size(); ++i) labels.push_back(static_cast<int>(mr::sample_label(data, i)));
  return labels;
}

/// Sample i is of class 0 below 80, of class 1 below 98, and else of class 2.
struct Uneven {
  static std::size_t size() { return 100; }
  static mr::Sample<int, int> read(std::size_t i) {
    return {static_cast<int>(i), (i >= 80 ? 1 : 0) + (i >= 98 ? 1 : 0)};
  }
};

Ids inputs_in(const auto& data, int epoch = 0) {
  mr::Loader loader(data, {.batch_size = 1000});
  const auto& inputs = loader.epoch(epoch).begin()->inputs;
  return test::sorted({inputs.begin(), inputs.end()});
}

}  // namespace

TEST_CASE("hidden entries are neither classes nor samples, and can be listed") {
  const Tree tree({"cat/a.jpg", "dog/b.JPG", "cat/._a.jpg", ".DS_Store", ".ipynb_checkpoints/x.jpg",
                   "__MACOSX/cat/a.jpg", "dog/Thumbs.db", "stray.png"});
  const auto data = mr::image_folder(tree.path());
  CHECK(data.class_names() == Names{"cat", "dog"});
  CHECK(labels_of(data) == Ids{0, 1});
  REQUIRE(data.skipped().size() == 6);
  CHECK(data.skipped().back().path == tree / "stray.png");
}

TEST_CASE("classes are in natural order, or in the order given") {
  const Tree tree({"10/a.png", "9/a.png", "0/a.png", "11/b 10.png", "11/b 9.png", "été/deep/er/a.png"});
  const auto data = mr::image_folder(tree.path());
  CHECK(data.class_names() == Names{"0", "9", "10", "11", "été"});
  CHECK(data.files().relative(3) == "11/b 9.png");
  CHECK(labels_of(mr::image_folder(tree.path(), {.class_names = {"été", "11", "none", "10", "9", "0"}})) ==
        Ids{5, 4, 3, 1, 1, 0});
  CHECK_FAILS(mr::FileError, "its class, \"9\", is not one of 0",
              mr::image_folder(tree.path(), {.class_names = {"0"}}));
  CHECK_FAILS(mr::FileError, "there is no such folder", mr::image_folder(tree / "absent"));
  CHECK_FAILS(mr::FileError, "it holds no files that end in .dat; 6 were skipped", mr::FileList(tree.path(), "*.DAT"));
  CHECK_FAILS(mr::FileError, "none of its files has a class", mr::image_folder(tree / "11"));
}

TEST_CASE("linked folders are followed, but not in a circle") {
  const Tree tree({"elsewhere/a.png", "set/own/b.png"});
  fs::create_directory_symlink(tree / "elsewhere", tree / "set/linked");
  fs::create_directory_symlink(tree / "set", tree / "set/own/up");
  const auto data = mr::image_folder(tree / "set");
  CHECK(data.class_names() == Names{"linked", "own"});
  CHECK(data.size() == 2);
}

TEST_CASE("labels come from a function or from a list, however that was saved") {
  const Tree tree({"in/b 1.png", "in/é.PNG", "unlisted.png"});
  CHECK(mr::image_folder(tree.path(), {.label = [](const fs::path& file) { return file.extension().string(); }})
            .class_names() == Names{".PNG", ".png"});
  const auto listed = [&](const std::string& contents) {
    return mr::image_folder(tree.path(), {.label_list = {tree.write("labels.csv", contents)}});
  };
  for (const char* contents :
       {"in/b 1.png,dog\nin/é.PNG,\"cat, wild\"",
        "\xEF\xBB\xBF"
        "class;file\r\ndog;b 1\r\n\r\ncat, wild;e\u0301\r\n",
        "My photos\n\n\tFile\tSize\tLabel\t\n0\tC:\\data\\in\\b 1.png\t3\tdog\n1\t./in/\xE9.PNG\t4\tcat, wild\t"}) {
    INFO(std::string(contents));
    const doctest::String warnings = test::warnings_of([&] {
      const auto data = listed(contents);
      CHECK(data.class_names() == Names{"cat, wild", "dog"});
      CHECK(labels_of(data) == Ids{1, 0});
    });
    CHECK((warnings == "") == mr::detail::is_utf8(contents));
  }
  CHECK_FAILS(mr::FileError, "labels.csv: line 1: \"gone.png\" is not among the files",
              listed("gone.png,cat\nb 1.png,dog"));
  CHECK_FAILS(mr::FileError, "line 2: \"b 1.png\" is \"dog\" here, but \"cat\" above",
              listed("b 1.png,cat\nb 1.png,dog"));
  CHECK_FAILS(mr::FileError, "line 2: \"unlisted.png\" has no label", listed("file,kind\nunlisted.png,\nb 1.png,dog"));
  CHECK_FAILS(mr::FileError, "set label_column to one of file, a, b", listed("file,a,b\nb 1.png,dog,big"));

  const auto polish = tree.write("labels.csv", "\xE9.PNG;\xBF\xF3\xB3w\nb 1.png;pies");
  const auto data = mr::image_folder(tree.path(), {.label_list = {.file = polish, .encoding = "ISO-8859-2"}});
  CHECK(data.class_names() == Names{"pies", "żółw"});
  CHECK(labels_of(data) == Ids{0, 1});
  CHECK_FAILS(mr::FileError, "labels.csv: line 1 is not valid UTF-8",
              mr::image_folder(tree.path(), {.label_list = {.file = polish, .encoding = "UTF-8"}}));
}

TEST_CASE("bad files are named, listed up front, and skipped on request") {
  const test::ScratchFolder folder;
  fs::create_directory(folder / "a");
  for (int i = 0; i < 20; ++i)
    mr::write_jpeg(test::picture(40, 40, i == 19 ? 1 : 3), folder / ("a/" + std::to_string(i) + ".jpg"));
  folder.write("a/3 half.jpg", folder.read("a/0.jpg").substr(0, folder.read("a/0.jpg").size() - 200));
  folder.write("a/empty.jpg", "");
  const auto data = mr::image_folder(folder.path());
  CHECK_FAILS(mr::DataError, "a/3 half.jpg: its JPEG data is cut short", test::targets_in(data));

  const mr::DatastoreReport report = mr::check_datastore(data);
  REQUIRE(report.bad.size() == 2);
  CHECK(report.bad[1].message == "cannot read " + (folder / "a/empty.jpg").string() + ": it is empty");
  CHECK(report.shapes.size() == 2);
  CHECK_FAILS(mr::DataError, "19.jpg has an input of shape 40x40x1, but",
              test::targets_in(data | mr::without_bad(report)));
  CHECK(test::targets_in(data | mr::without_bad(report) | mr::to_rgb()).size() == 20);
}

TEST_CASE("batches are the same bytes for any threads, and when only the crop is decoded") {
  const test::ScratchFolder folder;
  fs::create_directory(folder / "a");
  for (int i = 0; i < 24; ++i)
    mr::write_jpeg(test::picture(50 + 7 * i, 200 - 5 * i, i % 5 == 0 ? 1 : 3),
                   folder / ("a/" + std::to_string(i) + ".jpg"));
  const auto data = mr::image_folder(folder.path(), {}, {.channels = 3}) | mr::subset(0, 24);
  const auto steps = mr::random_resized_crop(20, 24) |
                     mr::augment({.flip_x = true, .rotation = 10, .contrast = 0.2, .noise = 0.02, .cutout = 0.2});
  const auto bytes = [](const auto& store, int threads) {
    std::string all;
    mr::Loader loader(store, {.batch_size = 5, .threads = threads});
    for (int epoch = 0; epoch < 4; ++epoch) {
      for (const auto& batch : loader.epoch(epoch)) all.append(batch.inputs.begin(), batch.inputs.end());
    }
    return all;
  };
  const std::string whole = bytes(data | mr::cache() | steps, 4);
  for (const int threads : {0, 1, 4}) CHECK((bytes(data | steps, threads) == whole));
}

TEST_CASE("a reader that is not thread-safe is called by one thread at a time") {
  const Tree tree({"a/1.dat", "a/2.dat", "a/3.dat", "a/4.dat", "a/5.dat", "a/6.dat"});
  std::atomic<int> inside = 0;
  const auto reader = [&](const fs::path&) {
    CHECK(++inside == 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return --inside;
  };
  mr::Loader loader(mr::file_folder(tree.path(), ".dat", reader, {.thread_safe = false}),
                    {.batch_size = 1, .threads = 4});
  CHECK(test::targets_of(loader).size() == 6);
  CHECK(inputs_in(mr::file_folder(tree.path(), "dat", [count = 0](const fs::path&) mutable { return count++; })) ==
        test::iota(0, 6));
}

TEST_CASE("records are read by position, from any thread") {
  const test::ScratchFolder folder;
  std::string contents = "header";
  for (unsigned i = 0; i < 10'000; ++i) contents += test::big(i, 4) + test::big(i, 4);
  const auto parse = [](std::span<const std::byte> record) {
    const auto values = mr::decode_raw<int>(record, {2}, {std::endian::big});
    return mr::Sample{values, values[1]};
  };
  mr::Loader loader(mr::record_file(folder.write("all", contents), 8, parse, {.offset = 6}), {.threads = 8});
  CHECK(test::sorted(test::targets_of(loader)) == test::iota(0, 10'000));
  CHECK_FAILS(mr::FileError, "its 80006 bytes are not a header of 0 and whole records of 8",
              mr::record_file(folder / "all", 8, parse));
}

TEST_CASE("a datastore's own read_batch is used, also under a split") {
  struct Wholesale : test::Numbers {
    static auto read_batch(std::span<const std::size_t> indices) {
      mr::Tensor<int> targets({indices.size()});
      for (std::size_t i = 0; i < indices.size(); ++i) targets[i] = 100 + static_cast<int>(indices[i]);
      return mr::Sample{mr::Tensor<float>({indices.size(), 1}), targets};
    }
  };
  CHECK(test::targets_in(Wholesale{{50}} | mr::subset(10, 45)) == test::iota(110, 145));
}

TEST_CASE("splits and folds keep the classes' shares") {
  using Counts = std::vector<mr::LabelCount>;
  const auto [fit, held_out] = mr::split_each_label(Uneven{}, 0.9);
  CHECK(mr::count_each_label(fit) == Counts{{"0", 72}, {"1", 16}, {"2", 1}});
  CHECK(test::sorted(test::operator+(inputs_in(fit), inputs_in(held_out))) == test::iota(0, 100));
  CHECK(inputs_in(held_out) != inputs_in(mr::split_each_label(Uneven{}, 0.9, 1).second));

  Ids tested;
  for (const auto& [rest, fold] : mr::k_fold(Uneven{}, 5)) {
    CHECK(rest.size() == 80);
    CHECK(mr::count_each_label(fold)[0].count == 16);
    tested = test::operator+(tested, inputs_in(fold));
  }
  CHECK(test::sorted(tested) == test::iota(0, 100));
  CHECK_FAILS(mr::DataError, "too few samples", mr::k_fold(test::Numbers{3}, 4));
}

TEST_CASE("balancing draws each class equally, and gets through a large one") {
  const auto balanced = Uneven{} | mr::balance_classes();
  std::set<int> seen;
  for (int epoch = 0; epoch < 3; ++epoch) {
    const Ids drawn = inputs_in(balanced, epoch);
    CHECK(std::count_if(drawn.begin(), drawn.end(), [](int i) { return i >= 98; }) == 33);
    seen.insert(drawn.begin(), drawn.end());
  }
  CHECK(seen.size() == 100);
  CHECK_FAILS(mr::DataError, "split before balance_classes", mr::split_each_label(balanced, 0.5));
}

TEST_CASE("a cache reads once what fits in its budget") {
  std::atomic<int> reads = 0;
  const auto counted =
      test::Numbers{40} | mr::transform_input([&](const auto&) { return ++reads, mr::Tensor<float>({2500}); });
  const auto cached = counted | mr::cache(105'000);
  for (int epoch = 0; epoch < 3; ++epoch) CHECK(test::targets_in(cached) == test::iota(0, 40));
  CHECK(reads == 40 + 2 * 30);
  CHECK(cached.bytes() <= 105'000);
}

TEST_CASE("a pack holds samples of any shape, with their names, and notices damage") {
  const Tree tree({"x/1.dat", "y/22.dat", "y/333.dat"});
  const auto data = mr::file_folder(tree.path(), ".dat",
                                    [](const fs::path& file) { return test::noise({file.stem().string().size(), 2}); });
  const auto packed = mr::pack(data, tree / "all.pack");
  REQUIRE(packed.size() == 3);
  for (std::size_t i = 0; i < 3; ++i) CHECK(packed.read(i).input == data.read(i).input);
  CHECK(labels_of(packed) == Ids{0, 1, 1});
  CHECK(packed.class_names() == data.class_names());
  CHECK(packed.name(1).starts_with(data.name(1)));
  CHECK(test::targets_in(mr::pack(test::Counting{70}, tree / "stream.pack")) == test::iota(0, 70));

  const std::string good = tree.read("all.pack");
  const auto open = [&](const std::string& contents) {
    return mr::Pack<mr::Tensor<float>, int>(tree.write("bad.pack", contents));
  };
  CHECK_FAILS(mr::FileError, "it holds samples of Tensor<float32> and int32, but was opened for int32 and int32",
              mr::Pack<int, int>(tree / "all.pack"));
  CHECK_FAILS(mr::FileError, "it is cut short", open(good.substr(0, good.size() - 1)));
  CHECK_FAILS(mr::FileError, "its format version is 2", open(std::string(good).replace(8, 1, "\2")));
  CHECK_FAILS(mr::FileError, "a checksum is wrong",
              open(std::string(good).replace(good.find("22.dat"), 1, "7")).read(1));

  const auto failing = data | mr::transform_input([](const auto&) -> int { throw mr::Error("no"); });
  CHECK_FAILS(mr::DataError, "x/1.dat: no", mr::pack(failing, tree / "all.pack"));
  CHECK((tree.read("all.pack") == good));
}

TEST_CASE("a contact sheet shows each sample over its label") {
  mr::Batch<std::uint8_t, int> batch{mr::Tensor<std::uint8_t>({2, 7, 7, 1}, 200), mr::Tensor<int>({2}, {1, 0}), {0, 1}};
  const auto sheet = mr::contact_sheet(batch, {"", "T"});
  CHECK(sheet.shape() == mr::Shape{134, 236, 3});
  CHECK(sheet(60, 60, 1) == 200);
  CHECK(std::count(sheet.begin(), sheet.end(), 255) == 7 * 4 * 3);  // the dots of a T
}

}  // namespace folders_tests
