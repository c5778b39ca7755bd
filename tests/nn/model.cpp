#include <cstdint>
#include <limits>
#include <millrace/millrace.hpp>
#include <numeric>
#include <sstream>

#include "support/backends.hpp"

namespace model_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

Tensor<float> run(auto& model, const auto& batch, Mode mode = Mode::inference) {
  return download(model.backend(), model.forward(batch, mode));
}

double mean_square(const Tensor<float>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / static_cast<double>(values.size());
}

using Classifier = Sequential<Conv2d<4, 3, Padding<0>>, MaxPool<2>, Flatten, Dense<dynamic>>;

}  // namespace

TEST_CASE("shapes are inferred, and the summary counts parameters, FLOPs and memory") {
  const Model<Input<12, 9, 2>,
              Sequential<Conv2d<6, 3, Stride<2>>, Residual<Conv2d<6, 1, KernelWidth<5>, NoBias, Groups<2>>>, BatchNorm,
                         MaxPool<2>, Flatten, Dense<7>>,
              Cpu>
      model;
  const Summary summary = model.summary(10);
  CHECK(summary.layers[0].output == Shape{6, 5, 6});
  CHECK(summary.layers[1].path == "1.body.0");
  CHECK(summary.layers[4].output == Shape{3, 2, 6});
  CHECK(summary.parameters == (6 * 9 * 2 + 6) + 6 * 5 * 3 + 12 + (36 * 7 + 7));
  CHECK(summary.flops == 2 * (180 * 18 + 180 * 15 + 36 * 7));
  CHECK(summary.training_bytes > summary.inference_bytes);
  CHECK(summary.inference_bytes >= sizeof(float) * 10 * (216 + 180));
  std::ostringstream printed;
  printed << summary;
  CHECK(printed.str().c_str() == doctest::Contains("1.body.0  Conv2d(6, 1x5, groups 2, no bias)"));
}

TEST_CASE("inference memory does not grow with depth") {
  const auto bytes = [](const auto& model) { return model.summary(4).inference_bytes; };
  CHECK(bytes(Model<Input<64>, Repeat<12, Dense<64>, ReLU>, Cpu>()) ==
        bytes(Model<Input<64>, Repeat<2, Dense<64>, ReLU>, Cpu>()));
}

TEST_CASE("dynamic extents are settled by the options or by the first input") {
  using Flexible = Model<Input<dynamic, dynamic, 1>, Classifier, Cpu>;
  CHECK(Flexible({.input = {8, 8, 1}, .widths = {5}}).output_shape() == Shape{5});

  Flexible model({.class_names = {"a", "b", "c"}});
  CHECK_FAILS(Error, "not built yet", model.summary());
  CHECK_FAILS(ShapeError, "layer 1, MaxPool(2), gets 1x6x4 and needs 2x6x4: its window is larger",
              predict(model, test::noise({3, 8, 1})));
  CHECK(predict(model, test::noise({8, 8})).shape() == Shape{3});
  CHECK(predict(model, test::noise({9, 9, 1})).shape() == Shape{3});
  CHECK_FAILS(ShapeError, "cannot take 12x8x1: its parameter 3.weight is 36x3, and would have to be 60x3",
              predict(model, test::noise({12, 8, 1})));
  CHECK_FAILS(ShapeError, "the model's input is ?x?x1, but it was given a sample of shape 8x8x3",
              predict(model, test::noise({8, 8, 3})));
  CHECK_FAILS(ShapeError, "a sample of shape 0x8x1", predict(model, Tensor<float>({0, 8, 1})));
  CHECK_FAILS(ShapeError, "at least one sample", model.forward(Tensor<float>({0, 8, 8, 1})));
  CHECK(predict(model, test::noise({8, 8, 1})).shape() == Shape{3});

  Flexible widthless;
  CHECK_FAILS(ShapeError, "1 layer(s) of dynamic width, but the model's options give 0",
              predict(widthless, test::noise({8, 8, 1})));
  CHECK_FAILS(Error, "a layer's width is 0", Flexible({.input = {8, 8, 1}, .widths = {0}}));
  CHECK_FAILS(ShapeError, "there are 2 class names",
              Flexible({.input = {8, 8, 1}, .widths = {5}, .class_names = {"a", "b"}}));
}

TEST_CASE("a residual's branches are compared at run time where an extent is dynamic") {
  Model<Input<dynamic, 2>, Residual<Conv1d<2, 3, Stride<2>>>, Cpu> model;
  CHECK_FAILS(ShapeError, "layer 0, Residual, gets 9x2 and needs 5x2", predict(model, test::noise({9, 2})));
}

