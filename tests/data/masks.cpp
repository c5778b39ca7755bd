#include <millrace/image.hpp>

#include "support/scratch_folder.hpp"
#include "support/tiffs.hpp"
#include "support/warnings.hpp"

namespace masks_tests {

using namespace std::string_literals;
using Mask = mr::Tensor<std::int16_t>;

namespace {

/// A BMP of one row, with the indices 0, 1, 2 and 1.
std::string with_palette(std::initializer_list<unsigned> colours) {
  std::string palette;
  for (const unsigned colour : colours) palette += test::little(colour, 4);
  return test::bmp(4, 1, 8, 0, palette, "\0\1\2\1"s);
}

}  // namespace

TEST_CASE_TEMPLATE("a mask of any signed type can hold a negative ignored value", T, std::int8_t, std::int16_t,
                   std::int64_t, float) {
  const test::ScratchFolder folder;
  const mr::Tensor<T> stored({1, 3, 1}, {0, -100, 2});
  mr::write_npy(stored, folder / "a.npy");
  for (const std::filesystem::path& file : {folder / "a.npy", folder.write("a.tif", test::tiff(stored))}) {
    CHECK(mr::MaskReader({.ignore = {-100}})(file) == Mask({1, 3}, {0, mr::no_label, 2}));
    CHECK_FAILS(mr::DataError, "holds -100, which is not a label", mr::MaskReader(mr::MaskOptions{})(file));
  }
}

TEST_CASE("a mask's values can have 32 bits") {
  const test::ScratchFolder folder;
  const mr::MaskReader read({.classes = {{"a", 0}, {"b", 70000}}, .ignore = {4294967295}});
  CHECK(read(folder.write("a.tif", test::tiff(mr::Tensor<std::uint32_t>({1, 2, 1}, {70000, 4294967295})))) ==
        Mask({1, 2}, {1, mr::no_label}));
}

TEST_CASE("files that lack a given suffix are skipped, and listed") {
  const test::ScratchFolder folder;
  folder.write("images/a_leftImg8bit.pgm", "P2 1 1 255 0");
  folder.write("masks/a_gtFine_color.pgm", "P2 1 1 255 99");
  folder.write("masks/a_gtFine_labelIds.pgm", "P2 1 1 255 7");
  const auto open = [&](const mr::Suffixes& suffixes) {
    return mr::segmentation_folder(folder / "images", folder / "masks", {.suffixes = suffixes});
  };
  const auto pairs = open({"_gtFine_labelIds"});
  CHECK(pairs.read(0).target[0] == 7);
  REQUIRE(pairs.skipped().size() == 1);
  CHECK(pairs.skipped()[0].path.filename() == "a_gtFine_color.pgm");
  CHECK_FAILS(mr::DataError, "give the suffix", open({}));
  CHECK_FAILS(mr::DataError, "none of its files has the suffix \"_L\"", open({"_L"}));
  folder.write("images/b_leftImg8bit.pgm", "P2 1 1 255 0");
  folder.write("masks/b_gtFine_color.pgm", "P2 1 1 255 99");
  CHECK_FAILS(mr::DataError, "b_leftImg8bit.pgm", open({"_gtFine_labelIds"}));
}

TEST_CASE("masks whose palettes disagree are a warning, until an option says what counts") {
  const test::ScratchFolder folder;
  const std::filesystem::path first = folder.write("a.bmp", with_palette({0, 0xFF0000, 0xFF}));
  const std::filesystem::path longer = folder.write("b.bmp", with_palette({0, 0xFF0000, 0xFF, 0x123456}));
  const std::filesystem::path swapped = folder.write("c.bmp", with_palette({0, 0xFF, 0xFF0000}));
  const mr::MaskReader read(mr::MaskOptions{});
  CHECK_SILENT(read(first), read(longer));
  CHECK_WARNS("the palettes disagree: index 1 is the colour 0:0:255 here, but the colour 255:0:0 in", read(swapped));

  const mr::MaskReader by_index({.indices = true});
  const mr::MaskReader by_colour({.classes = {{"none", 0}, {"red", {255, 0, 0}}, {"blue", {0, 0, 255}}}});
  CHECK_SILENT(by_index(first), by_index(swapped), by_colour(first), by_colour(swapped));
  CHECK(by_colour(swapped) == Mask({1, 4}, {0, 2, 1, 2}));
}

TEST_CASE("a BMP with a palette of greys gives its indices, unless the classes are its greys") {
  const test::ScratchFolder folder;
  const std::filesystem::path file = folder.write("a.bmp", with_palette({0, 0x808080, 0xFFFFFF}));
  CHECK(mr::read_image<std::int16_t>(file, {.indices = true}) == Mask({1, 4, 1}, {0, 1, 2, 1}));
  CHECK_SILENT([&] {
    CHECK(mr::MaskReader(mr::MaskOptions{})(file) == Mask({1, 4}, {0, 1, 2, 1}));
    CHECK(mr::MaskReader({.classes = {{"a", 0}, {"b", 1}, {"c", 2}}})(file) == Mask({1, 4}, {0, 1, 2, 1}));
    CHECK(mr::MaskReader({.classes = {{"a", 255}, {"b", 128}, {"c", 0}}})(file) == Mask({1, 4}, {2, 1, 0, 1}));
  }());
  CHECK_WARNS("both its indices and its greys", mr::MaskReader({.ignore = {0, 1, 2, 128, 255}})(file));
}

}  // namespace masks_tests
