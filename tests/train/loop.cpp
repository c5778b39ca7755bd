#include <limits>
#include <millrace/millrace.hpp>
#include <sstream>
#include <thread>

#include "support/every_layer.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

namespace loop_tests {

namespace {

using Small = mr::Sequential<mr::Dense<8>, mr::BatchNorm, mr::ReLU, mr::Dense<2>>;
using SmallModel = mr::Model<mr::Input<2>, Small, mr::Cpu>;
using Line = mr::Model<mr::Input<1>, mr::Dense<1>, mr::Cpu>;

/// Points whose class says which coordinate is the larger.
auto halves(const mr::Tensor<float>& points) {
  std::vector<int> labels;
  for (std::size_t i = 0; i < points.size(); i += 2) labels.push_back(points[i] > points[i + 1] ? 1 : 0);
  return mr::arrays(points, labels, {"above", "below"});
}

mr::TrainOptions quietly(mr::TrainOptions options) {
  options.progress = mr::Progress::silent;
  return options;
}

Line identity() {
  Line model;
  model.parameters().write("0.weight", mr::Tensor<float>({1, 1}, 1));
  return model;
}

}  // namespace

TEST_CASE("training learns, validates after each epoch, and takes the datastore's class names") {
  const auto [fit, held_out] = mr::split(halves(test::noise({500, 2})), 0.8);
  SmallModel model;
  const mr::History history =
      mr::train(model, fit, mr::CrossEntropy{}, mr::Adam{0.02},
                quietly({.epochs = 8, .schedule = mr::piecewise_schedule({7})}), mr::validate_on(held_out));
  REQUIRE(history.epochs.size() == 8);
  CHECK(history.steps == 8 * 13);
  CHECK(history.stop_reason == "finished the last epoch");
  CHECK(history.epochs[7].samples == 400);
  CHECK(history.epochs[6].learning_rate == 0.02);
  CHECK(history.epochs[7].learning_rate == doctest::Approx(0.002));

  const mr::Evaluation result = mr::evaluate(model, held_out);
  CHECK(result.accuracy.value_or(0) > 0.95);
  CHECK(result.loss == doctest::Approx(history.epochs[7].validation.value_or(mr::Evaluation{}).loss));
  CHECK(model.class_names() == std::vector<std::string>{"above", "below"});
}

TEST_CASE("classes are matched by name") {
  mr::Model<mr::Input<3>, mr::Sequential<>, mr::Cpu> model({.class_names = {"a", "b", "c"}});
  const mr::Tensor<float> scores({2, 3}, {0, 0, 1, 1, 0, 0});
  const mr::Evaluation result = mr::evaluate(model, mr::arrays(scores, std::vector{1, 0}, {"a", "c"}));
  CHECK(result.accuracy == 1);
  CHECK(result.confusion(2, 2) == 1);
  CHECK_FAILS(mr::DataError, "the datastore has the class \"d\", which is not one of the model's: a, b, c",
              mr::evaluate(model, mr::arrays(scores, std::vector{1, 0}, {"b", "c", "d"})));
}

TEST_CASE("measured scaling centres each channel, and spares a constant one") {
  const mr::InputScaling scaling =
      mr::measure_scaling(mr::arrays(mr::Tensor<std::uint8_t>({2, 1, 2}, {51, 255, 153, 255}), std::vector{0, 0}));
  CHECK((scaling == mr::InputScaling{255, {0.4, 1}, {0.2, 1}}));
}

TEST_CASE("a user's reader runs beside the step, and a slow one is reported with advice") {
  const test::ScratchFolder folder;
  for (int i = 0; i < 16; ++i) folder.write("a/" + std::to_string(i), "");
  std::atomic<int> reads = 0;
  const auto data = mr::file_folder(folder.path(), {}, [&](const std::filesystem::path&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return ++reads, mr::Sample{mr::Tensor<float>({1}), 0.0F};
  });
  struct Dawdle {  // the first step lasts until the next sample has been read, which needs another thread
    std::atomic<int>& reads;
    void on_step(const mr::RunState& /*run*/) const {
      while (reads < 2) std::this_thread::yield();
    }
  };
  Line model;
  const mr::History history =
      mr::train(model, data, mr::MSE{}, mr::SGD{}, quietly({.batch_size = 1, .loader_threads = 1}), Dawdle{reads});
  CHECK(history.epochs[0].seconds_waiting > 0);
  CHECK(history.loading.stages.at(0).name == "reading");
  CHECK(doctest::String(history.loading.advice(1).c_str()) ==
        doctest::Contains("the threads mostly wait, so try 4 loader threads"));
}

TEST_CASE("an epoch's loss is the mean over samples, at any batch size") {
  Line model = identity();
  const auto data = mr::arrays(std::vector{1.0F, 1.0F, 7.0F}, std::vector<float>(3));
  for (const int batch_size : {1, 2, 3, 50}) {
    CHECK(mr::train(model, data, mr::L1{}, mr::SGD{0}, quietly({.batch_size = batch_size})).epochs[0].loss == 3);
    CHECK(mr::evaluate(model, data, mr::L1{}, {.batch_size = batch_size}).loss == 3);
  }
  CHECK(mr::evaluate(model, data).loss == 17);
  CHECK_FALSE(mr::evaluate(model, data).accuracy);
  CHECK(mr::evaluate(model, data).loss_name == "MSE");
}

TEST_CASE("per-pixel losses and accuracy are weighted by the pixels that count") {
  mr::Model<mr::Input<2, 2>, mr::Sequential<>, mr::Cpu> model;
  const auto data =
      mr::arrays(mr::Tensor<float>({2, 2, 2}, {0, 30, 0, 30, 0, 30, 0, 30}), mr::Tensor<int>({2, 2}, {0, 9, 1, 1}));
  const mr::Evaluation result = mr::evaluate(model, data, mr::CrossEntropy{.ignore_label = 9}, {.batch_size = 1});
  CHECK(result.loss == doctest::Approx(10));
  CHECK(result.accuracy == 2.0 / 3);
  CHECK(result.confusion(0, 1) == 1);
  CHECK(result.confusion(1, 0) == 0);
  std::ostringstream printed;
  printed << result;
  CHECK(
      printed.str() ==
      "2 samples, loss 10, accuracy 0.6667\ntrue \\ predicted  0  1\n0                 0  1\n1                 0  2\n");
}

TEST_CASE("a single score is judged by its sign") {
  Line model = identity();
  const auto data = mr::arrays(std::vector{-1.0F, 2.0F, 3.0F, 0.1F}, std::vector{0, 1, 0, 1});
  CHECK(mr::evaluate(model, data, mr::BinaryCrossEntropy{}).accuracy == 0.75);
  CHECK_FAILS(mr::ShapeError, "for a single score use BinaryCrossEntropy", mr::evaluate(model, data));
}

TEST_CASE("batch norm uses its running statistics for a last batch of one") {
  struct Watch {
    void on_step(mr::Run<SmallModel, mr::CrossEntropy>& run) {
      variances.push_back(run.model.parameters().read("1.running_var"));
    }

    std::vector<mr::Tensor<float>> variances;
  } watch;
  SmallModel model;
  const auto data = halves(test::noise({17, 2}));
  mr::train(model, data, mr::CrossEntropy{}, mr::Adam{}, quietly({.batch_size = 16}), watch);
  REQUIRE(watch.variances.size() == 2);
  CHECK(watch.variances[0] != mr::Tensor<float>({8}, 1));
  CHECK(watch.variances[1] == watch.variances[0]);
  const mr::Evaluation result = mr::evaluate(model, data, {.batch_size = 16});
  CHECK(result.samples == 17);
  CHECK(std::isfinite(result.loss));
}

TEST_CASE("training stops before the update that a NaN would spoil") {
  auto points = test::noise({12, 2});
  const mr::TrainOptions options = quietly({.batch_size = 2, .shuffle = mr::Shuffle::never});
  SmallModel two_steps;
  mr::train(two_steps, halves(points) | mr::subset(0, 4), mr::CrossEntropy{}, mr::Adam{}, options);

  points(5, 1) = std::numeric_limits<float>::quiet_NaN();
  SmallModel model;
  CHECK_FAILS(mr::DivergenceError,
              "step 3, in epoch 1: the loss or a gradient is not finite, so no update was made. There is a NaN or an "
              "infinity in sample 5",
              mr::train(model, halves(points), mr::CrossEntropy{}, mr::Adam{}, options));
  CHECK((test::state_of(model) == test::state_of(two_steps)));

  Line line;  // L1's slope is finite even where its value is not
  CHECK_FAILS(mr::DivergenceError, "in sample 1",
              mr::train(line, mr::arrays(std::vector{1.0F, 2.0F}, std::vector{0.0F, points(5, 1)}), mr::L1{},
                        mr::SGD{0}, options));
}

TEST_CASE("a learning rate that is far too large stops the run with finite weights") {
  Line model;
  CHECK_FAILS(mr::DivergenceError, "try a lower learning rate, clipping or scaled inputs. The batch was sample",
              mr::train(model, test::Numbers{100}, mr::MSE{}, mr::SGD{1e10}, quietly({.epochs = 5})));
  CHECK(std::isfinite(model.parameters().read("0.weight")[0]));
}

TEST_CASE("bad data is named by its place in the datastore") {
  SmallModel model;
  const auto train_on = [&](const auto& data, auto... callbacks) {
    mr::train(model, data, mr::CrossEntropy{}, mr::Adam{}, quietly({}), callbacks...);
  };
  CHECK_FAILS(mr::DataError, "sample 2 has the label 5, which is not one of the network's 2 classes",
              train_on(mr::arrays(test::noise({4, 2}), std::vector{0, 1, 5, 0})));
  CHECK_FAILS(mr::ShapeError, "the model's input is 2, but it was given a sample of shape 3",
              train_on(mr::arrays(test::noise({1, 3}), std::vector{0})));
  CHECK_FAILS(mr::DataError, "the datastore is empty", train_on(halves(mr::Tensor<float>({0, 2}))));
  CHECK_FAILS(mr::DataError, "the validation datastore is empty",
              train_on(halves(test::noise({4, 2})), mr::validate_on(halves(mr::Tensor<float>({0, 2})))));
}

TEST_CASE("a run ends at max_steps or when a callback says so, and a stream trains too") {
  struct Stopper {
    void on_start(const mr::RunState& /*run*/) { events += '('; }
    void on_step(mr::RunState& run) {
      events += '.';
      if (run.history.steps == 5) run.stop("good enough");
    }
    void on_epoch(const mr::RunState& /*run*/) { events += '|'; }
    void on_finish(const mr::RunState& /*run*/) { events += ')'; }

    std::string events;
  } stopper;
  Line model;
  CHECK(mr::train(model, test::Counting{7}, mr::MSE{}, mr::SGD{}, quietly({.epochs = 9, .batch_size = 3}), stopper)
            .stop_reason == "good enough");
  CHECK(stopper.events == "(...|..|)");
  const auto options = quietly({.epochs = 9, .batch_size = 3, .schedule = mr::cosine_schedule(), .max_steps = 4});
  CHECK(mr::train(model, test::Counting{7}, mr::MSE{}, mr::SGD{}, options).steps == 4);
}

TEST_CASE("a second call to train does not repeat the first one's order") {
  test::Ids seen;
  const auto data = test::Numbers{20} | mr::transform([&](auto sample) {
                      seen.push_back(sample.target);
                      return sample;
                    });
  Line model;
  for (int call = 0; call < 2; ++call) mr::train(model, data, mr::MSE{}, mr::SGD{0}, quietly({.loader_threads = 0}));
  CHECK(test::Ids(seen.begin(), seen.begin() + 20) != test::Ids(seen.begin() + 20, seen.end()));
}

TEST_CASE("progress is a bar, plain lines or nothing") {
  const auto shown = [](mr::Progress style) {
    std::ostringstream out;
    auto* const usual = std::cerr.rdbuf(out.rdbuf());
    Line model = identity();
    mr::train(model, test::Numbers{8}, mr::MSE{}, mr::SGD{0}, {.epochs = 2, .batch_size = 2, .progress = style});
    std::cerr.rdbuf(usual);
    return doctest::String(out.str().c_str());
  };
  CHECK(shown(mr::Progress::bar) == doctest::Contains("epoch 1/2 [####------------]  loss 0  "));
  CHECK(shown(mr::Progress::bar) == doctest::Contains(" s left\r"));
  CHECK(shown(mr::Progress::lines) == doctest::Contains("\nepoch 2/2  loss 0  "));
  CHECK(shown(mr::Progress::lines) != doctest::Contains("\r"));
  CHECK(shown(mr::Progress::silent).size() == 0);
  CHECK(mr::detail::duration_text(3725) == "1:02:05");
}

TEST_CASE("a model file loads in another precision, but not into another network") {
  const test::ScratchFolder folder;
  const auto file = folder / "model";
  const mr::Model<mr::Input<1>, mr::Dense<1>, mr::Cpu, mr::Fp64> precise({.seed = 4});
  mr::save(precise, file);
  Line line;
  mr::load(line, file);
  CHECK(line.parameters().read("0.weight") == test::converted<float>(precise.parameters().read("0.weight")));

  SmallModel small;
  CHECK_FAILS(mr::FileError, "it does not fit this model: the model's input is 2, but it was given a sample of shape 1",
              mr::load(small, file));
  mr::Model<mr::Input<1>, mr::Sequential<mr::Dense<1>, mr::ReLU>, mr::Cpu> longer;
  CHECK_FAILS(mr::FileError, "it has no more layers where this model has layer 1 ReLU", mr::load(longer, file));
}

TEST_CASE("a NaN leaves the last good checkpoint, which loads as a model, and resumes once the sample is mended") {
  const test::ScratchFolder folder;
  auto points = test::noise({40, 2});
  const auto run = [&](const std::string& name, mr::Index steps) {
    SmallModel model;
    mr::train(model, halves(points), mr::CrossEntropy{}, mr::Adam{},
              quietly({.batch_size = 2, .max_steps = steps, .shuffle = mr::Shuffle::never}),
              mr::checkpoint_to(folder / name, {.every_steps = 1}));
    return test::state_of(model);
  };
  const float good = std::exchange(points(4, 1), std::numeric_limits<float>::quiet_NaN());
  CHECK_FAILS(mr::DivergenceError, "step 3", run("broken", 6));
  CHECK_FALSE(exists(folder / "broken/step-3.checkpoint"));
  SmallModel rescued;
  mr::load(rescued, folder / "broken/step-2.checkpoint");
  CHECK((test::state_of(rescued) == run("short", 2)));
  CHECK(rescued.class_names().at(1) == "below");

  points(4, 1) = good;
  CHECK((run("broken", 6) == run("whole", 6)));
}

TEST_CASE("an epoch's loss weighs masks by their counted pixels, and a wholly ignored one by nothing") {
  mr::Model<mr::Input<2, 2>, mr::Conv1d<2, 1>, mr::Cpu> model;
  const auto data =
      mr::arrays(test::noise({3, 2, 2}), mr::Tensor<int>({3, 2}, {mr::no_label, mr::no_label, 0, mr::no_label, 1, 0}));
  const mr::Evaluation wanted = mr::evaluate(model, data);
  CHECK(wanted.confusion.total() == 3);
  for (const int batch_size : {1, 2, 3}) {
    CHECK(mr::train(model, data, mr::CrossEntropy{}, mr::SGD{0}, quietly({.batch_size = batch_size})).epochs[0].loss ==
          doctest::Approx(wanted.loss));
  }
}

TEST_CASE("a validation's classes are matched by name to those that training gave the model") {
  const mr::Tensor<float> points({2, 2}, {1, 0, 0, 1});
  const auto validated = [&](const std::vector<std::string>& names) {
    SmallModel model;
    return mr::train(model, halves(points), mr::CrossEntropy{}, mr::Adam{},
                     mr::validate_on(mr::arrays(points, std::vector{0, 0}, names)));
  };
  CHECK(validated({"below"}).validations.back().result.confusion.count(1) == 2);
  CHECK_FAILS(mr::DataError, "has the class \"beside\"", validated({"below", "beside"}));
}

TEST_CASE("a prediction names its class, for one sample or a batch") {
  mr::Model<mr::Input<3>, mr::Sequential<>, mr::Cpu> model({.class_names = {"a", "b", "c"}});
  const mr::Tensor<float> scores({3}, {0, std::log(6.0F), std::log(3.0F)});
  const mr::ClassPrediction best = mr::predict_class(model, scores);
  CHECK((best.label == 1 && best.name == "b"));
  CHECK(best.probability == doctest::Approx(0.6));
  CHECK(best.probabilities.at(2) == doctest::Approx(0.3));
  mr::Model<mr::Input<3>, mr::Softmax, mr::Cpu> normalised;
  CHECK(mr::predict_class(normalised, scores).probability == doctest::Approx(0.6));
  CHECK(mr::class_of(mr::Tensor<float>({1}, -std::log(3.0F))).probabilities.at(0) == doctest::Approx(0.75));

  const auto batch = mr::stack(std::vector{mr::Tensor<float>({3}), scores});
  CHECK(mr::slice(mr::predict_batch(model, batch), 1) == scores);
  CHECK_FAILS(mr::ShapeError, "for a batch, use predict_batch", mr::predict(model, batch));
  CHECK_FAILS(mr::ShapeError, "slice a batch", mr::class_of(batch));
  CHECK_FAILS(mr::ShapeError, "a tensor of 2x3 has no slice 2", mr::slice(batch, 2));
  CHECK_FAILS(mr::ShapeError, "cannot stack tensor 1, which is 2x3", mr::stack(std::vector{scores, batch}));
  CHECK_FAILS(mr::DataError, "not finite", mr::class_of(mr::Tensor<float>({2}, {0, NAN})));
}

}  // namespace loop_tests