TEST_CASE("the input stage scales stored values") {
  Model<Input<dynamic, 3>, Sequential<>, Cpu> model;
  CHECK(predict(model, Tensor<std::uint8_t>({1, 3}, {0, 51, 255})) == Tensor<float>({1, 3}, {0, 0.2F, 1}));
  CHECK(predict(model, Tensor<std::uint16_t>({1, 3}, 65535)) == Tensor<float>({1, 3}, 1));
  CHECK(predict(model, Tensor<std::int16_t>({1, 3}, -300)) == Tensor<float>({1, 3}, -300));

  model.set_scaling({.divisor = 10, .mean = {1, 2, 3}, .deviation = {0.5}});
  const Tensor<float> scaled = predict(model, Tensor<std::int16_t>({50, 3}, 40));
  for (std::size_t i = 0; i < scaled.size(); ++i) CHECK(scaled[i] == static_cast<float>(6 - 2 * (i % 3)));
  CHECK_FAILS(ShapeError, "scaling is for 2 channels, but the input has 3", model.set_scaling({.mean = {1, 2}}));
  CHECK_FAILS(Error, "an input deviation is 0", model.set_scaling({.deviation = {0}}));
}

TEST_CASE("initialisers give their variances, and the seed decides the weights") {
  using Net = Sequential<Dense<300>, Dense<100, HeNormal>, Dense<200, GlorotUniform>, Dense<50, GlorotNormal>,
                         Dense<400, FanInUniform>>;
  using M = Model<Input<100>, Net, Cpu>;
  const M model({.seed = 1});
  int layer = 0;
  for (const double variance : {2.0 / 100, 2.0 / 300, 2.0 / 300, 2.0 / 250, 1.0 / 150}) {
    CHECK(mean_square(model.parameters().read(std::to_string(layer++) + ".weight")) / variance ==
          doctest::Approx(1).epsilon(0.025));
  }
  CHECK(model.parameters().read("0.weight") == M({.seed = 1}).parameters().read("0.weight"));
  CHECK(model.parameters().read("0.weight") != M({.seed = 2}).parameters().read("0.weight"));
  CHECK_FAILS(Error, "no parameter named \"9.weight\"; it has 0.weight, 0.bias", model.parameters().read("9.weight"));
}

TEST_CASE("dropout draws by step, layer and place in the whole batch") {
  Model<Input<5000>, Dropout<0.25>, Cpu> model;
  const Tensor<float> ones({2, 5000}, 1);
  CHECK(run(model, ones) == ones);

  const auto first = items(run(model, ones, Mode::training));
  const Tensor<float> sample = first.read(1);
  CHECK(static_cast<double>(std::count(sample.begin(), sample.end(), 0)) / 5000 == doctest::Approx(0.25).epsilon(0.02));
  CHECK(*std::max_element(sample.begin(), sample.end()) == doctest::Approx(1 / 0.75));
  CHECK(first.read(0) != sample);
  CHECK(items(run(model, ones, Mode::training)).read(1) != sample);
  model.draw_position() = {.step = 0, .first_sample = 1};
  CHECK(items(run(model, ones, Mode::training)).read(0) == sample);

  Model<Input<5000>, Repeat<2, Dropout<0.25>>, Cpu> twice;
  const Tensor<float> thinned = run(twice, ones, Mode::training);
  CHECK(static_cast<double>(std::count(thinned.begin(), thinned.end(), 0)) / 10000 ==
        doctest::Approx(1 - 0.75 * 0.75).epsilon(0.02));
}

