#pragma once

#include "suites/bf16_storage.hpp"
#include "suites/gradients.hpp"
#include "suites/pytorch.hpp"
#include "support/warnings.hpp"

// The layers that take volumes.
namespace suite {

using AnyVolume = Input<dynamic, dynamic, dynamic, dynamic>;

TEST_CASE_TEMPLATE_DEFINE("the gradients of the layers for volumes match finite differences", B, volume_gradients) {
  check_layers<B, Input<3, 4, 5, 2>, test::AnisotropicLayers, GlobalAveragePool>(2);
  // The first skip is padded, and the second is written in place.
  check_layers<
      B, Input<5, 4, 5, 2>, Conv3d<3, 1>, ReLU,
      ConcatSkip<MaxPool<2>, BatchNorm, ReLU, ConcatSkip<MaxPool<2>, ConvTranspose3d<2, 2>, ReLU>, Upsample<2>>,
      InstanceNorm, MaxPool<3, Stride<1>, Padding<1>>, BatchNorm, ReLU, MaxPool<2>, GlobalMaxPool>(2);
}

TEST_CASE_TEMPLATE_DEFINE("ten steps on volumes give PyTorch's losses and weights", B, volume_pytorch) {
  using Net = Sequential<UNet3d<1, 2, 4>, test::AnisotropicLayers,
                         Add<Sequential<MaxPool<6>, Flatten, Dense<2>>, Sequential<GlobalAveragePool, Dense<2>>>>;
  const TensorFile fixture(fixture_path("volumes"));
  for (const B& backend : test::variants_of<B>()) {
    Model<Input<5, 7, 4, 2>, Net, B> model({}, backend);
    Model<Input<5, 7, 4, 2>, Net, B> wanted({}, backend);
    CHECK_SILENT(load_pytorch(model, fixture_path("volumes_before")));
    load_pytorch(wanted, fixture_path("volumes_after"));
    Trainer trainer(model, CrossEntropy{}, SGD{0.02, 0.9});
    Tensor<double> history({10});
    for (Index step = 0; step < 10; ++step)
      history[step] =
          trainer.step(slice(fixture.read("inputs"), step), slice(fixture.read<int>("labels"), step)).mean();
    CHECK(test::error_of(history, fixture.read<double>("losses")) < 1e-5);
    for (const ParameterInfo& info : model.parameters().table())
      CHECK_MESSAGE(test::error_of(model.parameters().read(info.name), wanted.parameters().read(info.name)) < 1e-4,
                    info.name);
  }
}

TEST_CASE_TEMPLATE_DEFINE("the layers for volumes take bf16 storage", B, volume_bf16) {
  for (const Shape& sample : {Shape{5, 4, 6, 8}, Shape{3, 4, 5, 3}}) {
    check_input_in_bf16<B, AnyVolume, Conv3d<8, 3>, ConvTranspose3d<4, 2>>(sample);
    check_input_in_bf16<B, AnyVolume, ConcatSkip<MaxPool<2>, Upsample<2, Trilinear>>>(sample);
  }
}

}  // namespace suite
