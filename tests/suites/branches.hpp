#pragma once

#include "suites/gradients.hpp"
#include "suites/pytorch.hpp"
#include "support/branching.hpp"
#include "support/replicated.hpp"

// Networks with branches, several inputs and outputs, and shared weights.
namespace suite {

/// It has no slope, and uses every function and operator that a dual number has.
struct WavyFunction {
  static std::string name() { return "Wavy"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    V y = math::sin(x) * math::cos(2 * x) + math::erf(x) / math::sqrt(V(2) + x * x);
    y -= math::log(V(3) + math::tanh(x)) * math::expm1(-math::abs(x));
    return math::select(x > V(0.2) && x != V(9), y, math::log1p(math::exp(x)) + math::sigmoid(y));
  }
};

struct BendFunction {
  static constexpr double initial = 1;
  static std::string name() { return "Bend"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x, const V& bend) {
    return x * math::sigmoid(bend * x);
  }
};

struct LogCosh {
  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    return math::log(math::exp(output - target) + math::exp(target - output));
  }
};

TEST_CASE_TEMPLATE_DEFINE("the gradients of merges, shared weights and dual numbers match finite differences", B,
                          merge_gradients) {
  using Image = Input<5, 4, 6>;
  using Excite = Multiply<Identity, Sequential<GlobalAveragePool, Dense<6>, Sigmoid>>;
  using Outer = Multiply<AveragePool<5, KernelWidth<1>>, AveragePool<1, KernelWidth<4>>, Conv2d<1, 1>>;
  check_layers<B, Image, Excite, Add<Outer, Identity, Multiply<Identity, Identity>>,
               Concat<Conv2d<2, 1>, Identity, Tanh>, InstanceNorm, Elementwise<WavyFunction>, InstanceNormWith<true>,
               StochasticDepth<0.3>, Channelwise<BendFunction>>();
  check_layers<B, Input<7>, Shared<1, Dense<4, NoBias>>, Concat<SiLU, HardSwish>, Reshape<2, dynamic>,
               GlobalAveragePool, ELU, Shared<1, Dense<7, Transposed>>, Softplus, Heads<ReLU6, HardSigmoid>,
               Multiply<>>();
  check_loss<B>(LogCosh{}, test::noise<double>({3, 7, 5}, 4));
}

TEST_CASE_TEMPLATE_DEFINE("the gradients of losses on several outputs match finite differences", B, list_gradients) {
  using Tower = Shared<0, Dense<4>, Tanh>;
  using Three = Inputs<Input<3>, Input<3>, Input<3>>;
  const std::tuple inputs{test::noise<double>({6, 3}, 1), test::noise<double>({6, 3}, 2),
                          test::noise<double>({6, 3}, 3)};
  Model<Three, Each<Tower, Tower, Tower>, B, Fp64> triplets;
  const GradientReport of_triplets = check_gradients(triplets, Triplet{0.3}, inputs, Tensor<int>({6}));
  CHECK_MESSAGE(of_triplets, of_triplets);

  // The last input is not used.
  using Pair = Sequential<Heads<Sequential<Select<0>, Tower>, Sequential<Select<1>, Tower>>,
                          Heads<Identity, Sequential<Join, Dense<3>>>>;
  Model<Three, Pair, B, Fp64> pairs;
  const GradientReport of_pairs =
      check_gradients(pairs, losses(2 * Contrastive{1.5}, CrossEntropy{{1, 2, 3}}), inputs,
                      std::tuple(Tensor<int>({6}, {0, 1, 0, 1, 0, 0}), test::labels({6}, 3)));
  CHECK_MESSAGE(of_pairs, of_pairs);
  CHECK(of_pairs.entries[2].name == "input_2");
}

