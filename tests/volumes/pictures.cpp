// Pictures and measures of volumes.
#include <cmath>
#include <millrace/data/pictures/contact_sheet.hpp>
#include <millrace/data/pictures/overlay.hpp>
#include <millrace/evaluation/case_dice.hpp>
#include <millrace/report/html.hpp>
#include <millrace/report/samples.hpp>
#include <numeric>
#include <sstream>

#include "support/checks.hpp"

namespace volume_pictures {
namespace {

using namespace test;
using Mask = mr::Tensor<std::int16_t>;

mr::Color colour_at(const mr::Tensor<std::uint8_t>& picture, Index y, Index x) {
  return {picture(y, x, 0), picture(y, x, 1), picture(y, x, 2)};
}

/// Cubes of different sizes, whose masks have class 1 in the last voxel.
struct Cubes {
  static std::size_t size() { return 3; }

  static mr::Sample<mr::Tensor<float>, Mask> read(std::size_t index) {
    const std::size_t side = index + 2;
    mr::Sample sample{mr::Tensor<float>({side, side, side, 1}, 1), Mask({side, side, side})};
    sample.target[sample.target.size() - 1] = 1;
    return sample;
  }
};

TEST_CASE("three orthogonal slices meet in one voxel, and are drawn to scale") {
  mr::Tensor<std::uint8_t> volume({2, 3, 4, 1});
  std::iota(volume.begin(), volume.end(), std::uint8_t{0});
  const auto picture = mr::orthogonal_slices(volume, {.through = {{1, 2, 0}}});
  CHECK(picture.shape() == mr::Shape{3, 4 + 4 + 4 + 4 + 3, 3});
  CHECK(picture(1, 3, 0) == volume(1, 1, 3, 0));
  CHECK(picture(0, 8 + 3, 0) == volume(0, 2, 3, 0));
  CHECK(picture(1, 16 + 1, 0) == volume(1, 1, 0, 0));

  const auto tall = mr::orthogonal_slices(volume, {.spacing = {2.5, 0.5, 0.5}});
  CHECK(tall.shape()[0] == 10);
  CHECK(tall(4, 8, 0) == volume(0, 1, 0, 0));
  CHECK(tall(5, 8, 0) == volume(1, 1, 0, 0));
  CHECK_FAILS(mr::ShapeError, "outside a volume of 2x3x4", mr::orthogonal_slices(volume, {.through = {{2, 0, 0}}}));
  CHECK_FAILS(mr::Error, "a spacing is 0", mr::orthogonal_slices(volume, {.spacing = {0, 1, 1}}));
}

TEST_CASE("an overlay cuts through the foreground, even where its centre is empty") {
  const mr::Tensor<float> volume({9, 9, 9, 1});
  Mask mask({9, 9, 9});
  mask(1, 2, 3) = mask(0, 2, 3) = 2;
  mask(8, 8, 8) = 1;
  const auto picture = mr::overlay(volume, mask, 1.0);
  CHECK(colour_at(picture, 2, 3) == mr::class_color(2));
  CHECK(colour_at(picture, 1, 13 + 3) == mr::class_color(2));
  CHECK(colour_at(picture, 1, 26 + 2) == mr::class_color(2));
  CHECK(colour_at(picture, 0, 0) == mr::Color{});
  CHECK(mr::overlay(volume, mask, {.size = 18}).shape()[0] == 18);
  CHECK_FAILS(mr::ShapeError, "9x9 over a volume of 9x9x9x1", mr::overlay(volume, Mask({9, 9})));

  mr::Tensor<float> heat({9, 9, 9});
  heat(7, 1, 2) = 3;
  CHECK(colour_at(mr::overlay(volume, heat, 1.0), 1, 2) == mr::Color{128, 0, 0});
}

TEST_CASE("a contact sheet shows volumes of different sizes beside their masks") {
  const auto sheet = mr::contact_sheet(Cubes{}, 2);
  CHECK(sheet.shape() == mr::Shape{2 * 116 + 4, 2 * 344 + 8, 3});
  for (const Index top : {4, 120}) {
    CHECK(colour_at(sheet, top, 4) == mr::Color{255, 255, 255});
    CHECK(colour_at(sheet, top, 348) == mr::class_color(0));
    CHECK(colour_at(sheet, top + 111, 348 + 111) == mr::class_color(1));
  }
}

TEST_CASE("the report shows a volume under its true and its predicted mask") {
  namespace html = mr::detail::html;
  const auto [volume, mask] = Cubes::read(1);
  mr::Tensor<float> scores({3, 3, 3, 2});
  scores(2, 0, 0, 1) = 1;
  Mask predicted(mask.shape());
  predicted(2, 0, 0) = 1;
  const std::string page =
      html::prediction_cards({{{"<a>", volume, mr::detail::converted<float>(mask), true, scores, false}}}, {});
  const mr::SliceOptions options{.through = {{2, 2, 2}}, .size = 96};
  CHECK(page.find(html::image(mr::overlay(volume, mask, options)) + "<br>" +
                  html::image(mr::overlay(volume, predicted, options))) != std::string::npos);
  CHECK(page.find("<a>") == std::string::npos);
}

TEST_CASE("Dice counts each case alike, and leaves out a class that is rightly absent") {
  mr::CaseDice scores({"background", "liver", "tumour"});
  scores.add("a", Mask({1, 2, 3}, {0, 1, 1, 1, 0, mr::no_label}), Mask({1, 2, 3}, {0, 1, 0, 0, 0, 2}));
  scores.add("b", Mask({1, 1, 2}, {1, 0}), Mask({1, 1, 2}, {1, 2}));
  CHECK(scores.dice(0, 1) == 0.5);
  CHECK(std::isnan(scores.dice(0, 2)));
  CHECK(scores.dice(1, 2) == 0);
  CHECK(scores.mean_of_case(0) == 0.5);
  CHECK(scores.mean_of_class(1) == 0.75);
  CHECK(scores.mean() == 0.375);
  std::ostringstream table;
  table << scores;
  CHECK(table.str().find("0.7500  0.0000  0.3750") != std::string::npos);

  CHECK_FAILS(mr::DataError, "cannot score c: the mask is 2x2x2", scores.add("c", Mask({2, 2, 2}), Mask({2, 2, 3})));
  CHECK_FAILS(mr::DataError, "no class 3", scores.add("c", Mask({2}, 3), Mask({2})));
  CHECK(scores.size() == 2);
}

}  // namespace
}  // namespace volume_pictures
