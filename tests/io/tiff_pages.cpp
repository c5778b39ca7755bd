#include <millrace/image.hpp>

#include "support/tiffs.hpp"
#include "support/warnings.hpp"

namespace tiff_pages_tests {

using Bytes = mr::Tensor<std::uint8_t>;
using test::decode, test::TiffPage;

namespace {

/// Pages of one pixel, which holds the page's number.
std::string stack(std::uint8_t count, const std::string& description) {
  std::vector<TiffPage> pages;
  pages.reserve(count);
  for (std::uint8_t i = 0; i < count; ++i) pages.emplace_back(Bytes({1, 1, 1}, i));
  pages[0].description = description;
  return test::tiff(pages);
}

std::string ome(const std::string& attributes, const std::string& children = "") {
  return "<OME><Image><Pixels " + attributes + '>' + children + "</Pixels></Image></OME>";
}

}  // namespace

TEST_CASE("pages that a TIFF's description calls channels are one image") {
  for (const std::string& description :
       {std::string("ImageJ=1.54\nimages=3\nchannels=3\n"), std::string(R"({"shape": [3, 1, 1], "axes": "CYX"})"),
        ome(R"(DimensionOrder="XYCZT" SizeC="3" SizeT="1" SizeZ="1")")}) {
    CHECK_SILENT([&] { CHECK(decode(stack(3, description)) == Bytes({1, 1, 3}, {0, 1, 2})); }());
  }
  CHECK(decode(stack(2, ome(R"(SizeC="2")", R"(<TiffData FirstC="1" IFD="0"/><TiffData FirstC="0" IFD="1"/>)"))) ==
        Bytes({1, 1, 2}, {1, 0}));
}

TEST_CASE("an array that tifffile cut into a page for each row is put together again") {
  const auto image = test::picture<std::uint16_t>(6, 7, 5);
  std::vector<TiffPage> rows;
  rows.reserve(6);
  for (std::size_t y = 0; y < 6; ++y)
    rows.emplace_back(mr::Tensor<std::uint16_t>({7, 5, 1}, std::span(image).subspan(35 * y, 35)));
  rows[0].description = R"({"shape": [6, 7, 5]})";
  CHECK_SILENT([&] { CHECK(decode<std::uint16_t>(test::tiff(rows)) == image); }());
}

TEST_CASE("a TIFF's full-size page is read, and not its thumbnail") {
  const TiffPage thumbnail(Bytes({1, 1, 1}), {{254, {1}}});
  const TiffPage full(Bytes({2, 2, 1}, 7));
  for (const std::string& file :
       {test::tiff({thumbnail, full}), test::tiff({thumbnail, full}, true), test::tiff({full, thumbnail})}) {
    CHECK_SILENT([&] { CHECK(decode(file) == Bytes({2, 2, 1}, 7)); }());
  }
  CHECK_WARNS("only reduced copies", decode(test::tiff({thumbnail})));
  CHECK_FAILS(mr::FileError, "its pages cannot be one image",
              decode(test::tiff({TiffPage(Bytes({1, 1, 1})), full}), {.all_pages = true}));
}

TEST_CASE("pages that are left out are a warning, until an option chooses") {
  for (const char* description : {"", "ImageJ=1.54\nimages=3\nslices=3\n", R"({"shape": [3, 1, 1]})"}) {
    const std::string file = stack(3, description);
    CHECK_WARNS("it has 3 pages, and only the first is read; set page", decode(file));
    CHECK_SILENT([&] {
      CHECK(decode(file, {.page = 2}) == Bytes({1, 1, 1}, 2));
      CHECK(decode(file, {.all_pages = true}) == Bytes({1, 1, 3}, {0, 1, 2}));
    }());
  }
  CHECK_WARNS("only the 2 channels of the first image", [] {
    CHECK(decode(stack(6, ome(R"(DimensionOrder="XYZCT" SizeC="2" SizeZ="3")"))) == Bytes({1, 1, 2}, {0, 3}));
  }());
  CHECK_WARNS("pages that it does not have", decode(stack(1, "ImageJ=1.54\nimages=3\nchannels=3\n")));
  CHECK_WARNS("pages that it does not have", decode(stack(1, R"({"shape": [3, 1, 1], "truncated": true})")));
  CHECK_FAILS(mr::FileError, "page is 3, but the file has 3 page(s)", decode(stack(3, ""), {.page = 3}));
  CHECK_FAILS(mr::FileError, "over the limit", decode(stack(3, ""), {.max_bytes = 2, .all_pages = true}));
}

}  // namespace tiff_pages_tests
