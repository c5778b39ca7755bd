#include <millrace/millrace.hpp>

#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

namespace control_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

/// With inputs of 1, targets of -100, L1 and this rule, its one weight falls by 1 at each step.
struct Slide {
  Model<Input<1>, Dense<1, NoBias, Zeros>, Cpu> model;
  decltype(arrays(Tensor<float>(), std::vector<float>())) data = heading_for(-100);

  static decltype(data) heading_for(float target) { return arrays(Tensor<float>({4, 1}, 1), std::vector(4, target)); }

  History run(int epochs, auto&&... callbacks) {
    return train(model, data, L1{}, SGD{1}, {.epochs = epochs, .batch_size = 1, .progress = Progress::silent},
                 callbacks...);
  }

  float weight() const { return model.parameters().read("0.weight")[0]; }
};

using Normed = Model<Input<3>, Sequential<Dense<4>, BatchNorm, Dropout<0.3>, Dense<4>, Tanh, Dense<2>>, Cpu, Fp64>;

auto points(Index count) {
  const Tensor<int> labels = test::labels({count}, 2);
  return arrays(test::noise({count, 3}), std::vector<int>(labels.begin(), labels.end()));
}

}  // namespace

TEST_CASE("patience stops a run, says why, and gives back the best model") {
  Slide slide;
  const History history =
      slide.run(9, stop_early({.patience = 2}), validate_on(Slide::heading_for(-6), {.every_steps = 3}));
  CHECK(history.steps == 12);
  CHECK(history.validations.size() == 4);
  CHECK(history.stop_reason == "the validation loss has not improved in 2 validations");
  CHECK(slide.weight() == -6);
  CHECK_FAILS(Error, "stop_early goes by the validations", slide.run(1, stop_early()));
  CHECK_FAILS(Error, "there is no measure named \"f2\"; there are loss",
              slide.run(1, validate_on(slide.data), restore_best({"f2"})));
}

TEST_CASE("a plateau cuts the rate, an average ends up in the model, and a budget ends the run") {
  Slide stuck;
  const History history = stuck.run(5, validate_on(Slide::heading_for(0)), reduce_on_plateau({1, 0.5, 0.25}));
  CHECK(stuck.weight() == -4 * (1 + 1 + 0.5 + 0.25 + 0.25));
  CHECK(history.curve.at(19).learning_rate == 0.25);

  Slide even;
  even.run(2, average_weights({1, 4}));
  CHECK(even.weight() == -6.5);
  Slide fading;
  fading.run(1, average_weights({0.5}));
  CHECK(fading.weight() == (-1.5 - 3) / 4 - 2);

  CHECK(Slide().run(3, time_budget(0)).stop_reason == "used up its time budget");
  CHECK(Slide().run(5, validate_on(stuck.data, {.every_epochs = 2})).validations.size() == 3);
}

TEST_CASE("a long run's curve stays short, and loses nothing") {
  const History history = Slide().run(300);
  CHECK(history.curve.size() == 300);
  CHECK(history.curve[3].step == 16);
  CHECK(history.curve[3].loss.mean() == 100 - 13.5);
}

TEST_CASE("accumulating over parts gives the whole batch's step, with dropout and class weights") {
  const auto trained = [](int parts) {
    Model<Input<3>, Sequential<Dense<4>, Dropout<0.3>, Dense<2>>, Cpu, Fp64> model;
    const History history = train(model, points(23), CrossEntropy{{1, 5}}, Adam{0.1},
                                  {.batch_size = 7, .progress = Progress::silent, .accumulation = parts});
    return std::pair(model.parameters().read("0.weight"), history.epochs[0].loss);
  };
  CHECK(test::error_of(trained(3).first, trained(1).first) < 1e-12);
  CHECK(trained(3).second == doctest::Approx(trained(1).second));
}

TEST_CASE("frozen layers keep their weights and statistics, and others learn at their own rates") {
  const auto moves = [](const std::vector<LayerRate>& rates) {
    Normed model;
    const auto before = test::state_of(model);
    model.set_layer_rates(rates);
    train(model, points(8), CrossEntropy{}, SGD{1, 0, 0.1}, {.progress = Progress::silent});
    std::map<std::string, double> changes;
    for (std::size_t i = 0; i < before.size(); ++i)
      changes[model.parameters().table()[i].name] = test::state_of(model)[i][0] - before[i][0];
    return changes;
  };
  auto head = moves({{"", 0}, {"5", 1}});
  auto around = moves({{"1", 0}, {"3", 0}, {"5", 0.5}});
  for (const char* name : {"1.weight", "1.running_mean", "3.weight"}) CHECK((head[name] == 0 && around[name] == 0));
  CHECK((head["0.weight"] == 0 && around["0.weight"] != 0 && head["5.weight"] != 0));
  CHECK(around["5.weight"] == doctest::Approx(head["5.weight"] / 2));
  CHECK_FAILS(Error, "the network has no layer at \"7\"", moves({{"7", 0}}));
  CHECK_FAILS(Error, "every layer is frozen", moves({{"", 0}}));
}

