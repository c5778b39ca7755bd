#include <millrace/millrace.hpp>
#include <sstream>

#include "support/passes.hpp"

namespace fusion_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

using Image = Input<dynamic, dynamic, dynamic>;

template <class Net>
OperationList operations_of(Mode mode, const Fusions& fusions = {}, const Shape& input = {8, 12, 8}) {
  return Model<Image, Net, Cpu>({.input = input, .fusions = fusions}).operations(mode);
}

template <class Net>
void check_against_unfused(const Tensor<float>& inputs) {
  for (const Cpu& cpu : test::variants_of<Cpu>()) {
    Model<Image, Net, Cpu> fused({.input = inputs.shape().unstacked()}, cpu);
    Model<Image, Net, Cpu> unfused({.input = inputs.shape().unstacked(), .fusions = Fusions::none()}, cpu);
    const auto got = test::results_of(fused, inputs);
    const auto wanted = test::results_of(unfused, inputs);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK_MESSAGE(test::error_of(got[i], wanted[i]) < 1e-4, i);
  }
}

/// The pass applies this often, and not at all when it alone is turned off.
template <class Net>
void check_applies(bool Fusions::* option, const char* pass, Mode mode, Index times) {
  Fusions without;
  without.*option = false;
  CHECK_MESSAGE(operations_of<Net>(mode).count(pass) == times, operations_of<Net>(mode));
  CHECK(operations_of<Net>(mode, without).count(pass) == 0);
}

using Normed = Sequential<Conv2d<9, 3, NoBias>, BatchNorm, ReLU, MaxPool<2>, Conv2d<5, 1, NoBias>, BatchNorm>;

/// Each way for a gradient to reach a norm: through a pooling, directly, through a residual's ReLU or not, and strided.
using NormedBlocks =
    Sequential<Conv2d<3, 1, NoBias>, BatchNorm, ReLU, MaxPool<1, KernelWidth<2>>,
               Residual<Sequential<Conv2d<2, 3, NoBias>, BatchNorm, ReLU, Conv2d<3, 1, NoBias>, BatchNorm>>, ReLU,
               Residual<Sequential<Conv2d<3, 1, NoBias>, BatchNorm, ReLU>>, Conv2d<3, 3, NoBias, Groups<3>>, BatchNorm,
               Conv2d<2, 3, Stride<2>>>;

using Level = Sequential<Conv2d<32, 1>, ReLU, ConcatSkip<MaxPool<4>, ConvTranspose2d<32, 4>, ReLU>>;

struct Cube {
  static std::string name() { return "Cube"; }
  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x * x * x;
  }
};

/// It changes what a dense layer does, so nothing may be fused into it.
struct NegatedDense : Dense<3> {
  template <class T, Backend B>
  struct Bound : Dense<3>::Bound<T, B> {
    using Base = Dense<3>::Bound<T, B>;
    using Base::Base;

    void forward(const ForwardPass<T, B>& pass) const {
      Base::forward(pass);
      for (Index i = 0; i < 3 * pass.batch; ++i) pass.output[i] = -pass.output[i];
    }
  };
};

}  // namespace

TEST_CASE("a sum of branches, and the sum of their gradients, are taken as one term is written") {
  using Block = Sequential<Residual<Sequential<Conv2d<8, 3>, Tanh, Conv2d<8, 3>>>>;
  check_applies<Block>(&Fusions::residuals, "residuals", Mode::training, 2);
  CHECK(operations_of<Block>(Mode::training).forward.size() == 3);
  CHECK(operations_of<Block>(Mode::training).backward.size() == 3);
}

TEST_CASE("a ReLU goes into the product, norm or sum before it") {
  using Net =
      Sequential<Conv2d<8, 3>, ReLU, BatchNorm, ReLU, Residual<Tanh>, ReLU, Tanh, ReLU, Flatten, Dense<2>, ReLU>;
  check_applies<Net>(&Fusions::relus, "relus", Mode::inference, 4);
}

