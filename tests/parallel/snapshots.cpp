#include <future>
#include <millrace/millrace.hpp>
#include <optional>

#include "support/checks.hpp"

namespace snapshot_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

// It has each kind of array that a model keeps for its predictions.
using Net = Sequential<Conv2d<16, 1>, Conv2d<16, 3, NoBias>, BatchNorm, ReLU, Conv2d<16, 3, Groups<16>>,
                       ConvTranspose2d<3, 4, Stride<2>>, GlobalAveragePool, Dense<2>>;
using Classifier = Model<Input<dynamic, dynamic, 3>, Net, Cpu>;

Classifier new_model() { return Classifier({.input = {12, 12, 3}, .class_names = {"ant", "bee"}}); }

void train_a_step(Classifier& model) {
  Trainer(model, CrossEntropy{}, Adam{.learning_rate = 0.1}).step(test::noise({4, 12, 12, 3}), test::labels({4, 1}, 2));
}

/// The result of a model that has the same weights, and has never predicted.
Tensor<float> fresh_prediction(const Classifier& model, const Tensor<float>& sample) {
  Classifier fresh = new_model();
  for (const ParameterInfo& info : model.parameters().table())
    fresh.parameters().write(info.name, model.parameters().read(info.name));
  return predict(fresh, sample);
}

}  // namespace

TEST_CASE("a prediction follows every kind of change to the weights") {
  Classifier model = new_model();
  const Tensor<float> sample = test::noise({12, 12, 3});
  const auto check_after = [&](const auto& change) {
    const Tensor<float> before = predict(model, sample);
    change();
    CHECK(predict(model, sample) != before);
    CHECK(predict(model, sample) == fresh_prediction(model, sample));
  };
  check_after([&] { train_a_step(model); });
  for (const ParameterInfo& info : model.parameters().table())
    check_after([&] { model.parameters().write(info.name, Tensor<float>(info.shape, 0.25F)); });

  float* const values = model.parameters().values();
  check_after([&] { values[model.parameters().table().at("7.weight").offset] += 1; });
  model = new_model();
  float* const statistics = model.parameters().statistics();
  check_after([&] { statistics[0] -= 1; });
}

TEST_CASE("threads that share one model get the predictions, maps and losses of a single thread") {
  Classifier model = new_model();
  const std::array samples{test::noise({40, 40, 3}, 1), test::noise({40, 40, 3}, 2)};
  const std::array wanted{predict(model, samples[0]), predict(model, samples[1])};
  const std::array maps{grad_cam(model, samples[0]), grad_cam(model, samples[1])};
  const auto loss_on = [&](std::size_t k) {
    return evaluate(model, arrays(std::vector{samples[k]}, std::vector{1}), {.loader_threads = 0}).loss;
  };
  const std::array losses{loss_on(0), loss_on(1)};
  const auto mistakes = [&](std::size_t k) {
    int count = 0;
    for (int repeat = 0; repeat < 30; ++repeat) {
      count += predict(model, samples[k]) != wanted[k];
      count += predict_batch(model, std::vector{samples[k]})[0] != wanted[k];
      count += predict_class(model, samples[k]).probabilities != class_of(wanted[k]).probabilities;
      count += grad_cam(model, samples[k]) != maps[k];
      count += loss_on(k) != losses[k];
    }
    return count;
  };
  std::future<int> other = std::async(std::launch::async, mistakes, 1);
  CHECK(mistakes(0) == 0);
  CHECK(other.get() == 0);
}

TEST_CASE("copies of a snapshot share their weights, and predict on several threads while the model trains") {
  Classifier model = new_model();
  train_a_step(model);
  const std::array samples{test::noise({12, 12, 3}, 1), test::noise({9, 17, 3}, 2)};
  const std::array wanted{predict(model, samples[0]), predict(model, samples[1])};
  const ModelSnapshot snapshot(model);
  const auto predicts_rightly = [&] {
    auto own = snapshot;
    bool right = own.parameters().master_values() == snapshot.parameters().master_values();
    for (std::size_t i = 0; i < 10; ++i) right = predict(own, samples[i % 2]) == wanted[i % 2] && right;
    return right;
  };
  std::array results{std::async(std::launch::async, predicts_rightly),
                     std::async(std::launch::async, predicts_rightly)};
  train_a_step(model);
  CHECK(predicts_rightly());
  for (std::future<bool>& result : results) CHECK(result.get());
}

TEST_CASE("a snapshot outlives its model, keeps its options, and refuses changes") {
  std::optional<Classifier> model = new_model();
  const Tensor<float> sample = test::noise({12, 12, 3});
  const ClassPrediction wanted = predict_class(*model, sample);
  ModelSnapshot snapshot(*model, 2);
  model.reset();
  CHECK(snapshot.backend().threads() == 2);
  CHECK_FAILS(Error, "weights of a ModelSnapshot cannot change", train_a_step(snapshot));
  CHECK_FAILS(Error, "cannot change", snapshot.parameters().write("7.bias", Tensor<float>({2}, 1.0F)));
  CHECK(predict_class(snapshot, sample).name == wanted.name);
  CHECK(predict_class(snapshot, sample).probabilities == wanted.probabilities);
  CHECK_FAILS(Error, "not built yet", ModelSnapshot(Classifier()));
}

}  // namespace snapshot_tests
