#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/transforms/augment.hpp>
#include <millrace/data/transforms/crop.hpp>
#include <millrace/data/transforms/resize.hpp>
#include <set>

#include "support/files.hpp"
#include "support/stores.hpp"
#include "support/warnings.hpp"

namespace transforms_tests {

using Bytes = mr::Tensor<std::uint8_t>;
using Floats = mr::Tensor<float>;
using Mask = mr::Tensor<std::int16_t>;
using enum mr::Interpolation;

namespace {

/// The sample as an epoch sees it.
auto drawn(const auto& input, const auto& target, const auto& steps, int epoch = 0) {
  return (mr::arrays(std::vector{input}, std::vector{target}) | steps).read(0, {.epoch = epoch});
}

template <class T>
std::set<int> values_in(const mr::Tensor<T>& tensor) {
  return {tensor.begin(), tensor.end()};
}

/// One axis of a resize, straight from its definition.
std::vector<double> plain_resize(const std::vector<double>& from, int size, bool cubic) {
  const int count = static_cast<int>(from.size());
  const double step = static_cast<double>(count) / size;
  std::vector<double> to;
  for (int out = 0; out < size; ++out) {
    double sum = 0;
    double total = 0;
    for (int in = -4 * count; in < 5 * count; ++in) {
      const double d = std::abs((in + 0.5 - (out + 0.5) * step) / std::max(step, 1.0));
      double weight = std::max(1 - d, 0.0);
      if (cubic)
        weight = d <= 1 ? 1.5 * d * d * d - 2.5 * d * d + 1 : -0.5 * (d - 1) * std::pow(std::min(d - 2, 0.0), 2);
      const int phase = (in + 4 * count) % (2 * count);
      sum += weight * from[static_cast<std::size_t>(std::min(phase, 2 * count - 1 - phase))];
      total += weight;
    }
    to.push_back(sum / total);
  }
  return to;
}

}  // namespace

TEST_CASE("resizing matches its definition at any size") {
  mr::Random random(0);
  for (int trial = 0; trial < 60; ++trial) {
    const auto side = [&] { return static_cast<int>(random.integer(1, 30)); };
    const auto [height, width, rows, columns, channels] = std::array{side(), side(), side(), side(), trial % 6 + 1};
    const auto down = test::noise<double>({height}, random);
    const auto across = test::noise<double>({width}, random);
    const auto new_down = plain_resize({down.begin(), down.end()}, rows, trial % 2 == 0);
    const auto new_across = plain_resize({across.begin(), across.end()}, columns, trial % 2 == 0);
    const auto product = [&, depth = static_cast<std::size_t>(channels)](const auto& a, const auto& b) {
      Floats image({a.size(), b.size(), depth});
      for (std::size_t i = 0; i < image.size(); ++i) {
        image[i] = static_cast<float>(100 + 50 * a[i / depth / b.size()] * b[i / depth % b.size()]) +
                   static_cast<float>(i % depth);
      }
      return image;
    };
    const auto resize = mr::resize(rows, columns, {trial % 2 == 0 ? bicubic : bilinear});
    CHECK(test::error_of(product(down, across) | resize, product(new_down, new_across)) < 1e-6);
    CHECK(test::error_of(product(down, across) | mr::cast<std::uint8_t>() | resize, product(new_down, new_across)) <
          8e-3);
  }
}

TEST_CASE("nearest sampling takes the middle of each new pixel, for image and mask alike") {
  const Bytes row({1, 9, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8});
  CHECK((row | mr::resize(1, 3, {nearest})) == Bytes({1, 3, 1}, {1, 4, 7}));
  const auto pair = mr::Sample{row, row | mr::reshape({1, mr::dynamic})} | mr::resize(1, 3);
  CHECK(pair.target == Bytes({1, 3}, {1, 4, 7}));
  CHECK(pair.input[1] == 4);
  CHECK((row | mr::reshape({9, 1}) | mr::resize(3, {nearest})) == Bytes({3, 1}, {1, 4, 7}));
  CHECK((test::picture(30, 20) | mr::resize_shorter_side(8)).shape() == mr::Shape{12, 8, 3});
  CHECK_FAILS(mr::ShapeError, "the sample is an image; give a height and a width", row | mr::resize(3));
}

TEST_CASE("shrinking does not alias, and one tensor gets the datastore's bytes") {
  Bytes board({63, 63, 1});
  for (std::size_t i = 0; i < board.size(); i += 2) board[i] = 255;
  const auto prepare = mr::to_rgb() | mr::resize(9, 9);
  const std::set<int> greys = values_in(board | prepare);
  CHECK((*greys.begin() >= 126 && *greys.rbegin() <= 129));
  CHECK(drawn(board, 0, prepare).input == (board | prepare));
}

TEST_CASE("a random crop reaches every offset and no other") {
  const auto starts = [](int width) {
    std::set<int> seen;
    Bytes signal({width, 1});
    std::iota(signal.begin(), signal.end(), 1);
    for (int epoch = 0; epoch < 40; ++epoch)
      seen.insert(drawn(signal, 0, mr::random_crop(4, {.pad = true}), epoch).input[0]);
    return seen;
  };
  CHECK(starts(5) == std::set{1, 2});
  CHECK(starts(4) == std::set{1});
  CHECK(starts(3) == std::set{0, 1});
  CHECK_FAILS(mr::DataError, "cannot read sample 0: it is 1, which is smaller than the crop of 4",
              test::targets_in(test::Numbers{1} | mr::random_crop(4)));
  CHECK((Bytes({1, 1, 1}, 5) | mr::pad(1, {9}) | mr::center_crop(1, 3)) == Bytes({1, 3, 1}, {9, 5, 9}));
}

TEST_CASE("types, axes and colours") {
  CHECK((Floats({4}, {-1, 0.25F, 0.5F, 2}) | mr::cast<std::uint8_t>(255, {.clip = true})) ==
        Bytes({4}, {0, 64, 128, 255}));
  CHECK((Bytes({2, 3}, {1, 2, 3, 4, 5, 6}) | mr::transpose()) == Bytes({3, 2}, {1, 4, 2, 5, 3, 6}));
  const Bytes image = test::picture(4, 5);
  CHECK((image | mr::transpose({2, 0, 1}))(2, 3, 1) == image(3, 1, 2));
  CHECK((Bytes({1, 2, 3}, {255, 0, 0, 255, 255, 255}) | mr::to_ycbcr()) ==
        Bytes({1, 2, 3}, {81, 90, 240, 235, 128, 128}));
  const Floats real = image | mr::cast<float>(1.0 / 255);
  CHECK(test::error_of(real | mr::to_ycbcr() | mr::from_ycbcr(), real) < 1e-6);
  CHECK_FAILS(mr::ShapeError, "in the order 0, 0, 1", image | mr::transpose({0, 0, 1}));
}

TEST_CASE("flips and quarter turns give the square's eight symmetries, exactly") {
  std::set<std::string> turns;
  std::set<std::string> all;
  const Bytes square({2, 2, 1}, {'a', 'b', 'c', 'd'});
  for (int epoch = 0; epoch < 100; ++epoch) {
    const Bytes turned = drawn(square, 0, mr::augment({.quarter_turns = true}), epoch).input;
    const Bytes any = drawn(square, 0, mr::augment({.flip_x = true, .quarter_turns = true}), epoch).input;
    turns.emplace(turned.begin(), turned.end());
    all.emplace(any.begin(), any.end());
  }
  CHECK(turns == std::set<std::string>{"abcd", "cadb", "dcba", "bdac"});
  CHECK(all.size() == 8);
}

TEST_CASE("the warp is bilinear interpolation, with the fill outside") {
  const Floats image = test::picture<float>(23, 70, 2);
  const mr::detail::Affine map{0.9, 0.3, -4.2, -0.2, 1.1, 3.6};
  Floats wanted(image.shape());
  for (mr::Index i = 0; i < 3220; ++i) {
    const double x = map.x_of(i / 2 % 70, i / 140);
    const double y = map.y_of(i / 2 % 70, i / 140);
    for (const double row : {std::floor(y), std::floor(y) + 1}) {
      for (const double column : {std::floor(x), std::floor(x) + 1}) {
        const bool inside = row >= 0 && row < 23 && column >= 0 && column < 70;
        const float value = inside ? image(std::lround(row), std::lround(column), i % 2) : 9;
        wanted[i] += static_cast<float>((1 - std::abs(x - column)) * (1 - std::abs(y - row)) * value);
      }
    }
  }
  using Warp = mr::detail::BilinearWarp<std::uint8_t>;
  for (const mr::InstructionSet set : mr::supported_instruction_sets()) {
    const auto bytes = test::converted<std::uint8_t>(image);
    Bytes got(image.shape());
    const Warp job{mr::detail::pixels_of(bytes), map, 9, got.data()};
    mr::detail::cpu::compiled<Warp, const Warp*>(set)(&job);
    CHECK(std::equal(got.begin(), got.end(), wanted.begin(), [](float a, float b) { return std::abs(a - b) < 0.51; }));
  }
}

TEST_CASE("a mask is never interpolated, and new pixels get no label") {
  Mask stripes({20, 20});
  for (std::size_t i = 0; i < stripes.size(); ++i) stripes[i] = i % 3 == 0 ? 10 : 0;
  const auto steps = mr::resize(30, 30) | mr::augment({.rotation = 45});
  CHECK(values_in(drawn(test::picture(20, 20), stripes, steps).target) == std::set<int>{mr::no_label, 0, 10});
  CHECK(values_in(drawn(test::picture(20, 20), Mask({20, 20}, 1), steps).target) == std::set<int>{mr::no_label, 1});
  CHECK_FAILS(mr::DataError, "a mask of uint8 cannot hold their label",
              drawn(test::picture(20, 20), Bytes({20, 20}), steps));
  CHECK(drawn(test::picture(20, 20), Bytes({20, 20}), mr::pad(1, {.label = 255})).target[0] == 255);
  CHECK_FAILS(mr::ShapeError, "cannot be moved together", drawn(test::picture(20, 20), Mask({20, 19}), steps));
}

TEST_CASE("one draw moves an image and its mask, and colours leave the mask alone") {
  const Bytes image = test::picture(24, 31, 1);
  const Mask mask = image | mr::cast<std::int16_t>();
  const mr::AugmentOptions moves{.flip_x = true,
                                 .flip_y = true,
                                 .rotation = 30,
                                 .scale = {0.8, 1.3},
                                 .shear = 5,
                                 .translation = 0.1,
                                 .fill = {0, 0},
                                 .interpolation = nearest};
  mr::AugmentOptions colours = moves;
  colours.brightness = colours.contrast = colours.noise = colours.cutout = 0.3;
  for (int epoch = 0; epoch < 10; ++epoch) {
    const auto moved = drawn(image, mask, mr::random_crop(20, 20) | mr::augment(moves), epoch);
    const auto tinted = drawn(image, mask, mr::random_crop(20, 20) | mr::augment(colours), epoch);
    CHECK(test::converted<std::int16_t>(moved.input) == moved.target);
    CHECK(tinted.target == moved.target);
    CHECK(tinted.input != moved.input);
  }
}

TEST_CASE("colour changes, noise and cutout have the stated sizes") {
  const Floats grey({100, 100, 3}, 0.5F);
  CHECK(test::error_of(drawn(grey, 0, mr::augment({.contrast = 1, .saturation = 1, .hue = 90})).input, grey) < 1e-6);
  CHECK(test::error_of(drawn(grey, 0, mr::augment({.noise = 0.05})).input, grey) ==
        doctest::Approx(0.1).epsilon(0.002));
  double brightest = 0;
  long most_blanked = 0;
  for (int epoch = 0; epoch < 40; ++epoch) {
    const Floats changed = drawn(grey, 0, mr::augment({.brightness = 0.2, .cutout = 0.1}), epoch).input;
    brightest = std::max<double>(brightest, *std::max_element(changed.begin(), changed.end()));
    most_blanked = std::max(most_blanked, std::count(changed.begin(), changed.end(), 0));
  }
  CHECK((brightest > 0.58 && brightest <= 0.6));
  CHECK(most_blanked == 300);
}

TEST_CASE("the last of two or four channels is alpha or a band, as the option says") {
  for (const int channels : {2, 4}) {
    const Floats image({1, 1, channels}, 0.5F);
    const auto changed = [&](std::optional<bool> alpha) {
      return drawn(image, 0, mr::augment({.brightness = 0.5, .contrast = 0.5, .alpha = alpha})).input;
    };
    CHECK_WARNS("set alpha to false", [&] { CHECK(changed({})[channels - 1] == 0.5F); }());
    CHECK_SILENT([&] {
      CHECK(changed(true)[channels - 1] == 0.5F);
      CHECK(changed(false)[0] != 0.5F);
      CHECK(changed(false)[channels - 1] == doctest::Approx(changed(false)[0]));
      drawn(image, 0, mr::augment({.flip_x = true}));
    }());
  }
}

TEST_CASE("a cast or a fill value that is clipped is a warning") {
  CHECK_WARNS("clips values that uint8 cannot hold", Floats({1}, -3) | mr::cast<std::uint8_t>());
  CHECK_SILENT(Floats({1}, -3) | mr::cast<std::uint8_t>(1, {.clip = true}));
  CHECK_SILENT(Floats({2}, {0, 1}) | mr::cast<std::uint8_t>(255));
  CHECK_WARNS("the fill value -1000 is clipped", Bytes({1, 1, 1}) | mr::pad(1, {-1000}));
}

TEST_CASE("a size that cannot be counted or held is refused") {
  const Bytes image({2, 2, 3});
  CHECK_FAILS(mr::Error, "the padding is 9223372036854775807", mr::pad(INT64_MAX));
  CHECK_FAILS(mr::Error, "at most 2^30", mr::resize_shorter_side(INT64_MAX));
  CHECK_FAILS(mr::Error, "at most 2^30", mr::center_crop(INT64_MAX));
  CHECK_FAILS(mr::ShapeError, "over the limit", mr::reshape({INT64_MAX, INT64_MAX, mr::dynamic}));
  CHECK_FAILS(mr::ShapeError, "over the limit", image | mr::pad(1'000'000'000));
  CHECK_FAILS(mr::ShapeError, "over the limit", image | mr::resize(1'000'000, 1'000'000));
}

TEST_CASE("signals take the transforms that have meaning for them") {
  const auto signal = test::picture<std::int16_t>(1, 50, 4) | mr::reshape({50, 4});
  const auto steps = mr::random_resized_crop(40) |
                     mr::augment({.flip_x = true, .scale = {0.9, 1.1}, .translation = 0.1, .brightness = 0.1});
  const auto sample = drawn(signal, Floats({3}, 7), steps);
  CHECK(sample.input.shape() == mr::Shape{40, 4});
  CHECK(sample.target == Floats({3}, 7));
  CHECK_FAILS(mr::ShapeError, "but the sample is a signal", drawn(signal, 0, mr::augment({.rotation = 5})));
  CHECK_FAILS(mr::Error, "translation is 4; it must be a share", mr::augment({.translation = 4}));
}

TEST_CASE("copies of one image are turned differently in each sample and epoch, on any threads") {
  const auto data =
      mr::arrays(std::vector(64, test::picture<float>(8, 8, 1)), test::iota(0, 64)) | mr::augment({.rotation = 30});
  std::set<std::vector<float>> seen;
  for (const int threads : {0, 1, 4}) {
    mr::Loader loader(data, {.batch_size = 1, .threads = threads});
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const auto& batch : loader.epoch(epoch)) seen.emplace(batch.inputs.begin(), batch.inputs.end());
    }
    CHECK(seen.size() == 128);
  }
}

TEST_CASE("images and masks stay together on four loader threads") {
  const Bytes image = test::picture(24, 31, 1);
  const Mask mask = image | mr::cast<std::int16_t>();
  const auto crops = mr::arrays(std::vector(32, image), std::vector(32, mask)) | mr::random_crop(20, 20);
  mr::Loader moved(crops | mr::augment({.flip_x = true}), {.batch_size = 3, .threads = 4});
  mr::Loader tinted(crops | mr::augment({.flip_x = true, .brightness = 0.3}), {.batch_size = 3, .threads = 4});
  tinted.epoch(0);
  for (const auto& batch : moved.epoch(0)) {
    CHECK(test::converted<std::int16_t>(batch.inputs) == batch.targets);
    CHECK(tinted.next()->targets == batch.targets);
  }
}

}  // namespace transforms_tests
