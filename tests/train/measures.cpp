// Curves, metrics over all the samples, multi-label models and tables of predictions. The numbers are scikit-learn's.

#include <millrace/millrace.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"

namespace measures_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

template <Index Width>
using Echo = Model<Input<Width>, Identity, Cpu, Fp64>;

}  // namespace

TEST_CASE("images that differ in size are validated, evaluated and predicted one by one") {
  const std::vector images{test::noise({4, 4, 2}, 1), test::noise({4, 4, 2}, 2), test::noise({4, 4, 2}, 3),
                           test::noise({5, 3, 2}, 4)};
  const auto data = arrays(images, std::vector{0, 1, 1, 0});
  Model<Input<dynamic, dynamic, 2>, Sequential<GlobalAveragePool, Dense<2>>, Cpu> model;
  const History history = train(model, data | subset(0, 3), CrossEntropy{}, SGD{},
                                {.batch_size = 2, .progress = Progress::silent}, validate_on(data));
  const Evaluation alone = evaluate(model, data, {.batch_size = 1});
  CHECK(history.validations.back().result.loss == alone.loss);
  CHECK(evaluate(model, data).loss == alone.loss);
  CHECK(evaluate(model, data, {.batch_size = 2}).confusion.total() == 4);
  CHECK(predict_all(model, data).outputs[0].values == predict_all(model, data, {.batch_size = 1}).outputs[0].values);
}

TEST_CASE("a curve has a point for each distinct score, and leaves out a missing truth") {
  const std::vector<double> scores{0.1, 0.4, 0.35, 0.8, 0.4, 0.9, 0.7};
  const std::vector<double> truth{0, 0, 1, 1, 1, 0, NAN};
  const Curve roc = roc_curve(scores, truth);
  CHECK(roc.area == doctest::Approx(0.5));
  REQUIRE(roc.points.size() == 6);
  CHECK((roc.points[3].threshold == 0.4 && roc.points[3].x == 2.0 / 3 && roc.points[3].y == 2.0 / 3));
  CHECK(precision_recall_curve(scores, truth).area == doctest::Approx(0.5333333333));
  CHECK(std::isnan(roc_curve(scores, std::vector<double>(7, 1)).area));
  CHECK_FAILS(DataError, "score 6 is NaN", roc_curve(truth, scores));
}

TEST_CASE("metrics over all the samples do not depend on the batches") {
  const Tensor<double> scores({5, 3}, {2, 1, 0, 0, 3, 1, 1, 1, 1.5, 4, 0, 3.9, 0.2, 0.1, 0});
  const Tensor<double> amounts({5, 3}, {2.5, 1, 7, 0, 2, 7, 1, NAN, 7, 3, 0, 7, 0, 1, 7});
  Echo<3> model;
  for (const Index batch_size : {1, 2, 5}) {
    const Evaluation classes =
        evaluate(model, arrays(scores, std::vector{0, 1, 0, 2, 1}), {batch_size, {}, {roc_auc(), average_precision()}});
    CHECK(classes.measure("roc_auc") == doctest::Approx(0.88888889));
    CHECK(classes.measure("average_precision") == doctest::Approx(0.91666667));
    const Evaluation values =
        evaluate(model, arrays(scores, amounts), WeightedMSE{}, {batch_size, {}, {mae(), r_squared()}});
    CHECK(values.measure("mae") == doctest::Approx(2.33000000));
    CHECK(values.measure("r2") == doctest::Approx(0.46480769));
  }
}

TEST_CASE("a multi-label model remembers its loss, and has measures for each label") {
  const test::ScratchFolder folder;
  const auto data = arrays(Tensor<double>({4, 2}, {1, 2, -1, 3, 2, -2, -3, -1}),
                           Tensor<float>({4, 2}, {1, 1, 1, 1, 0, 0, 0, 1}), {"wet", "=cold"});
  using Tagger = Model<Input<2>, Residual<Dense<2, Zeros>>, Cpu, Fp64>;
  const auto run = [&](Tagger& model) {
    return train(model, data, 2 * BinaryCrossEntropy{}, SGD{1e-9}, {.epochs = 2, .progress = Progress::silent},
                 validate_on(data), checkpoint_to(folder / "run"), report_to(folder / "page.html", data), replicas(2));
  };
  Tagger trained;
  run(trained);
  Tagger resumed;
  const History history = run(resumed);
  CHECK(history.validations[0].result.labels.empty());
  REQUIRE(history.epochs[1].validation->labels.size() == 2);
  CHECK(history.validations[1].result.labels[1].false_negatives == 1);
  CHECK(doctest::String(folder.read("page.html").c_str()) == doctest::Contains("Labels at the last validation"));

  save(trained, folder / "model");
  Tagger model;
  load(model, folder / "model");
  const ClassPrediction best = predict_class(model, Tensor<double>({2}, {1, 2}));
  CHECK(best.name == "=cold");
  CHECK(best.probabilities[0] == doctest::Approx(0.7310586));
  CHECK(best.probability == doctest::Approx(0.8807971));
  const Evaluation result = evaluate(model, data);
  CHECK(result.loss_name == "binary cross-entropy");
  CHECK((result.labels[0].name == "wet" && result.labels[0].precision() == 0.5 && result.labels[0].recall() == 0.5));
  CHECK(result.labels[1].f1() == 0.8);
  const Predictions all = predict_all(model, data);
  CHECK(all.outputs[0].kind == PredictionKind::labels);
  CHECK(all.outputs[0].roc_curve(1).area == 1);

  train(model, data, MSE{}, SGD{1e-9}, {.progress = Progress::silent});
  CHECK(model.options().sigmoid_outputs.empty());
}

TEST_CASE("predictions are written with a row for each sample, and users' text stays text") {
  const test::ScratchFolder folder;
  Model<Inputs<Input<2>, Input<1>>, Identity, Cpu> model({.class_names = {"=a", "b,c"}});
  const auto inputs = zip(items(Tensor<float>({2, 2}, {0, 0, -800, 800})), items(std::vector{1.5, 2.5}));
  const auto targets = zip(detail::Items(std::vector<int>{0, no_label}, {"b,c", "=a"}), items(std::vector{1.0, 3.0}));
  write_csv(predict_all(model, combine(inputs, targets), {.batch_size = 1}), folder / "all.csv");
  CHECK(
      folder.read("all.csv") ==
      R"(sample,"output_0_predicted","output_0_actual","output_0_probability_=a","output_0_probability_b,c","output_1_predicted_0","output_1_actual_0"
"sample 0","'=a","b,c",0.5,0.5,1.5,1
"sample 1","b,c",,0,1,2.5,3
)");
  Model<Input<2, 2>, Identity, Cpu> signals;
  CHECK_FAILS(ShapeError, "predict_all needs flat outputs",
              predict_all(signals, arrays(Tensor<float>({1, 2, 2}), std::vector{0})));
}

}  // namespace measures_tests