TEST_CASE("batch norm keeps its digits where the mean dwarfs the deviation") {
  Model<Input<500, 3>, BatchNorm, Cpu> model;
  Tensor<float> inputs = test::noise({8, 500, 3});
  for (float& value : inputs) value += 1e4F;
  CHECK(mean_square(run(model, inputs, Mode::training)) == doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE("a NaN gets through ReLU and pooling, wherever it is in the window") {
  Model<Input<2, 2, 1>, Sequential<ReLU, MaxPool<2>>, Cpu> plain;
  Model<Input<2, 2, 1>, Sequential<BatchNorm, ReLU, MaxPool<2>>, Cpu> fused;
  for (int place = 0; place < 4; ++place) {
    Tensor<float> image({2, 2, 1}, {1, 2, 3, 4});
    image[place] = std::numeric_limits<float>::quiet_NaN();
    CHECK(std::isnan(predict(plain, image)[0]));
    CHECK(std::isnan(predict(fused, image)[0]));
  }
}

TEST_CASE("a model takes its own shapes, names and output as arguments") {
  mr::Model<mr::Input<mr::dynamic, 2>, mr::Conv1d<2, 3>, mr::Cpu> model({.class_names = {"a", "b"}});
  for (mr::Index length = 1; length < 40; ++length) {  // which is more shapes than it keeps
    model.build({length, 2});
    model.build(model.input_shape());
    model.set_class_names(model.class_names());
    CHECK(model.output_shape() == mr::Shape{length, 2});
  }
  const mr::Tensor<float> batch = test::noise({64, 9, 2});
  const mr::Tensor<float> twice = mr::predict_batch(model, mr::predict_batch(model, batch));
  model.release_memory();
  CHECK(mr::download(model.backend(), model.forward(model.forward(batch), mr::Mode::training)) == twice);
}

TEST_CASE("backward overwrites the gradients unless it is told to accumulate") {
  Model<Input<3>, Sequential<Dense<4>, ReLU, Dense<2>>, Cpu> model;
  const auto inputs = test::noise({5, 3});
  const test::OnDevice gradient(model.backend(), test::noise({5, 2}, 1));
  const auto pass = [&](bool accumulate) {
    model.forward(inputs, Mode::training);
    model.backward(gradient.view(), {.accumulate = accumulate});
    return model.parameters().read_gradient("0.weight");
  };
  CHECK(model.parameters().gradients() == nullptr);
  const Tensor<float> once = pass(false);
  CHECK(pass(false) == once);
  REQUIRE(mean_square(once) > 0.01);
  Tensor<float> twice = once;
  for (float& value : twice) value *= 2;
  CHECK(test::error_of(pass(true), twice) < 1e-6);

  CHECK_FAILS(Error, "needs a forward pass in Mode::training", model.backward(gradient.view()));
  model.forward(inputs);
  CHECK_FAILS(Error, "needs a forward pass in Mode::training", model.backward(gradient.view()));
  model.forward(test::noise({4, 3}), Mode::training);
  CHECK_FAILS(ShapeError, "the output is 4x2, but its gradient is 5x2", model.backward(gradient.view()));
}

TEST_CASE("a loss checks its targets") {
  Model<Input<3>, Sequential<>, Cpu> model;
  const auto output = model.forward(test::noise({2, 3}));
  Criterion classes(model, CrossEntropy{});
  CHECK_FAILS(TargetError, "sample 1 of the batch has the label 3, which is not one of the network's 3 classes",
              classes(output, Tensor<int>({2}, {0, 3})));
  CHECK_FAILS(TargetError, "has the label -1", classes(output, Tensor<int>({2}, {-1, 0})));
  CHECK_FAILS(TargetError, "has the label 4294967296", classes(output, Tensor<std::int64_t>({2}, {0, 1LL << 32})));
  CHECK_FAILS(ShapeError, "needs a target of shape scalar", classes(output, Tensor<int>({2, 3})));
  CHECK_FAILS(ShapeError, "needs a target of shape 3", Criterion(model, MSE{})(output, Tensor<float>({2})));
  CHECK_FAILS(TargetError, "has the target 255, but this loss needs one from 0 to 1",
              Criterion(model, BinaryCrossEntropy{})(output, Tensor<std::uint8_t>({2, 3}, 255)));
  CHECK_FAILS(ShapeError, "2 class weights, but the output has 3",
              Criterion(model, CrossEntropy{{1, 2}})(output, Tensor<int>({2})));
  CHECK_FAILS(Error, "label_smoothing is 1", Criterion(model, CrossEntropy{.label_smoothing = 1}));
  CHECK_FAILS(Error, "Huber's delta is 0", Criterion(model, Huber{0}));
}

TEST_CASE("a wholly ignored batch has loss, weight and gradient zero") {
  Model<Input<4, 3>, Sequential<>, Cpu> model;
  Criterion criterion(model, CrossEntropy{.ignore_label = 255});
  const auto gradient = criterion(model.forward(test::noise({2, 4, 3})), Tensor<std::uint8_t>({2, 4}, 255));
  CHECK(download(model.backend(), gradient) == Tensor<float>({2, 4, 3}));
  CHECK(criterion.total().weight == 0);
  CHECK(criterion.total().mean() == 0);
}

TEST_CASE("losses stay finite at huge scores") {
  Model<Input<2>, Sequential<>, Cpu> model;
  const auto output = model.forward(Tensor<float>({1, 2}, {1e4F, -1e4F}));
  Criterion classes(model, CrossEntropy{});
  CHECK(download(model.backend(), classes(output, Tensor<int>({1}, 1))) == Tensor<float>({1, 2}, {1, -1}));
  CHECK(classes.total().mean() == 2e4);
  Criterion binary(model, BinaryCrossEntropy{});
  CHECK(download(model.backend(), binary(output, Tensor<int>({1, 2}, {0, 1}))) == Tensor<float>({1, 2}, {0.5, -0.5}));
  CHECK(binary.total().mean() == 1e4);
}

}  // namespace model_tests