TEST_CASE_TEMPLATE_DEFINE("ten steps of twin towers with two losses give PyTorch's losses and weights", B,
                          branching_pytorch) {
  using Tower = Shared<0, Conv2d<4, 3, Stride<2>, NoBias>, BatchNorm, SiLU,
                       Multiply<Identity, Sequential<GlobalAveragePool, Dense<4>, HardSigmoid>>,
                       Concat<Conv2d<2, 1>, Sequential<Conv2d<1, 3>, ELU>, InstanceNorm>, Flatten>;
  using Tied = Shared<1, Dense<6>>;
  using Net = Sequential<Each<Tower, Tower, Sequential<Dense<4>, Softplus>>, Join, Dense<6>, HardSwish,
                         Add<Tied, Sequential<ReLU6, Tied>, Identity>, Heads<Dense<3>, Dense<2>>>;
  using Twins = Model<Inputs<Input<6, 7, 2>, Input<6, 7, 2>, Input<3>>, Net, B>;
  const TensorFile fixture(fixture_path("branching"));
  for (const B& backend : test::variants_of<B>()) {
    Twins model({}, backend);
    Twins wanted({}, backend);
    load_pytorch(model, fixture_path("branching_before"));
    load_pytorch(wanted, fixture_path("branching_after"));
    Trainer trainer(model, losses(CrossEntropy{{1, 2, 0.5}}, 0.3 * Huber{}), SGD{0.02, 0.9});
    Tensor<double> history({10});
    for (Index step = 0; step < 10; ++step) {
      const auto at = [&](const char* name) { return slice(fixture.read(name), step); };
      history[step] = trainer
                          .step(std::tuple(at("left"), at("right"), at("numbers")),
                                std::tuple(slice(fixture.read<int>("labels"), step), at("reals")))
                          .mean();
    }
    CHECK(test::error_of(history, fixture.read<double>("losses")) < 1e-5);
    for (const ParameterInfo& info : model.parameters().table())
      CHECK_MESSAGE(test::error_of(model.parameters().read(info.name), wanted.parameters().read(info.name)) < 1e-4,
                    info.name);
  }
}

TEST_CASE_TEMPLATE_DEFINE("a run on tuples follows the CPU's, resident or not, and in bf16 storage", B,
                          tuple_training) {
  TrainOptions options = test::twenty_steps();
  auto wanted = test::fruit_model();
  const Evaluation expected = test::train_on_fruit(wanted, options).validations.back().result;
  for (const bool resident : {false, true}) {
    options.keep_on_device = resident;
    auto model = test::fruit_model<B>();
    const Evaluation result = test::train_on_fruit(model, options).validations.back().result;
    CHECK(test::distance(model, wanted) < 1e-3);
    for (const auto& [name, value] : expected.measures())
      CHECK(result.measure(name) == doctest::Approx(value).epsilon(1e-3));
    CHECK(evaluate(model, test::Fruit{20}, test::fruit_loss()).loss == doctest::Approx(expected.loss).epsilon(1e-3));
  }
  auto rounded = test::fruit_model<B, Bf16Storage>();
  test::train_on_fruit(rounded, options);
  for (const char* name : {"0.0.2.weight", "2.weight"}) {  // The first is a shared convolution's.
    const Tensor<float> start = test::fruit_model().parameters().read(name);
    const double moved = test::error_of(start, wanted.parameters().read(name));
    CHECK(test::error_of(rounded.parameters().read(name), wanted.parameters().read(name)) < 0.1 * moved);
  }
}

TEST_CASE_TEMPLATE_DEFINE("in bf16 storage, an output is pooled rightly from a part of a concatenation", B,
                          pooled_part) {
  using Net = Sequential<Conv2d<8, 3>, BatchNorm, ReLU,
                         Heads<MaxPool<2>, Concat<Identity, Sequential<MaxPool<2>, Upsample<2>>>>>;
  Model<Input<4, 4, 2>, Net, B, Bf16Storage> rounded;
  Model<Input<4, 4, 2>, Net, Cpu> wanted;
  const Tensor<float> batch = test::noise({3, 4, 4, 2});
  CHECK(test::error_of(predict_batch(rounded, batch)[0], predict_batch(wanted, batch)[0]) < 0.02);
  rounded.backward(rounded.forward(batch, Mode::training));
  wanted.backward(wanted.forward(batch, Mode::training));
  CHECK(test::error_of(rounded.parameters().read_gradient("1.bias"), wanted.parameters().read_gradient("1.bias")) <
        0.05);
}

TEST_CASE_TEMPLATE_DEFINE("cached features train a head as the whole network does", B, cached_features) {
  using Backbone = Sequential<Conv2d<4, 3>, BatchNorm, ReLU, GlobalAveragePool>;
  using Net = Sequential<Each<Backbone, Identity>, Join, Dropout<0.1>, Heads<Dense<3>, Sequential<Dense<1>, Rescale>>>;
  const auto run = [](const auto& data, bool caches) {
    Model<Inputs<Input<6, 6, 2>, Input<2>>, Net, B> model;
    fit_scaling(model, test::Fruit{});
    freeze<Backbone>(model);
    const History history =
        train(model, data, test::fruit_loss(), SGD{0.02}, test::twenty_steps(), validate_on(test::Fruit{50}));
    CHECK(history.resources.caches_features == caches);
    return std::pair(std::move(model), history.validations.back().result.loss);
  };
  const auto [cached, cached_loss] = run(test::Fruit{}, true);
  const auto [whole, whole_loss] =
      run(test::Fruit{} | transform([](auto sample, Random& /*unused*/) { return sample; }), false);
  CHECK(test::distance(cached, whole) < 1e-4);
  CHECK(cached_loss == doctest::Approx(whole_loss).epsilon(1e-4));
}

}  // namespace suite
