#include <millrace/millrace.hpp>

#include "support/every_layer.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"

namespace images_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

template <class Net>
using AnySize = Model<Input<dynamic, dynamic, 2>, Net, Cpu>;

template <class Net>
void check_tiles(const Shape& size, Index tile) {
  AnySize<Net> model;
  const auto image = test::noise(size);
  const Tensor<float> whole = predict(model, image);
  CHECK(test::error_of(predict_tiled(model, image, {tile}), whole) < 1e-5);
  CHECK(model.input_shape()[0] < size[0]);
  CHECK(model.input_shape()[1] < size[1]);
  CHECK(predict_mask(model, image, {tile}).shape() == Shape{whole.shape()[0], whole.shape()[1]});
}

template <class Loss>
LossTotal total_of(const Loss& loss, const Tensor<float>& scores, const Tensor<std::int16_t>& labels,
                   Tensor<float>* gradient = nullptr) {
  AnySize<Sequential<>> model;
  Criterion criterion(model, loss);
  const auto slopes = download(model.backend(), criterion(model.forward(scores), labels));
  if (gradient != nullptr) *gradient = slopes;
  return criterion.total();
}

}  // namespace

TEST_CASE("a U-Net takes awkward sizes, and says when one is too small") {
  AnySize<UNet<3, 2, 3, BatchNorm, Dropout<0.5>>> model;
  CHECK(predict(model, test::noise({37, 50, 2})).shape() == Shape{37, 50, 3});
  CHECK_FAILS(ShapeError, "its window is larger than its input", predict(model, test::noise({7, 50, 2})));
  CHECK_FAILS(ShapeError, "enlarge as much as they shrink", AnySize<ConcatSkip<MaxPool<2>>>({.input = {20, 20, 2}}));
}

TEST_CASE("tiles give what the whole image does") {
  check_tiles<UNet<3, 2, 3, BatchNorm, Dropout<0.5>>>({213, 190, 2}, 30);
  check_tiles<Sequential<Conv2d<8, 4, Padding<0>, Stride<3, 1>>, Upsample<2, Bilinear>, PixelShuffle<2>,
                         ConvTranspose2d<1, 5, Stride<2>>>>({71, 45, 2}, 7);

  AnySize<Sequential<Conv2d<2, 3>, GroupNorm<1>>> normed;
  const auto image = test::noise({200, 20, 2});
  CHECK_FAILS(ShapeError, "layer 1, GroupNorm(1), looks at all of the image", predict_tiled(normed, image, {32}));
  CHECK(predict_tiled(normed, image) == predict(normed, image));
  CHECK(test::error_of(predict_tiled(normed, image, {32, true}), predict(normed, image)) < 0.1);
}

TEST_CASE("a wholly ignored batch has no loss, gradient or weight") {
  const auto scores = test::noise({1, 3, 3, 2});
  const auto check = [&](const auto& loss, std::int16_t label) {
    Tensor<float> gradient;
    const LossTotal total = total_of(loss, scores, Tensor<std::int16_t>({1, 3, 3}, label), &gradient);
    CHECK((total.sum == 0 && total.weight == 0 && gradient == Tensor<float>(scores.shape())));
  };
  check(CrossEntropy{}, no_label);
  check(Focal{.ignore_label = 255} + 2 * Dice{}, 255);
  CHECK_FAILS(DataError, "has the label 255", total_of(CrossEntropy{}, scores, Tensor<std::int16_t>({1, 3, 3}, 255)));
}

TEST_CASE("Dice, focal and summed losses have their textbook values") {
  const Tensor<float> scores({1, 1, 3, 2}, {0, std::log(3.0F), 0, 0, 9, 0});  // the last pixel is ignored
  const Tensor<std::int16_t> labels({1, 1, 3}, {1, 0, no_label});
  const double dice = 1 - ((2 * 0.5 + 1) / (0.75 + 1 + 1) + (2 * 0.75 + 1) / (1.25 + 1 + 1)) / 2;
  const double focal = -(0.0625 * std::log(0.75) + 0.25 * std::log(0.5)) / 2;
  CHECK(total_of(Focal{} + 2 * Dice{}, scores, labels).mean() == doctest::Approx(focal + 2 * dice));
  CHECK(total_of(Focal{0} + 0 * Dice{}, scores, labels).mean() ==
        doctest::Approx(total_of(CrossEntropy{}, scores, labels).mean()));
  CHECK_FAILS(Error, "ignore different labels",
              total_of(Focal{.ignore_label = 3} + 1 * Dice{.ignore_label = 4}, scores, labels));
}