TEST_CASE("a norm, its ReLU and a pooling become one operation, unless the windows overlap") {
  check_applies<Normed>(&Fusions::poolings, "poolings", Mode::training, 1);
  CHECK(operations_of<Sequential<BatchNorm, ReLU, MaxPool<3, Stride<2>>>>(Mode::training).count("poolings") == 0);
}

TEST_CASE("a norm is folded into the product before it, but only at inference") {
  check_applies<resnet::Block<8>>(&Fusions::folded_norms, "folded_norms", Mode::inference, 2);
  CHECK(operations_of<resnet::Block<8>>(Mode::inference).forward.size() == 2);
  CHECK(operations_of<resnet::Block<8>>(Mode::training).count("folded_norms") == 0);
}

TEST_CASE("a ReLU's mask goes into the operation that writes its gradient, or into the sum of a bias's gradient") {
  using Net = Sequential<Conv2d<8, 3>, ReLU, Conv2d<8, 3>, ReLU>;
  check_applies<Net>(&Fusions::relu_masks, "relu_masks", Mode::training, 2);
  const OperationList list = operations_of<Net>(Mode::training);
  REQUIRE(list.backward.size() == 2);
  CHECK(list.backward[0].c_str() == doctest::Contains("with 3 ReLU, masked by"));
}

TEST_CASE("the parts of a concatenation are written in place, in less memory, unless they need padding") {
  check_applies<Level>(&Fusions::concatenations, "concatenations", Mode::training, 3);
  const auto bytes = [](const Fusions& fusions) {
    return Model<Input<16, 16, 1>, Level, Cpu>({.fusions = fusions}).summary().inference_bytes;
  };
  CHECK(bytes({}) < sizeof(float) * 16 * 16 * 70);
  CHECK(bytes({.concatenations = false}) >= sizeof(float) * 16 * 16 * 128);
  const std::string padded = operations_of<Level>(Mode::inference, {}, {9, 12, 8}).forward.back();
  CHECK(std::count(padded.begin(), padded.end(), '(') == 1);  // Only the skip is "(inside ...)" the result.
}

TEST_CASE("a dense layer applies the GELU after it, which in training needs a second dense layer") {
  using Gelus = Sequential<Flatten, Dense<9>, GELU, Dense<19>, GELU, Dense<4>, GELU>;
  check_applies<Gelus>(&Fusions::gelus, "gelus", Mode::inference, 3);
  check_applies<Gelus>(&Fusions::gelus, "gelus", Mode::training, 2);
  check_against_unfused<Sequential<Reshape<dynamic, 8>, TransformerBlock<8, 2>, Gelus>>(test::noise({6, 9, 10, 8}));
}

TEST_CASE("a norm applies any activation after it, unless the norm is frozen or has a residual") {
  using Net = Sequential<BatchNorm, SiLU, Conv2d<9, 3, NoBias>, BatchNorm, LeakyReLU, ConcatSkip<BatchNorm, GELU>,
                         Residual<BatchNorm>, Tanh, BatchNorm, Elementwise<Cube>, Tanh>;
  check_applies<Net>(&Fusions::activations, "activations", Mode::training, 4);
  check_applies<Net>(&Fusions::activations, "activations", Mode::inference, 3);  // One norm is folded instead.
  CHECK(Model<Input<9, 8, 8>, Net, Cpu>({.layer_rates = {{"", 0}}}).operations(Mode::training).count("activations") ==
        0);
  check_against_unfused<Net>(test::noise({3, 9, 10, 5}));
}

TEST_CASE("a norm or a bias reads its part of a concatenation's gradient in place") {
  using Branches = Concat<Sequential<Conv2d<3, 1>, ReLU>, Sequential<Conv2d<9, 3, NoBias>, BatchNorm, ReLU>,
                          Sequential<BatchNorm, SiLU>, Conv2d<4, 3>, Conv2d<2, 1, NoBias>>;
  using Net = Sequential<Conv2d<5, 1>, Branches, Conv2d<2, 1>>;
  const auto slices = [](const Fusions& fusions) {
    const std::vector<std::string> lines = operations_of<Net>(Mode::training, fusions).backward;
    return std::ranges::count_if(
        lines, [](const std::string& line) { return line.find("channels from") != std::string::npos; });
  };
  CHECK(slices({}) == 1);
  CHECK(slices({.concatenations = false}) == 5);
  check_against_unfused<Net>(test::noise({3, 9, 10, 5}));
}

