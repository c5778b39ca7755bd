// What the combinators and the losses on embeddings compute.

#include "support/branching.hpp"

namespace combinator_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

struct GateFunction {
  static std::string name() { return "Gate"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::sigmoid(x);
  }
};

}  // namespace

TEST_CASE("a product broadcasts as NumPy does, and a concatenation keeps its parts' order") {
  Model<Inputs<Input<2, 1, 2>, Input<3, 1>, Input<2>>, Multiply<>, Cpu> product;
  const std::tuple factors{Tensor<float>({2, 1, 2}, {1, 2, 3, 4}), Tensor<int>({3, 1}, {1, 10, 100}),
                           Tensor<double>({2}, {1, -1})};
  CHECK(predict(product, factors) == Tensor<float>({2, 3, 2}, {1, -2, 10, -20, 100, -200, 3, -4, 30, -40, 300, -400}));

  Model<Inputs<Input<2>, Input<1>>, Heads<Concat<Select<1>, Identity, Select<1>>, Select<0>>, Cpu> joined;
  const auto [all, first] = predict(joined, std::tuple(Tensor<float>({2}, {1, 2}), 3.0));
  CHECK(all == Tensor<float>({5}, {3, 1, 2, 3, 3}));
  CHECK(first == Tensor<float>({2}, {1, 2}));

  using Ten =
      Concat<Identity, Identity, Identity, Identity, Identity, Identity, Identity, Identity, Identity, Identity>;
  CHECK(Model<Input<3>, Ten, Cpu>().output_shape() == Shape{30});
}

TEST_CASE("dynamic shapes that cannot merge are refused with the layer and both shapes") {
  Model<Inputs<Input<dynamic, 2>, Input<dynamic, 2>>, Join, Cpu> joined;
  CHECK_FAILS(ShapeError, "layer 0, Join, gets 4x2 and needs 3x?: its branches must agree",
              predict(joined, std::tuple(Tensor<float>({3, 2}), Tensor<float>({4, 2}))));
  Model<Inputs<Input<dynamic>, Input<dynamic>>, Multiply<>, Cpu> product;
  CHECK_FAILS(ShapeError, "Multiply, gets 4 and needs 3",
              predict(product, std::tuple(Tensor<float>({3}), Tensor<float>({4}))));
  Model<Input<dynamic>, Reshape<2, dynamic>, Cpu> reshaped;
  CHECK_FAILS(ShapeError, "Reshape(2x?), gets 5 and needs 2x?", predict(reshaped, Tensor<float>({5})));
}

TEST_CASE("shared layers have one set of parameters, one dynamic width and one rate") {
  using Tower = Shared<0, Dense<dynamic>, Dropout<0.5>>;
  Model<Inputs<Input<3>, Input<3>>, Sequential<Each<Tower, Tower>, Heads<Identity, Sequential<Join, Dense<dynamic>>>>,
        Cpu>
      model({.widths = {64, 5}});
  CHECK(model.summary().parameters == 4 * 64 + 129 * 5);
  const Tensor<float> batch = test::noise({1, 3});
  const auto [left, right, scores] = predict_batch(model, std::tuple(batch, batch));
  CHECK(left == right);
  const auto dropped = model.forward(std::tuple(batch, batch), Mode::training);
  CHECK(download(model.backend(), dropped[0]) != download(model.backend(), dropped[1]));
  model.set_layer_rates({{"0.1", 0}});
  CHECK(model.parameters().table().at("0.0.0.weight").rate == 0);

  CHECK_FAILS(ShapeError, "layer 1, Dense(2), needs a weight of 2x2, but it shares that of layer 0, which is 3x2",
              Model<Input<3>, Repeat<2, Shared<0, Dense<2>>>, Cpu>());
  CHECK_FAILS(ShapeError, "give different layers different keys",
              Model<Input<2>, Sequential<Shared<0, Dense<2>>, Shared<0, Dense<2>, ReLU>>, Cpu>());
  Model<Input<2>, Repeat<2, Shared<0, Dense<2>>>, Cpu> tied;
  CHECK_FAILS(Error, "LevenbergMarquardt cannot train it",
              train(tied, arrays(test::noise({4, 2}), test::noise({4, 2})), MSE{}, LevenbergMarquardt{},
                    {.progress = Progress::silent}));
}

TEST_CASE("stochastic depth drops whole samples in training, and none at inference") {
  Model<Input<37>, StochasticDepth<0.25>, Cpu> model;
  const Tensor<float> ones({400, 37}, 1);
  const Tensor<float> output = download(model.backend(), model.forward(ones, Mode::training));
  Index dropped = 0;
  for (Index sample = 0; sample < 400; ++sample) {
    dropped += output(sample, 0) == 0 ? 1 : 0;
    CHECK(slice(output, sample) == Tensor<float>({37}, output(sample, 0) == 0 ? 0 : 1 / 0.75F));
  }
  CHECK(std::abs(dropped - 100) < 30);
  CHECK(predict_batch(model, ones) == ones);
}

TEST_CASE("a slope by dual numbers is finite where an exponential overflows") {
  Model<Input<3>, Elementwise<GateFunction>, Cpu> model;
  const Tensor<float> far({3}, {-200, 0, 200});
  CHECK(test::error_of(input_gradient(model, far, {.label = 1}), Tensor<float>({3}, {0, 0.25, 0})) < 1e-6);
  CHECK(std::abs(input_gradient(model, far, {.label = 0})[0]) < 1e-30);
}

TEST_CASE("the contrastive and the triplet loss measure Euclidean distances") {
  const Tensor<float> origin({3, 2});
  const Tensor<float> points({3, 2}, {3, 4, 0.3F, 0.4F, 0, 0});
  Model<Inputs<Input<2>, Input<2>>, Identity, Cpu> pairs;
  const auto mean_loss = [](auto& model, const auto& loss, const auto& inputs, const Tensor<int>& targets) {
    Criterion criterion(model, loss);
    const auto gradients = criterion(model.forward(inputs), targets);
    CHECK(std::isfinite(download(model.backend(), gradients[0])[4]));  // at a distance of 0
    return criterion.total().mean();
  };
  CHECK(mean_loss(pairs, Contrastive{}, std::tuple(origin, points), Tensor<int>({3}, {1, 0, 0})) ==
        doctest::Approx((12.5 + 0.125 + 0.5) / 3));
  CHECK_FAILS(DataError, "has the target -1",
              mean_loss(pairs, Contrastive{}, std::tuple(origin, points), Tensor<int>({3}, -1)));
  Model<Inputs<Input<2>, Input<2>, Input<2>>, Identity, Cpu> triplets;
  const Tensor<float> negatives({3, 2}, {0, 2, 0, 2, 0, 0});
  CHECK(mean_loss(triplets, Triplet{}, std::tuple(origin, points, negatives), Tensor<int>({3})) ==
        doctest::Approx((4.0 + 0 + 1) / 3));
}

}  // namespace combinator_tests
