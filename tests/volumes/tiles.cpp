// Tiled inference on volumes, and blended tiles.
#include <millrace/millrace.hpp>

#include "support/checks.hpp"
#include "support/warnings.hpp"

namespace volume_tile_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)

template <class Net>
using OfVolumes = Model<Input<dynamic, dynamic, dynamic, 2>, Net, Cpu>;

TEST_CASE("exact tiles give what the whole volume does, within the limit on their voxels") {
  OfVolumes<Sequential<Conv3d<3, 3>, BatchNorm, ConcatSkip<MaxPool<2>, ConvTranspose3d<2, 2>>, Conv3d<3, 1>>> model;
  const auto volume = test::noise({41, 30, 37, 2});
  const Tensor<float> whole = predict(model, volume);
  CHECK(test::error_of(predict_tiled(model, volume, {.sides = {9, 30, 14}}), whole) < 1e-5);
  CHECK(model.input_shape()[1] == 30);
  CHECK_SILENT(CHECK(test::error_of(predict_tiled(model, volume, {.max_voxels = 8000}), whole) < 1e-5));
  CHECK(model.input_shape().elements() <= 2 * 21 * 21 * 21);

  const Tensor<std::int16_t> mask = predict_mask(model, volume, {12});
  REQUIRE(mask.shape() == Shape{41, 30, 37});
  Index wrong = 0;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    const float* scores = whole.data() + 3 * i;
    wrong += scores[mask[i]] < *std::max_element(scores, scores + 3) - 1e-4F ? 1 : 0;
  }
  CHECK(wrong == 0);

  CHECK_WARNS("[blended-tiles] the network reaches 2 voxels", predict_tiled(model, volume, {.max_voxels = 200}));
  CHECK_FAILS(ShapeError, "raise max_voxels", predict_tiled(model, volume, {.blend = false, .max_voxels = 200}));
  CHECK_FAILS(ShapeError, "need 3 positive sides", predict_tiled(model, volume, {.sides = {8, 8}}));
}

/// It changes nothing, but does not state its reach, so its tiles are blended.
struct Opaque : Dropout<0.0> {
  static constexpr Index reach = dynamic;
};

TEST_CASE("blended tiles cover each voxel with weights that add up to one") {
  OfVolumes<Sequential<Opaque, Upsample<2, DepthFactor<1>>, MaxPool<2>>> model;
  Random random(0);
  const auto extent = [&](Index most) { return random.integer(2, most); };
  for (int round = 0; round < 30; ++round) {
    const auto volume = test::noise({extent(40), extent(25), extent(25), 2}, random);
    const Shape sides{extent(20), extent(12), extent(12)};
    CHECK_MESSAGE(test::error_of(predict_tiled(model, volume, {.sides = sides}), predict(model, volume)) < 1e-6, sides);
  }
}

TEST_CASE("tiles under a norm fade into each other") {
  Tensor<float> ramp({28, 1, 1, 2});
  for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i % 2 == 0 ? i : 0);
  OfVolumes<InstanceNorm> model;
  const Tensor<float> blended = predict_tiled(model, ramp, {16});
  const Tensor<float> tile = predict(model, Tensor<float>({16, 1, 1, 2}, std::vector(ramp.begin(), ramp.begin() + 32)));
  for (Index z = 0; z < 28; ++z) {
    const double later = std::clamp((static_cast<double>(z) - 11.5) / 4, 0.0, 1.0);
    const double wanted = (1 - later) * tile[2 * std::min<Index>(z, 15)] + later * tile[2 * std::max<Index>(z - 12, 0)];
    CHECK(blended[2 * z] == doctest::Approx(wanted).epsilon(1e-5));
  }
  CHECK_FAILS(ShapeError, "InstanceNorm, looks at all", predict_tiled(model, ramp, {.size = 16, .blend = false}));

  OfVolumes<Sequential<Conv3d<1, 3, Padding<0, 1, 1>>, InstanceNorm>> trims;
  CHECK_FAILS(ShapeError, "the network trims their borders", predict_tiled(trims, ramp, {16}));
}

TEST_CASE("an image's tiles are blended on request") {
  Model<Input<dynamic, dynamic, 2>, Sequential<Conv2d<2, 3>, GroupNorm<1>>, Cpu> model;
  const auto image = test::noise({200, 150, 2});
  CHECK(test::error_of(predict_tiled(model, image, {.size = 64, .blend = true}), predict(model, image)) < 0.1);
}

}  // namespace
}  // namespace volume_tile_tests
