#include "suites/numerics.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(outliers, Cpu);
TEST_CASE_TEMPLATE_INVOKE(wide_inputs, Cpu);

TEST_CASE("under direct_convolution, a NaN stays within the filter's reach") {
  const auto spoiled_pixels = [](bool direct) {
    Model<Input<16, 16, 64>, Conv2d<64, 3>, Cpu> model({}, Cpu({.direct_convolution = direct}));
    Tensor<float> image = test::noise({16, 16, 64});
    image(5, 6, 0) = NAN;
    const Tensor<float> output = predict(model, image);
    return std::count_if(output.begin(), output.end(), [](float value) { return std::isnan(value); }) / 64;
  };
  CHECK(spoiled_pixels(true) == 9);
  CHECK(spoiled_pixels(false) > 9);
}

}  // namespace suite