TEST_CASE("new layer rates keep Adam's moments, and a thawed layer starts as Adam does") {
  const auto weights_of = [](const std::vector<LayerRate>& at_first, Index steps) {
    Normed model({.layer_rates = at_first});
    const test::EachStep change{[&](RunState& run) {
      if (run.history.steps == 30 && !at_first.empty()) model.set_layer_rates({});
    }};
    train(model, points(8), CrossEntropy{}, Adam{0.01}, {.epochs = steps, .progress = Progress::silent}, change);
    return model.parameters().read("5.weight");
  };
  CHECK(test::error_of(weights_of({{"0", 1 + 1e-15}}, 33), weights_of({}, 33)) < 1e-6);
  const Tensor<double> frozen = weights_of({{"5", 0}}, 30);
  const Tensor<double> thawed = weights_of({{"5", 0}}, 31);
  for (std::size_t i = 0; i < frozen.size(); ++i)
    CHECK(std::abs(thawed[i] - frozen[i]) * 100 == doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE("a class that is never predicted has a precision of 0 in the mean") {
  ConfusionMatrix matrix(4);  // The last class occurs on neither side, and counts in no mean.
  for (const Index label : {0, 1, 2}) matrix.add(label, 0, label == 0 ? 90 : 5);
  CHECK(matrix.mean_precision() == doctest::Approx(0.3));
  CHECK(matrix.mean_accuracy() == doctest::Approx(1.0 / 3));
  CHECK(matrix.mean_f1() == doctest::Approx(0.315789));
}

TEST_CASE("recomputed statistics are those of the data, even beside a last batch of one") {
  Model<Input<1>, BatchNorm, Cpu> model;
  recompute_statistics(model, test::Numbers{9}, 9);
  CHECK(model.parameters().read("0.running_mean")[0] == doctest::Approx(4));
  CHECK(model.parameters().read("0.running_var")[0] == doctest::Approx(7.5));
  recompute_statistics(model, arrays(Tensor<float>({9, 1}, 3), std::vector<int>(9)), 4);
  CHECK(model.parameters().read("0.running_mean")[0] == doctest::Approx(3));
}

TEST_CASE("metrics are means over the samples, at any batch size") {
  Model<Input<3>, Sequential<>, Cpu> model;
  const Tensor<float> scores({3, 3}, {3, 2, 1, 3, 2, 1, 3, 2, 1});
  const Metric first{"first", [](Metric::Values output, Metric::Values label) { return output[0] + label[0]; }};
  const Evaluation result =
      evaluate(model, arrays(scores, std::vector{0, 1, 2}), {.batch_size = 2, .metrics = {top_k(2), first}});
  CHECK(result.measure("top_2") == doctest::Approx(2.0 / 3));
  CHECK(result.measure("first") == 4);
  CHECK(result.measure("f1") == doctest::Approx(0.5 / 3));
  CHECK(evaluate(model, arrays(scores, Tensor<float>({3, 3})), {.metrics = {rmse()}}).measure("rmse") ==
        doctest::Approx(std::sqrt(14.0 / 3)));
}

TEST_CASE("a resumed run keeps its best score and the patience that it has used up") {
  struct Crash {
    Index step;
    void on_step(const RunState& run) const {
      if (run.history.steps == step) throw Error("a crash");
    }
  };
  const test::ScratchFolder folder;
  const auto run = [&](Slide& slide, Index crash) {
    return slide.run(9, Crash{crash}, stop_early({.patience = 2}),
                     validate_on(Slide::heading_for(-6), {.every_steps = 3}),
                     checkpoint_to(folder.path(), {.every_steps = 1}));
  };
  Slide crashed;
  CHECK_FAILS(Error, "a crash", run(crashed, 11));
  Slide resumed;
  CHECK(run(resumed, 0).steps == 12);  // 15 if the wait began anew
  CHECK(resumed.weight() == -6);
}

}  // namespace control_tests
