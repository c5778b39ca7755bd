#include <millrace/millrace.hpp>

#include "support/backends.hpp"

namespace fusion_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

/// Keeps its neighbours from working for each other.
using Apart = Dropout<0.0>;

Tensor<float> run(auto& model, const auto& batch, Mode mode = Mode::inference) {
  return download(model.backend(), model.forward(batch, mode));
}

/// Everything that a training pass and then an inference pass work out, from random parameters.
std::vector<Tensor<float>> results_of(auto model, Index batch) {
  Random random(1);
  for (const ParameterInfo& info : model.parameters().table()) {
    if (info.kind != ParameterKind::statistic) model.parameters().write(info.name, test::noise(info.shape, random));
  }
  const auto inputs = test::noise(model.input_shape().stacked(batch), random);
  const test::OnDevice gradient(model.backend(), test::noise(model.output_shape().stacked(batch), random));
  std::vector results{run(model, inputs, Mode::training)};
  results.push_back(download(model.backend(), model.backward(gradient.view(), {.input_gradient = true})));
  for (const ParameterInfo& info : model.parameters().table()) {
    if (info.trained()) results.push_back(model.parameters().read_gradient(info.name));
  }
  results.push_back(run(model, inputs));
  return results;
}

template <template <class...> class Net, class In>
void check_against_separate(const ModelOptions& options, Index batch) {
  for (const Cpu& cpu : test::variants_of<Cpu>()) {
    const auto got = results_of(Model<In, Net<>, Cpu>(options, cpu), batch);
    const auto wanted = results_of(Model<In, Net<Apart>, Cpu>(options, cpu), batch);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK_MESSAGE(test::error_of(got[i], wanted[i]) < 1e-4, i);
  }
}

template <class... Between>
using Normed = Sequential<Conv2d<9, 3, NoBias>, Between..., BatchNorm, ReLU, MaxPool<2>, Conv2d<5, 1, NoBias>,
                          Between..., BatchNorm>;

/// Each way for a gradient to reach a norm: through a pooling, directly, through a residual's ReLU or not, and strided.
template <class... Between>
using NormedBlocks =
    Sequential<Conv2d<3, 1, NoBias>, Between..., BatchNorm, ReLU, MaxPool<1, KernelWidth<2>>, Between...,
               Residual<Sequential<Conv2d<2, 3, NoBias>, Between..., BatchNorm, ReLU, Between..., Conv2d<3, 1, NoBias>,
                                   BatchNorm>>,
               ReLU, Between..., Residual<Sequential<Conv2d<3, 1, NoBias>, BatchNorm, ReLU>>, Between...,
               Conv2d<3, 3, NoBias, Groups<3>>, Between..., BatchNorm, Between..., Conv2d<2, 3, Stride<2>>>;

template <class... Between>
using Skips = Sequential<Conv2d<9, 3>, ReLU, Between...,
                         ConcatSkip<MaxPool<2>, Conv2d<8, 3, NoBias>, BatchNorm, ReLU, Between...,
                                    ConcatSkip<AveragePool<1>, Conv2d<3, 1, NoBias>, BatchNorm, Between...>,
                                    ConvTranspose2d<5, 2>, ReLU, Between...>,
                         Tanh, ConcatSkip<Conv2d<8, 3>, ReLU, Between...>, ReLU>;

}  // namespace

TEST_CASE("fused layers give what separate ones do, with ties, negative scales and odd sizes") {
  for (const Cpu& cpu : test::variants_of<Cpu>()) {
    Model<Input<7, 11, 19>, Sequential<BatchNorm, ReLU, MaxPool<2, KernelWidth<3>>, Flatten>, Cpu> fused({}, cpu);
    Model<Input<7, 11, 19>, Sequential<BatchNorm, Apart, ReLU, MaxPool<2, KernelWidth<3>>, Flatten>, Cpu> apart({},
                                                                                                                cpu);
    const auto inputs = test::labels({3, 7, 11, 19}, 4);
    const test::OnDevice gradient(cpu, test::noise({3, 3 * 3 * 19}, 3));
    const auto pass = [&](auto& model) {
      model.parameters().write("0.weight", test::noise({19}, 1));
      model.parameters().write("0.bias", test::noise({19}, 2));
      const Tensor<float> inference = run(model, inputs);
      const Tensor<float> output = run(model, inputs, Mode::training);
      const Tensor<float> input_gradient = download(cpu, model.backward(gradient.view(), {.input_gradient = true}));
      return std::vector{inference, output, input_gradient, model.parameters().read_gradient("0.weight")};
    };
    const auto got = pass(fused);
    const auto wanted = pass(apart);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK(test::error_of(got[i], wanted[i]) < 1e-5);
  }
}

TEST_CASE("at inference, a norm folded into the product before it gives what a separate one does") {
  const auto output_of = []<class... Between>(const Cpu& cpu, Between... /*layers*/) {
    using Normed = Sequential<Conv2d<9, 3>, Between..., BatchNorm>;
    Model<Input<8, 7, 9>,
          Sequential<Residual<Sequential<Normed, ReLU, Normed>>, ReLU, Flatten, Dense<5>, Between..., BatchNorm>, Cpu>
        model({}, cpu);
    Random random(1);
    for (const ParameterInfo& info : model.parameters().table()) {
      Tensor<float> values = test::noise(info.shape, random);
      for (float& value : values) value = info.name.ends_with("var") ? 1.5F + value : value;
      model.parameters().write(info.name, values);
    }
    return run(model, test::noise({3, 8, 7, 9}));
  };
  for (const Cpu& cpu : test::variants_of<Cpu>()) CHECK(test::error_of(output_of(cpu), output_of(cpu, Apart{})) < 1e-5);
}

TEST_CASE("a norm that is handed its sums gives what one that takes them does") {
  check_against_separate<Normed, Input<9, 8, 8>>({}, 3);  // too small, so the convolutions decline
  check_against_separate<NormedBlocks, Input<130, 260, 2>>({}, 3);
}

TEST_CASE("a frozen norm behind a convolution keeps to its running statistics") {
  Model<Input<9, 8, 8>, Normed<>, Cpu> model({.layer_rates = {{"", 0}}});
  const auto inputs = test::noise({3, 9, 8, 8});
  CHECK(test::error_of(run(model, inputs, Mode::training), run(model, inputs)) < 1e-5);
}

TEST_CASE("skips that are written straight into their joined image give what copied ones do, in less memory") {
  using Image = Input<dynamic, dynamic, 8>;
  check_against_separate<Skips, Image>({.input = {8, 12, 8}}, 2);
  check_against_separate<Skips, Image>({.input = {9, 12, 8}}, 2);  // the body's output has to be padded
  using Level = Sequential<Conv2d<32, 1>, ConcatSkip<MaxPool<4>, ConvTranspose2d<32, 4>>>;
  CHECK(Model<Input<16, 16, 1>, Level, Cpu>().summary().inference_bytes < sizeof(float) * 16 * 16 * 70);
}

}  // namespace fusion_tests
