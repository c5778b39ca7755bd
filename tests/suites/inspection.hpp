#pragma once

#include "suites/pytorch.hpp"

// Activations, gradients and maps against PyTorch's. fixtures/make_branch_fixtures.py has the same network.
namespace suite {

TEST_CASE_TEMPLATE_DEFINE("activations, input gradients, Grad-CAM and occlusion maps are PyTorch's at inference", B,
                          inspection) {
  using Net = Sequential<Conv2d<4, 3>, BatchNorm, ReLU, MaxPool<2>, Dropout<0.3>, Conv2d<6, 3, Stride<2>>, BatchNorm,
                         SiLU, Flatten, Dropout<0.5>, Dense<3>>;
  const TensorFile fixture(fixture_path("inspection"));
  const auto photo = fixture.read<std::uint8_t>("photo");
  const auto error = [&](const Tensor<float>& got, const char* name) {
    CHECK(got.shape() == fixture.shape(name));
    return test::error_of(got, fixture.read<double>(name));
  };
  for (const B& backend : test::variants_of<B>()) {
    Model<Input<12, 16, 3>, Net, B, InferenceOnly> model(
        {.scaling = {.mean = {0.4, 0.5, 0.6}, .deviation = {0.2, 0.3, 0.1}}}, backend);
    load_pytorch(model, fixture_path("inspection_state"));
    const Tensor<float> before = predict(model, photo);
    CHECK(error(activations(model, photo, "1"), "activations") < 1e-5);  // That value is fused away in a prediction.
    CHECK(error(input_gradient(model, photo), "gradient") < 1e-5);
    CHECK(error(grad_cam(model, photo), "grad_cam") < 1e-5);
    CHECK(error(grad_cam(model, photo, {.score = {.label = 1}, .layer = "2"}), "early_grad_cam") < 1e-5);
    CHECK(error(occlusion_map(model, photo, {.size = 6, .stride = 4}), "occlusion") < 1e-4);
    CHECK(predict(model, photo) == before);
    CHECK(model.parameters().gradients() == nullptr);
  }
}

}  // namespace suite
