#include <array>
#include <limits>
#include <millrace/data/on_device/movable_views.hpp>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/transforms/intensity.hpp>
#include <millrace/data/transforms/resize.hpp>
#include <millrace/data/views/zip.hpp>
#include <set>
#include <tuple>
#include <vector>

#include "support/stores.hpp"
#include "support/warnings.hpp"

namespace volume_transforms_tests {

using Floats = mr::Tensor<float>;
using Mask = mr::Tensor<std::int16_t>;
using mr::Index;
using mr::Shape;
using enum mr::Interpolation;

namespace {

/// The sample as an epoch sees it.
auto drawn(const Floats& input, const auto& target, const auto& steps, int epoch = 0) {
  return (mr::arrays(std::vector{input}, std::vector{target}) | steps).read(0, {.epoch = epoch});
}

template <class T>
std::set<int> values_in(const mr::Tensor<T>& tensor) {
  return {tensor.begin(), tensor.end()};
}

template <class T>
std::vector<double> listed(const mr::Tensor<T>& tensor) {
  return {tensor.begin(), tensor.end()};
}

template <class T>
mr::Tensor<T> counting(const Shape& shape) {
  mr::Tensor<T> tensor(shape);
  std::iota(tensor.begin(), tensor.end(), T{0});
  return tensor;
}

Floats row_of(const Shape& shape, const std::vector<float>& values) {
  Floats tensor(shape);
  std::copy(values.begin(), values.end(), tensor.begin());
  return tensor;
}

/// A volume whose three channels are each voxel's place, so that a warp shows where it read.
Floats places(Index depth, Index height, Index width) {
  Floats volume({depth, height, width, 3});
  for (Index i = 0; i < depth * height * width; ++i) {
    const std::array place{i / width / height, i / width % height, i % width};
    std::copy(place.begin(), place.end(), &volume[3 * i]);
  }
  return volume;
}

using Point = std::array<double, 3>;

/// What `places` holds at a voxel, in the spacing's unit.
Point place_at(const Floats& volume, Index z, Index y, Index x, const Point& spacing = {1, 1, 1}) {
  const float* place = &volume[((z * volume.shape()[1] + y) * volume.shape()[2] + x) * 3];
  return {place[0] * spacing[0], place[1] * spacing[1], place[2] * spacing[2]};
}

double distance(const Point& a, const Point& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }

/// Resizes each slice as an image, and then the depth as a signal.
Floats resized_in_turn(const Floats& volume, const Shape& size, const mr::ResizeOptions& options) {
  const Shape slice = volume.shape().unstacked();
  Floats slices({volume.shape()[0], size[1] * size[2] * slice[2]});
  for (Index z = 0; z < volume.shape()[0]; ++z) {
    Floats image(slice);
    std::copy_n(&volume[z * slice.elements()], slice.elements(), image.data());
    image = image | mr::resize(size[1], size[2], options);
    std::copy(image.begin(), image.end(), &slices[z * slices.shape()[1]]);
  }
  return slices | mr::resize(size[0], options);
}

}  // namespace

TEST_CASE("a volume's resize is that of its slices and then of its depth") {
  const Floats volume = test::noise({7, 9, 11, 2});
  for (const Shape& size : {Shape{3, 4, 5}, Shape{12, 5, 23}, Shape{7, 20, 3}, Shape{1, 9, 11}, Shape{7, 9, 11}}) {
    for (const mr::ResizeOptions options :
         {mr::ResizeOptions{nearest}, {bilinear}, {bicubic}, {bilinear, false}, {bicubic, false}}) {
      const Floats resized = volume | mr::resize(size[0], size[1], size[2], options);
      CHECK(resized.shape() == Shape{size[0], size[1], size[2], 2});
      CHECK(test::error_of(resized, resized_in_turn(volume, size, options)) < 1e-6);
    }
  }
}

TEST_CASE("an integer volume is rounded once, after all three axes") {
  const Mask stored = test::noise({5, 6, 7, 1}) | mr::cast<std::int16_t>(1000);
  const Floats exact = stored | mr::cast<float>() | mr::resize(8, 4, 9, {bicubic});
  CHECK(listed(stored | mr::resize(8, 4, 9, {bicubic})) == listed(exact | mr::cast<std::int16_t>()));
}

TEST_CASE("nearest sampling takes the middle voxel along each axis, in a volume and in its mask") {
  for (const Shape& line : {Shape{9, 1, 1}, Shape{1, 9, 1}, Shape{1, 1, 9}}) {
    const auto shrink = mr::resize((line[0] + 2) / 3, (line[1] + 2) / 3, (line[2] + 2) / 3, {nearest});
    const auto sample =
        mr::Sample{counting<float>({line[0], line[1], line[2], 1}), counting<std::int16_t>(line)} | shrink;
    CHECK(listed(sample.input) == std::vector<double>{1, 4, 7});
    CHECK(listed(sample.target) == std::vector<double>{1, 4, 7});
  }
}

TEST_CASE("shrinking a volume does not alias, and a single tensor gets the same bytes") {
  Floats board({63, 63, 63, 1});
  for (std::size_t i = 0; i < board.size(); ++i) board[i] = static_cast<float>(i % 2);
  const Floats small = board | mr::resize(9, 9, 9);
  CHECK(test::error_of(small, Floats({9, 9, 9, 1}, 0.5F)) < 0.01);
  CHECK(listed(small) == listed(drawn(board, 0, mr::resize(9, 9, 9)).input));
}

TEST_CASE("resample_spacing gives the voxels a spacing") {
  const auto sample =
      mr::Sample{places(4, 10, 9), Mask({4, 10, 9}, 2)} | mr::resample_spacing({5, 1, 0.7}, {2.5, 2, 1});
  CHECK(sample.input.shape() == Shape{8, 5, 6, 3});
  CHECK(sample.target.shape() == Shape{8, 5, 6});
  CHECK(place_at(sample.input, 4, 2, 2)[0] - place_at(sample.input, 3, 2, 2)[0] == doctest::Approx(0.5));
  CHECK((places(2, 2, 2) | mr::resample_spacing({1, 1, 1}, {9, 1, 1})).shape() == Shape{1, 2, 2, 3});

  CHECK_FAILS(mr::Error, "from is 1 x 0 x 1", mr::resample_spacing({1, 0, 1}, {1, 1, 1}));
  CHECK_FAILS(mr::Error, "finite", mr::resample_spacing({1, 1, 1}, {1, std::nan(""), 1}));
  CHECK_FAILS(mr::ShapeError, "the same unit", places(2, 2, 2) | mr::resample_spacing({1e300, 1, 1}, {1e-300, 1, 1}));
  CHECK_FAILS(mr::ShapeError, "2^34", places(2, 2, 2) | mr::resample_spacing({1e8, 1e8, 1e8}, {1, 1, 1}));
}

TEST_CASE("braces after two sizes are still an image's options") {
  const Floats image({3, 3, 1});
  CHECK((image | mr::resize(4, 5, {})).shape() == Shape{4, 5, 1});
  CHECK((image | mr::center_crop(4, 5, {true})).shape() == Shape{4, 5, 1});
  CHECK(drawn(image, 0, mr::random_crop(4, 5, {true})).input.shape() == Shape{4, 5, 1});
  CHECK(drawn(image, 0, mr::random_crop(2, 2, {})).input.shape() == Shape{2, 2, 1});
}

TEST_CASE("sizes and targets that do not fit a volume are errors") {
  const Floats volume({4, 5, 6, 1});
  CHECK_FAILS(mr::ShapeError, "the sample is a volume of 4x5x6", volume | mr::resize(4, 4));
  CHECK_FAILS(mr::ShapeError, "the sample is a volume", volume | mr::center_crop(4));
  CHECK_FAILS(mr::ShapeError, "the sample is a volume", drawn(volume, 0, mr::random_resized_crop(2, 2)));
  CHECK_FAILS(mr::ShapeError, "axis of channels", Floats({4, 5, 6}) | mr::resize(2, 2, 2));
  CHECK_FAILS(mr::ShapeError, "axis of channels", Floats({4, 5, 6}) | mr::resample_spacing({1, 1, 1}, {2, 2, 2}));
  CHECK_FAILS(mr::ShapeError, "cannot be moved together", mr::Sample{volume, Mask({4, 5, 7})} | mr::pad(1));
  CHECK_FAILS(mr::ShapeError, "cannot be moved together", mr::Sample{volume, Mask({5, 6})} | mr::pad(1));
  CHECK_FAILS(mr::Error, "positive", mr::resize(0, 2, 2));
}

TEST_CASE("a volume is cropped and padded along all three axes") {
  const Floats middle = places(5, 6, 9) | mr::center_crop(3, 2, 3);
  CHECK(middle.shape() == Shape{3, 2, 3, 3});
  CHECK(place_at(middle, 0, 0, 0) == Point{1, 2, 3});
  CHECK(place_at(middle, 2, 1, 2) == Point{3, 3, 5});

  const auto padded = mr::Sample{places(1, 2, 3), Mask({1, 2, 3}, 1)} | mr::pad(2, {.value = -1});
  CHECK(padded.target.shape() == Shape{5, 6, 7});
  CHECK(std::count(padded.target.begin(), padded.target.end(), mr::no_label) == 5 * 6 * 7 - 6);
  CHECK(place_at(padded.input, 1, 2, 2) == Point{-1, -1, -1});
  CHECK(listed(padded.input | mr::center_crop(1, 2, 3)) == listed(places(1, 2, 3)));
}

TEST_CASE("a random crop of a volume reaches every offset") {
  std::set<Point> corners;
  for (int epoch = 0; epoch < 60; ++epoch)
    corners.insert(place_at(drawn(places(5, 4, 5), 0, mr::random_crop(4, 4, 4), epoch).input, 0, 0, 0));
  CHECK(corners == std::set<Point>{{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}});

  CHECK_FAILS(mr::ShapeError, "it is 3x4x4, which is smaller", drawn(places(3, 4, 4), 0, mr::random_crop(4, 4, 4)));
  const Mask padded = drawn(places(3, 4, 4), Mask({3, 4, 4}, 1), mr::random_crop(4, 4, 4, {.pad = true})).target;
  CHECK(std::count(padded.begin(), padded.end(), 1) == 48);
  CHECK(std::count(padded.begin(), padded.end(), mr::no_label) == 16);
}

TEST_CASE("a volume flips along each axis, and turns in the plane of its slices") {
  const auto corners_after = [](const mr::AugmentOptions& options) {
    std::set<Point> corners;
    for (int epoch = 0; epoch < 60; ++epoch) {
      const Floats moved = drawn(places(2, 3, 3), 0, mr::augment(options), epoch).input;
      corners.insert(place_at(moved, 0, 0, 0));
      CHECK(distance(place_at(moved, 0, 0, 0), place_at(moved, 1, 2, 2)) == doctest::Approx(3));
    }
    return corners;
  };
  CHECK(corners_after({.flip_z = true}) == std::set<Point>{{0, 0, 0}, {1, 0, 0}});
  CHECK(corners_after({.flip_y = true}) == std::set<Point>{{0, 0, 0}, {0, 2, 0}});
  CHECK(corners_after({.flip_x = true}) == std::set<Point>{{0, 0, 0}, {0, 0, 2}});
  CHECK(corners_after({.flip_x = true, .flip_y = true, .flip_z = true}).size() == 8);
  CHECK(corners_after({.quarter_turns = true}) == std::set<Point>{{0, 0, 0}, {0, 0, 2}, {0, 2, 0}, {0, 2, 2}});
}

TEST_CASE("a volume turns rigidly about its centre, in the unit of its spacing") {
  const Point spacing{3, 1, 0.5};
  const Floats volume = places(7, 15, 29);
  double most_tilt = 0;
  for (int epoch = 0; epoch < 6; ++epoch) {
    const Floats moved = drawn(volume, 0, mr::augment({.rotation = 180, .spacing = spacing}), epoch).input;
    const auto at = [&](Index z, Index y, Index x) { return place_at(moved, 3 + z, 7 + y, 14 + x, spacing); };
    CHECK(distance(at(0, 0, 0), {9, 7, 7}) < 1e-4);
    for (const Point& end : {at(1, 0, 0), at(0, 3, 0), at(0, 0, 6)})
      CHECK(distance(end, at(0, 0, 0)) == doctest::Approx(3));
    CHECK(distance(at(1, 0, 0), at(0, 4, 0)) == doctest::Approx(5));
    CHECK(distance(at(1, 0, 0), at(0, 0, 8)) == doctest::Approx(5));
    CHECK(distance(at(0, 3, 0), at(0, 0, 8)) == doctest::Approx(5));
    most_tilt = std::max(most_tilt, std::abs(at(0, 3, 0)[0] - 9));
  }
  CHECK(most_tilt > 1);
}

TEST_CASE("with no tilt, each slice turns as an image does") {
  const Floats image = test::noise({9, 12, 2});
  Floats volume({3, 9, 12, 2});
  for (std::size_t i = 0; i < volume.size(); ++i) volume[i] = image[i % image.size()];
  const Floats turned = drawn(image, 0, mr::augment({.rotation = 60, .fill = {.value = 2}})).input;
  const Floats slices = drawn(volume, 0, mr::augment({.rotation = 60, .fill = {.value = 2}, .tilt = 0})).input;
  for (std::size_t i = 0; i < volume.size(); ++i) volume[i] = turned[i % image.size()];
  CHECK(test::error_of(slices, volume) < 1e-5);
}

TEST_CASE("scale and translation act on all three axes of a volume") {
  const Floats enlarged = drawn(places(5, 7, 9), 0, mr::augment({.scale = {2, 2}})).input;
  CHECK(place_at(enlarged, 0, 0, 0) == Point{1, 1.5, 2});
  Point most{};
  for (int epoch = 0; epoch < 20; ++epoch) {
    const Point centre = place_at(drawn(places(5, 9, 17), 0, mr::augment({.translation = 0.2}), epoch).input, 2, 4, 8);
    most = {std::max(most[0], std::abs(centre[0] - 2) / 5), std::max(most[1], std::abs(centre[1] - 4) / 9),
            std::max(most[2], std::abs(centre[2] - 8) / 17)};
  }
  for (const double share : most) CHECK((share > 0.15 && share <= 0.2));
}

TEST_CASE("a volume's mask is never interpolated, and a real target is") {
  Mask mask({8, 8, 8});
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = i % 3 == 0 ? 10 : 0;
  const Floats volume = mask | mr::cast<float>() | mr::reshape({8, 8, 8, 1});
  const auto steps = mr::resize(12, 12, 12) | mr::augment({.rotation = 17});
  CHECK(values_in(drawn(volume, mask, steps).target) == std::set<int>{mr::no_label, 0, 10});
  const auto real = drawn(volume, mask | mr::cast<float>(), steps);
  CHECK(real.target.shape() == Shape{12, 12, 12});
  CHECK(listed(real.target) == listed(real.input));
  CHECK(values_in(real.target).size() > 3);
}

TEST_CASE("the corners that a rotation brings into a volume have no label") {
  const auto turned = drawn(Floats({9, 9, 9, 1}, 1), Mask({9, 9, 9}, 1), mr::augment({.rotation = 45}));
  CHECK(values_in(turned.target) == std::set<int>{mr::no_label, 1});
  CHECK_FAILS(mr::DataError, "fill.label",
              drawn(Floats({3, 3, 3, 1}), mr::Tensor<std::uint8_t>({3, 3, 3}), mr::augment({.tilt = 45})));
}

TEST_CASE("a volume and its mask share one draw on any thread, and changes of value leave the mask alone") {
  const auto pairs =
      mr::arrays(std::vector(8, counting<float>({6, 7, 8, 1})), std::vector(8, counting<std::int16_t>({6, 7, 8})));
  mr::AugmentOptions options{.flip_x = true,
                             .flip_y = true,
                             .rotation = 30,
                             .scale = {0.8, 1.2},
                             .translation = 0.1,
                             .fill = {.value = mr::no_label},
                             .interpolation = nearest,
                             .flip_z = true};
  const auto batch_of = [&](int threads) {
    mr::Loader loader(pairs | mr::random_crop(5, 5, 5) | mr::augment(options), {.batch_size = 8, .threads = threads});
    std::pair<std::vector<double>, std::vector<double>> values;
    for (const auto& batch : loader.epoch(0)) values = {listed(batch.inputs), listed(batch.targets)};
    return values;
  };
  const auto [inputs, masks] = batch_of(4);
  CHECK(masks.size() == 8 * 125);
  CHECK(inputs == masks);
  CHECK(batch_of(0).first == inputs);
  options.brightness = options.contrast = options.noise = options.cutout = 0.3;
  CHECK(batch_of(4).first != inputs);
  CHECK(batch_of(4).second == masks);
}

TEST_CASE("brightness, contrast, noise and cutout treat all of a volume's channels alike") {
  for (const Index channels : {1, 2, 3, 4, 5}) {
    const Floats ones({4, 4, 4, channels}, 1);
    Floats bright;
    CHECK_SILENT(bright = drawn(ones, 0, mr::augment({.brightness = 0.5, .contrast = 0.5})).input);
    CHECK(bright[0] != 1);
    CHECK(listed(bright) == listed(Floats(ones.shape(), bright[0])));
  }
  const Floats ones({10, 10, 10, 2}, 1);
  CHECK(test::error_of(drawn(ones, 0, mr::augment({.noise = 0.1})).input, ones) == doctest::Approx(0.1).epsilon(0.01));
  std::ptrdiff_t most_blank = 0;
  for (int epoch = 0; epoch < 10; ++epoch) {
    const Floats cut = drawn(ones, 0, mr::augment({.cutout = 0.3}), epoch).input;
    most_blank = std::max(most_blank, std::count(cut.begin(), cut.end(), 0.0F));
  }
  CHECK(most_blank == 27 * 2);
}

TEST_CASE("augment refuses the options that do not fit a volume, or that need one") {
  const Floats volume({3, 4, 5, 3});
  CHECK_FAILS(mr::ShapeError, "not colours", drawn(volume, 0, mr::augment({.saturation = 0.1})));
  CHECK_FAILS(mr::ShapeError, "not colours", drawn(volume, 0, mr::augment({.hue = 5})));
  CHECK_FAILS(mr::ShapeError, "not colours", drawn(volume, 0, mr::augment({.alpha = true})));
  CHECK_FAILS(mr::ShapeError, "is a volume; use cutout", drawn(volume, 0, mr::augment({.time_mask = 0.1})));
  CHECK_FAILS(mr::ShapeError, "square slices", drawn(volume, 0, mr::augment({.quarter_turns = true})));
  CHECK_FAILS(mr::ShapeError, "need a volume", drawn(Floats({4, 5, 3}), 0, mr::augment({.flip_z = true})));
  CHECK_FAILS(mr::ShapeError, "need a volume", drawn(Floats({4, 5}), 0, mr::augment({.tilt = 5})));
  CHECK_FAILS(mr::Error, "tilt is -1", mr::augment({.tilt = -1}));
  CHECK_FAILS(mr::Error, "spacing is 0 x 1 x 1", mr::augment({.spacing = {0, 1, 1}}));
}

TEST_CASE("after zip, volumes and their maps move together") {
  const auto zipped =
      mr::zip(mr::items(std::vector{counting<float>({4, 5, 6, 1})}), mr::items(std::vector{counting<float>({4, 5, 6})}),
              mr::items(std::vector{counting<float>({4})}));
  const auto [volume, map, numbers] =
      (zipped | mr::random_crop(3, 3, 3) | mr::augment({.rotation = 20, .flip_z = true})).read(0, {});
  CHECK(map.shape() == Shape{3, 3, 3});
  CHECK(listed(volume) == listed(map));
  CHECK(listed(numbers) == std::vector<double>{0, 1, 2, 3});

  const auto uneven = mr::zip(mr::items(std::vector{places(4, 5, 6)}), mr::items(std::vector{places(3, 5, 6)}));
  CHECK_FAILS(mr::ShapeError, "resize them alike", (uneven | mr::random_crop(3, 3, 3)).read(0, {}));
  CHECK(std::get<1>((uneven | mr::resize(4, 5, 6)).read(0)).shape() == Shape{4, 5, 6, 3});
}

TEST_CASE("volumes of different depths in one batch are an error that names the cure") {
  mr::Loader loader(mr::arrays(std::vector{places(3, 2, 2), places(4, 2, 2)}, std::vector{0, 1}), {.batch_size = 2});
  CHECK_FAILS(mr::DataError, "bring them to one size, as with resize or random_crop", test::targets_of(loader));
}

TEST_CASE("a device's plans never take volumes") {
  const auto data = mr::arrays(std::vector{places(3, 3, 3)}, std::vector{0}) | mr::augment({.flip_x = true});
  std::vector<mr::detail::ChainStep> steps;
  mr::detail::ChainSplit<std::remove_const_t<decltype(data)>, mr::detail::Handover::augment>::split(data, steps);
  const mr::detail::DeviceChain chain(steps);
  CHECK(chain.obstacle_for({3, 3, 3}) == nullptr);
  CHECK_FAILS(mr::DataError, "volumes are cropped and augmented only on the host", chain.plan({}, {3, 3, 3, 3}, {}));
}

TEST_CASE("standardize gives each channel a mean of 0 and a deviation of 1, at any rank") {
  for (const Shape& shape : {Shape{2, 2}, Shape{2, 1, 2}, Shape{1, 2, 1, 2}})
    CHECK(listed(row_of(shape, {1, 50, 3, 10}) | mr::standardize()) == std::vector<double>{-1, 1, 1, -1});
  CHECK(listed(row_of({2}, {7, 3}) | mr::cast<std::int16_t>() | mr::standardize()) == std::vector<double>{1, -1});

  mr::Tensor<double> far({40, 40, 40, 1});
  for (std::size_t i = 0; i < far.size(); ++i) far[i] = 1e12 + static_cast<double>(i % 2);
  CHECK(values_in(far | mr::standardize()) == std::set{-1, 1});
  CHECK(listed(drawn(places(2, 2, 2), Mask({2, 2, 2}, 5), mr::standardize()).target) == std::vector<double>(8, 5));
}

TEST_CASE("standardize makes 0 of a constant channel, of NaN and of the zeros that it is told to skip") {
  CHECK(listed(mr::Tensor<double>({3, 3, 3, 1}, 0.1) | mr::standardize()) == std::vector<double>(27, 0));
  CHECK(listed(row_of({4}, {0, 2, 0, 6}) | mr::standardize({.nonzero = true})) == std::vector<double>{0, -1, 0, 1});
  CHECK(listed(row_of({2}, {0, 0}) | mr::standardize({.nonzero = true})) == std::vector<double>{0, 0});
  Floats gaps = row_of({4}, {std::nanf(""), 2, std::numeric_limits<float>::infinity(), 6});
  CHECK_WARNS("[transform-not-finite]", gaps = gaps | mr::standardize());
  CHECK(listed(gaps) == std::vector<double>{0, -1, 0, 1});
}

TEST_CASE("an intensity window clips, and runs from 0 to 1") {
  const Mask scan = row_of({1, 1, 4, 1}, {-3000, -1000, -300, 2000}) | mr::cast<std::int16_t>();
  CHECK(listed(scan | mr::intensity_window(-1000, 400)) == std::vector<double>{0, 0, 0.5, 1});
  Floats gaps = row_of({2}, {std::nanf(""), std::numeric_limits<float>::infinity()});
  CHECK_WARNS("[transform-not-finite]", gaps = gaps | mr::intensity_window(0, 2));
  CHECK(listed(gaps) == std::vector<double>{0, 1});
  CHECK_FAILS(mr::Error, "low end first", mr::intensity_window(400, 40));
}

TEST_CASE("a share of the samples is warped, and the others stay exactly as they are") {
  for (const Shape& shape : {Shape{5, 6, 1}, Shape{4, 5, 6, 1}}) {
    const Floats input = test::noise(shape);
    int changed = 0;
    for (int epoch = 0; epoch < 200; ++epoch)
      changed += drawn(input, 0, mr::augment({.rotation = 30, .warp_share = 0.25}), epoch).input == input ? 0 : 1;
    CHECK((changed > 30 && changed < 70));
  }
  CHECK_FAILS(mr::Error, "warp_share", mr::augment({.warp_share = 1.5}));
}

}  // namespace volume_transforms_tests
