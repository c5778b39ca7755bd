// Runs on tuples: replicas, checkpoints, files and reports.

#include "support/branching.hpp"
#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace tuple_run_tests {

using namespace mr;  // NOLINT(*-using-namespace)
using test::Fruit, test::fruit_model, test::train_on_fruit, test::twenty_steps;

TEST_CASE("one replica matches three, although each loss has its own divisor in each share") {
  auto alone = fruit_model<Cpu, Fp64>();
  const History expected = train_on_fruit(alone, twenty_steps());
  CHECK(test::distance(alone, fruit_model<Cpu, Fp64>()) > 0.01);
  for (const std::vector<double>& shares : {std::vector<double>{}, {1, 0, 5}}) {
    auto model = fruit_model<Cpu, Fp64>();
    const History history = train_on_fruit(model, twenty_steps(), replicas(3, {shares, true}));
    CHECK(test::distance(model, alone) < 1e-10);
    CHECK(history.epochs[1].loss == doctest::Approx(expected.epochs[1].loss).epsilon(1e-10));
    for (const auto& [name, value] : expected.validations.back().result.measures())
      CHECK(history.validations.back().result.measure(name) == doctest::Approx(value).epsilon(1e-10));
  }
}

TEST_CASE("accumulation gives the whole batch's gradient for several losses") {
  const auto trained = [](Index parts) {
    auto model = fruit_model<Cpu, Fp64>();
    model.set_layer_rates({{"0.0.1", 0}});  // A batch norm would measure over each part.
    TrainOptions options = twenty_steps();
    options.accumulation = parts;
    train_on_fruit(model, options);
    return model;
  };
  CHECK(test::distance(trained(3), trained(1)) < 1e-10);
}

TEST_CASE("a run on tuples resumes to the byte, and its model loads with each input's shape and scaling") {
  const test::ScratchFolder folder;
  auto straight = fruit_model();
  const History expected = train_on_fruit(straight, twenty_steps());
  TrainOptions shorter = twenty_steps();
  shorter.max_steps = 9;
  auto stopped = fruit_model();
  train_on_fruit(stopped, shorter, checkpoint_to(folder / "run"));
  auto resumed = fruit_model();
  const History history = train_on_fruit(resumed, twenty_steps(), checkpoint_to(folder / "run"));
  CHECK((test::state_of(resumed) == test::state_of(straight)));
  CHECK(history.validations[0].result.measure("r2_1") == expected.validations[0].result.measure("r2_1"));

  auto rescaled = fruit_model();
  rescaled.set_scaling({.mean = {1}}, 1);
  CHECK_FAILS(Error, "input scaling", train_on_fruit(rescaled, twenty_steps(), checkpoint_to(folder / "run")));

  save(straight, folder / "model");
  test::FruitModel<> loaded;
  load(loaded, folder / "model");
  CHECK(loaded.input_shape(1) == Shape{2});
  CHECK(loaded.options().other_inputs[0].scaling.mean[0] == doctest::Approx(1000).epsilon(0.01));
  CHECK((predict(loaded, Fruit::read(1).input) == predict(straight, Fruit::read(1).input)));
  Model<Input<2>, Dense<1>, Cpu> other;
  CHECK_FAILS(FileError, "it is from another network", load(other, folder / "model"));
}

TEST_CASE("each output has its loss and its metrics, and the report shows them all") {
  const test::ScratchFolder folder;
  auto model = fruit_model();
  TrainOptions options{.epochs = 30, .batch_size = 8, .progress = Progress::silent};
  const Evaluation result = train_on_fruit(model, options, report_to(folder / "page.html", Fruit{20}),
                                           stop_early({.patience = 30, .watch = {"loss_1"}}))
                                .validations.back()
                                .result;
  CHECK(result.loss == doctest::Approx(result.measure("loss_0") + result.measure("loss_1")));
  CHECK(result.measure("accuracy_0") == result.accuracy);
  CHECK(result.measure("roc_auc_0") > 0.95);
  CHECK(result.measure("r2_1") > 0.8);
  CHECK(predict_class(model, Fruit::read(2).input).name == "plum");
  CHECK(evaluate(model, Fruit{}).loss_name == "cross-entropy + MSE");
  CHECK_FAILS(Error, "is on output 2, but there are 2", evaluate(model, Fruit{}, {.metrics = {on_output(2, mae())}}));
  CHECK_FAILS(Error, "needs classes or targets from 0 to 1",
              evaluate(model, Fruit{}, {.metrics = {on_output(1, roc_auc())}}));
  const doctest::String page = folder.read("page.html").c_str();
  for (const char* words : {"ROC curve at output 0", "plum: area", "Precision against recall", "Regression at output 1",
                            "input, Grad-CAM, occlusion", "Sample predictions at output 1"})
    CHECK(page == doctest::Contains(words));
}

TEST_CASE("a sample that the curves cannot read does not cost the report its predictions") {
  const test::ScratchFolder folder;
  const auto spoiled = Fruit{} | transform([](auto sample) {
                         if (sample.target == Fruit::read(detail::Permutation(Fruit{}.size(), Random(0))(2)).target)
                           throw Error("unreadable");
                         return sample;
                       });
  auto model = fruit_model();
  CHECK_WARNS("unreadable",
              train_on_fruit(model, twenty_steps(), report_to(folder / "page.html", spoiled, {.samples = 2})));
  CHECK(doctest::String(folder.read("page.html").c_str()) == doctest::Contains("Sample predictions at output 1"));
}

TEST_CASE("a bad part of a tuple is named") {
  auto model = fruit_model();
  const auto changed = [](auto change) {
    return Fruit{} | transform([change](auto sample) { return change(sample), sample; });
  };
  CHECK_FAILS(
      DataError,
      "sample 0 has the label 7, which is not one of the network's 3 classes; labels run from 0 to 2 (target 0)",
      evaluate(model, changed([](auto& sample) { std::get<0>(sample.target) = 7; })));
  CHECK_FAILS(ShapeError, "the model's input 1 is ?, but it was given a sample of shape 2x1",
              evaluate(model, changed([](auto& sample) { std::get<1>(sample.input).reshape({2, 1}); })));
  CHECK_FAILS(DivergenceError, "There is a NaN or an infinity in sample",
              train(model, changed([](auto& sample) { std::get<1>(sample.input)[0] = NAN; }), test::fruit_loss(), SGD{},
                    twenty_steps()));
  CHECK_FAILS(ShapeError, "need the same number of samples",
              predict_batch(model, std::tuple(Tensor<float>({2, 6, 6, 2}), Tensor<float>({3, 2}))));
  CHECK_FAILS(Error, "there is no input 2", model.set_scaling({}, 2));
  CHECK_FAILS(Error, ".other_inputs has 2 entries", test::FruitModel<>({.other_inputs = {{}, {}}}));
}

}  // namespace tuple_run_tests
