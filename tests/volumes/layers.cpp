// The layers that take volumes: the shared suites, names, mistakes, and runs.
#include "suites/volumes.hpp"
#include "support/replicated.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(volume_gradients, Cpu);
TEST_CASE_TEMPLATE_INVOKE(volume_pytorch, Cpu);
TEST_CASE_TEMPLATE_INVOKE(volume_bf16, Cpu);

}  // namespace suite

namespace volume_layer_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)

template <class... Tags>
using Segmenter = Model<Input<dynamic, dynamic, dynamic, 1>, UNet3d<1, 8, 2>, Cpu, Tags...>;

/// Noise, in which the voxels above zero are the foreground.
auto thresholded(Index count) {
  const Tensor<float> volumes = test::noise({count, 6, 8, 7, 1});
  Tensor<std::int16_t> masks({count, 6, 8, 7});
  std::transform(volumes.begin(), volumes.end(), masks.begin(), [](float value) { return value > 0; });
  return arrays(volumes, masks);
}

TrainOptions steps(Index count) {
  return {.epochs = 999, .batch_size = 4, .max_steps = count, .progress = Progress::silent};
}

TEST_CASE("a 3-D U-Net learns, and its bytes depend neither on the threads nor on a resume") {
  const test::ScratchFolder folder;
  const auto data = thresholded(12);
  Segmenter<> straight({}, Cpu({.threads = 1}));
  CHECK_SILENT(train(straight, data, CrossEntropy{} + Dice{}, Adam{0.02}, steps(40)));
  save(straight, folder / "straight");
  CHECK(evaluate(straight, data).accuracy > 0.9);
  for (const Index stop : {13, 40}) {
    Segmenter<> resumed({}, Cpu({.threads = stop == 13 ? 2 : 3}));
    train(resumed, data, CrossEntropy{} + Dice{}, Adam{0.02}, steps(stop), checkpoint_to(folder / "run"),
          report_to(folder / "page.html", thresholded(2)));
    save(resumed, folder / "resumed");
  }
  CHECK((folder.read("resumed") == folder.read("straight")));
  CHECK(doctest::String(folder.read("page.html").c_str()) == doctest::Contains("ConvTranspose3d(8, 2x2x2)"));

  save_pytorch(straight, folder / "state");
  Segmenter<> loaded;
  Segmenter<> imported({.input = {2, 2, 2, 1}});
  load(loaded, folder / "straight");
  CHECK_SILENT(load_pytorch(imported, folder / "state"));
  CHECK((test::state_of(loaded) == test::state_of(straight) && test::state_of(imported) == test::state_of(straight)));
}

TEST_CASE("replicas match one model on volumes") {
  const auto trained = [](int copies) {
    Segmenter<Fp64> model;
    train(model, thresholded(7), CrossEntropy{}, SGD{0.05}, steps(4), replicas(copies));
    return model;
  };
  CHECK(test::distance(trained(3), trained(1)) < 1e-10);
}

TEST_CASE("a 3-D U-Net takes awkward sizes, and says when one is too small") {
  Model<suite::AnyVolume, UNet3d<3, 2, 3>, Cpu> model;
  CHECK(predict(model, test::noise({11, 37, 50, 1})).shape() == Shape{11, 37, 50, 3});
  CHECK_FAILS(ShapeError, "its window is larger than its input", predict(model, test::noise({7, 37, 50, 1})));
}

TEST_CASE("a layer's name has its sizes along each axis") {
  CHECK(Conv3d<4, 3, KernelDepth<1>, Stride<1, 2, 2>>::name() == "Conv3d(4, 1x3x3, stride 1x2x2)");
  CHECK(ConvTranspose3d<4, 2, KernelDepth<1>>::name() == "ConvTranspose3d(4, 1x2x2)");
  CHECK(MaxPool<2, KernelDepth<1>>::name() == "MaxPool(1x2x2)");
  CHECK(AveragePool<2, Stride<1, 2, 2>>::name() == "AveragePool(2x2x2, stride 1x2x2)");
  CHECK(Upsample<2, DepthFactor<1>>::name() == "Upsample(1x2x2)");
}

TEST_CASE("tags for other axes than the input's are refused") {
  CHECK(MaxPool<2, Stride<1, 2>>::infer({4, 4, 4, 1}).misfit == Misfit::tag_axes);
  CHECK(MaxPool<2, KernelDepth<1>>::infer({4, 4, 1}).misfit == Misfit::tag_axes);
  CHECK(AveragePool<2, Padding<0, 1, 1>>::infer({4, 1}).misfit == Misfit::tag_axes);
  CHECK(Upsample<2, DepthFactor<1>>::infer({4, 4, 1}).misfit == Misfit::tag_axes);
}

/// A backend that was written before convolutions had a depth.
struct ForImagesOnly : Cpu {
  static constexpr bool convolves_volumes = false;

  ForImagesOnly with_precision(Precision /*precision*/) const { return *this; }

  void convolve(const Convolution& c, const auto&... arguments) const { Cpu::convolve(checked(c), arguments...); }
  void convolve_input_gradient(const Convolution& c, const auto&... arguments) const {
    Cpu::convolve_input_gradient(checked(c), arguments...);
  }
  void convolve_weight_gradient(const Convolution& c, const auto&... arguments) const {
    Cpu::convolve_weight_gradient(checked(c), arguments...);
  }

  static Convolution checked(const Convolution& c) {
    CHECK_FALSE(c.is_volumetric());
    return c;
  }
};

TEST_CASE("plain loops stand in for a backend that does not convolve volumes") {
  using Net = Sequential<Conv3d<3, 3>, ReLU, ConcatSkip<Conv3d<2, 2, Stride<2>>, ConvTranspose3d<2, 2>>>;
  Model<Input<4, 4, 6, 2>, Net, ForImagesOnly> plain;
  Model<Input<4, 4, 6, 2>, Net, Cpu> fast;
  const auto got = test::results_of(plain, test::noise({2, 4, 4, 6, 2}));
  const auto wanted = test::results_of(fast, test::noise({2, 4, 4, 6, 2}));
  for (std::size_t i = 0; i < got.size(); ++i) CHECK_MESSAGE(test::error_of(got[i], wanted[i]) < 1e-5, i);
}

}  // namespace
}  // namespace volume_layer_tests