TEST_CASE("1x1 and depthwise convolutions apply a large norm as they load it, which saves its memory") {
  using Net = Sequential<Conv2d<33, 1, NoBias>, BatchNorm, SiLU, Conv2d<33, 3, Groups<33>, NoBias>, BatchNorm, ReLU,
                         Residual<Sequential<Conv2d<33, 1>, BatchNorm, Conv2d<33, 1>>>, BatchNorm, Tanh, Conv2d<3, 3>>;
  const Shape large{32, 33, 2};
  CHECK(operations_of<Net>(Mode::training, {}, large).count("deferred_norms") == 2);  // The skip reads the second.
  CHECK(operations_of<Net>(Mode::training).count("deferred_norms") == 0);
  const auto bytes = [&](const Fusions& fusions) {
    return Model<Image, Net, Cpu>({.input = large, .fusions = fusions}).summary().training_bytes;
  };
  CHECK(bytes({}) + sizeof(float) * 32 * 33 * 33 < bytes({.deferred_norms = false}));
  check_against_unfused<Net>(test::noise(large.stacked(2)));
  check_against_unfused<Sequential<BatchNorm, ReLU, Conv2d<3, 1, Stride<2>>>>(test::noise({2, 64, 65, 8}));
}

TEST_CASE("a convolution takes the sums of the norm next to it, unless the norm is frozen") {
  check_applies<Normed>(&Fusions::norm_sums, "norm_sums", Mode::training, 3);
  Model<Input<9, 8, 8>, Normed, Cpu> frozen({.layer_rates = {{"", 0}}});
  CHECK(frozen.operations(Mode::training).count("norm_sums") == 0);
  const auto inputs = test::noise({3, 9, 8, 8});
  const Tensor<float> in_training = download(frozen.backend(), frozen.forward(inputs, Mode::training));
  CHECK(test::error_of(in_training, predict_batch(frozen, inputs)) < 1e-5);
}

TEST_CASE("the operations print as a list") {
  std::ostringstream printed;
  printed << Model<Input<4>, Sequential<Dense<3>, ReLU, Dense<2>>, Cpu>().operations(Mode::training);
  CHECK(printed.str() ==
        "forward\n"
        "  %2 = 0 Dense(3) of %0, then 1 ReLU -> 3\n"
        "  %3 = 2 Dense(2) of %2 -> 2\n"
        "backward\n"
        "  %6 = backward 2 Dense(2) of %4, masked by %2 -> 3\n"
        "  %7 = backward 0 Dense(3) of %6 -> 4\n"
        "fusions: relus (1) relu_masks (1)\n");
}

TEST_CASE("a layer that is derived from a built-in one is not fused") {
  Model<Input<2>, Sequential<NegatedDense, ReLU>, Cpu> model;
  model.parameters().write("0.weight", Tensor<float>({2, 3}, {1, -1, 0, 0, 0, -2}));
  CHECK(predict(model, Tensor<float>({2}, {1, 2})) == Tensor<float>({3}, {0, 1, 4}));
}

TEST_CASE("a fused pooling gives what separate layers do, with ties, negative scales and odd sizes") {
  const auto inputs = detail::converted<float>(test::labels({3, 7, 11, 19}, 4));
  check_against_unfused<Sequential<BatchNorm, ReLU, MaxPool<2, KernelWidth<3>>, Flatten>>(inputs);
  check_against_unfused<Sequential<BatchNorm, ReLU, MaxPool<2>>>(inputs);
}

TEST_CASE("a norm that is handed its sums gives what one that takes them does") {
  check_against_unfused<Normed>(test::noise({3, 9, 8, 8}));  // This is so small that the convolutions decline.
  check_against_unfused<NormedBlocks>(test::noise({3, 130, 260, 2}));
}

}  // namespace fusion_tests