TEST_CASE("the measures of a segmentation leave out what is absent or ignored") {
  ConfusionMatrix matrix(3);
  matrix.add(Tensor<std::int16_t>({6}, {0, 0, 0, 1, 1, no_label}), Tensor<int>({6}, {0, 0, 1, 1, 1, 2}));
  CHECK(matrix.accuracy() == 0.8);
  CHECK(matrix.dice(0) == 0.8);
  CHECK(matrix.precision(1) == doctest::Approx(2.0 / 3));
  CHECK(std::isnan(matrix.iou(2)));
  CHECK(matrix.mean_accuracy() == doctest::Approx(5.0 / 6));
  CHECK(matrix.mean_iou() == doctest::Approx(2.0 / 3));
  matrix.add(0, 0, 5);
  CHECK(matrix.weighted_iou() == doctest::Approx(0.8 * 7 / 8 + 0.2 * 2 / 3));
}

TEST_CASE("PSNR and SSIM") {
  Tensor<std::uint8_t> a({16, 20, 1});
  Tensor<std::uint8_t> b(a.shape());
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] = static_cast<std::uint8_t>(i * i % 200);
    b[i] = static_cast<std::uint8_t>(a[i] + i % 7 * 8);
  }
  CHECK(psnr(a, b) == doctest::Approx(18.966264));  // scikit-image's figures
  CHECK(ssim(a, b) == doctest::Approx(0.9335101));
  CHECK(ssim(a, a) == doctest::Approx(1));
  CHECK_FAILS(ShapeError, "cannot compare an image of 16x20x1 with one of 3x3x3", psnr(a, test::picture(3, 3)));
}

TEST_CASE("a state dict goes out and comes back, by order or by name, and a mismatch is named") {
  const test::ScratchFolder folder;
  using Net = Sequential<Conv2d<3, 3>, Conv2d<3, 3, NoBias>, Conv2d<3, 3>, Flatten, Dense<dynamic>>;
  const AnySize<Net> original({.seed = 1, .input = {4, 5, 2}, .widths = {6}});
  AnySize<Net> model({.input = {4, 5, 2}, .widths = {6}});
  save_pytorch(original, folder / "plain");
  save_pytorch(original, folder / "named", {.names = {{"1", "late"}, {"2", "early"}}});
  save_pytorch(original, folder / "headless", {.skip = {"4"}});
  CHECK(TensorFile(folder / "headless").names().back() == "2.weight");
  CHECK_FAILS(Error, "no layer with parameters at \"3\"", save_pytorch(original, folder / "flat", {.skip = {"3"}}));
  CHECK(TensorFile(folder / "plain").shape("0.weight") == Shape{3, 2, 3, 3});

  const auto before = test::state_of(model);
  CHECK_FAILS(FileError, "layer 1 of the model has no place for its tensor early.bias",
              load_pytorch(model, folder / "named", {{{"1", "early"}}}));
  CHECK((test::state_of(model) == before));
  load_pytorch(model, folder / "named", {{{"1", "late"}}});
  CHECK((test::state_of(model) == test::state_of(original)));
  CHECK(load_pytorch(model, folder / "named").at("1") == "late");  // Only that module has no bias.

  AnySize<Net> wider({.input = {4, 5, 2}, .widths = {7}});
  CHECK_FAILS(FileError, "its tensor 4.weight is 6x60, but the model's 4.weight needs 7x60",
              load_pytorch(wider, folder / "plain"));
  CHECK(load_pytorch(wider, folder / "plain", {.skip = {"4"}}).size() == 3);
  CHECK(wider.parameters().read("2.weight") == original.parameters().read("2.weight"));
}

}  // namespace images_tests
