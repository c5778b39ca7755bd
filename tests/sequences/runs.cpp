// Runs on sequences: measures, threads, checkpoints, replicas, windows, streams and files.
#include <millrace/interop.hpp>

#include "support/allocations.hpp"
#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/sequences.hpp"
#include "support/warnings.hpp"

namespace sequence_run_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)
using test::running_sums, test::TrackerModel;

TrainOptions steps(Index count, std::optional<Index> window = {}) {
  return {.epochs = 9, .batch_size = 5, .max_steps = count, .progress = Progress::silent, .window = window};
}

template <class Stored>
auto with_step_targets(const auto& make) {
  return running_sums(9) | transform([make](auto sample) {
           Tensor<Stored> targets({sample.target.size(), make(0.0F).size()});
           for (std::size_t i = 0; i < sample.target.size(); ++i)
             std::ranges::copy(make(sample.target[i]), &targets(i, 0));
           return Sample{std::move(sample.input), std::move(targets)};
         });
}

TEST_CASE("losses and measures of each step do not depend on the batches") {
  Model<Input<dynamic, 2>, Sequential<GRU<4, Bidirectional>, Dense<2, PerStep>>, Cpu, Fp64> model;
  const auto check = [&](const auto& data, const auto& loss, const std::vector<Metric>& metrics) {
    const Evaluation alone = evaluate(model, data, loss, {.batch_size = 1, .metrics = metrics});
    const Evaluation together = evaluate(model, data, loss, {.batch_size = 4, .metrics = metrics});
    for (const auto& [name, value] : alone.measures())
      CHECK_MESSAGE(together.measure(name) == doctest::Approx(value).epsilon(1e-12), name);
    CHECK(together.confusion.total() == alone.confusion.total());
  };
  const auto reals = with_step_targets<float>([](float sum) { return std::array{sum, sum > 0 ? 1.0F : 0.0F}; });
  const auto decisions =
      with_step_targets<float>([](float sum) { return std::array{sum > 0 ? 1.0F : 0.0F, sum > 0.2 ? 1.0F : 0.0F}; });
  const auto classes =
      with_step_targets<std::uint8_t>([](float sum) { return std::array{static_cast<std::uint8_t>(sum > 0)}; });
  check(reals, MSE{} + 2 * WeightedMSE{{1, 3}}, {rmse(), mae(), r_squared()});
  check(decisions, BinaryCrossEntropy{}, {roc_auc()});
  check(classes, CrossEntropy{{1, 2}, 0.1}, {top_k(1), average_precision()});

  const std::vector<Tensor<float>> sequences = test::noisy_sequences(3, 1, 9, 2);
  const std::vector<Tensor<double>> outputs = predict_batch<double>(model, sequences);
  for (std::size_t i = 0; i < sequences.size(); ++i) CHECK((outputs.at(i) == predict<double>(model, sequences[i])));
  CHECK_FAILS(ShapeError, "was given a padded batch", predict(model, pad_sequences(sequences)));
}

struct UnawareLoss {
  template <class T, Backend B>
  struct Bound {
    using Target = T;
    Bound(const UnawareLoss& /*loss*/, const B& /*backend*/) {}
    static void evaluate(const LossPass<T, B, T>& /*pass*/) {}
  };
};

TEST_CASE("a loss of real targets with a Bound of its own is refused unless it takes lengths") {
  TrackerModel<> model;
  CHECK_FAILS(Error, "this loss cannot leave out the padding", evaluate(model, running_sums(4), UnawareLoss{}));
}

TEST_CASE("the bytes of a run on sequences depend neither on the threads nor on a resume") {
  const auto data = running_sums(33) | augment({.time_mask = 0.2});
  for (const std::optional<Index> window : {std::optional<Index>(), {7}}) {
    const test::ScratchFolder folder;
    TrackerModel<> straight({}, Cpu({.threads = 1}));
    train(straight, data, MSE{}, Adam{}, steps(17, window));
    save(straight, folder / "straight");
    for (const Index stop : {4, 7, 17}) {
      TrackerModel<> resumed({}, Cpu({.threads = static_cast<int>(stop % 4 + 2)}));
      train(resumed, data, MSE{}, Adam{}, steps(stop, window), checkpoint_to(folder / "run"),
            report_to(folder / "page.html", running_sums(3)));
      save(resumed, folder / "resumed");
    }
    CHECK((folder.read("resumed") == folder.read("straight")));
    TrackerModel<> other;
    CHECK_FAILS(Error, "in windows of 3",
                train(other, data, MSE{}, Adam{}, steps(20, 3), checkpoint_to(folder / "run")));
  }
}

TEST_CASE("replicas and accumulation match one model on sequences, whole or in windows") {
  const auto trained = [](const TrainOptions& options, const auto& plan, const std::vector<LayerRate>& rates = {}) {
    TrackerModel<Cpu, Fp64> model({.layer_rates = rates});
    const History history =
        train(model, running_sums(16), MSE{}, SGD{0.05}, options, plan, validate_on(running_sums(7)));
    return std::tuple(std::move(model), history.epochs[1].loss, history.validations.back().result.loss);
  };
  for (const std::optional<Index> window : {std::optional<Index>(), {7}}) {
    const auto [alone, loss, validated] = trained(steps(9, window), replicas(1));
    const auto [spread, spread_loss, spread_validated] = trained(steps(9, window), replicas(3, {{}, true}));
    CHECK(test::distance(spread, alone) < 1e-10);
    CHECK(spread_loss == doctest::Approx(loss).epsilon(1e-10));
    CHECK(spread_validated == doctest::Approx(validated).epsilon(1e-10));
  }
  TrainOptions in_parts = steps(9);
  in_parts.accumulation = 3;
  CHECK(test::distance(std::get<0>(trained(in_parts, replicas(1), {{"3", 0}})),
                       std::get<0>(trained(steps(9), replicas(1), {{"3", 0}}))) < 1e-10);
}

TEST_CASE("windows carry the state, and each is an update") {
  using Net = Sequential<LSTM<6, Stacked<2>>, GRU<4>, Dense<1, PerStep>>;
  const auto data = running_sums(11);
  Model<Input<dynamic, 2>, Net, Cpu, Fp64> model;
  const double whole = evaluate(model, data, MSE{}).loss;
  CHECK(train(model, data, MSE{}, SGD{1e-30}, steps(3, 4)).epochs[0].loss == doctest::Approx(whole).epsilon(1e-12));

  const std::uint64_t passes = model.draw_position().step;
  train(model, running_sums(2, 25, 25), MSE{}, SGD{}, steps(1, 10));
  CHECK(model.draw_position().step - passes == 3);

  const auto spoiled = data | transform([](auto sample) { return sample.target[2] = NAN, sample; });
  CHECK_FAILS(DivergenceError, "step 1, in epoch 1", train(model, spoiled, MSE{}, SGD{}, steps(3, 2)));
  Model<Input<dynamic, 2>, Sequential<GRU<4, Bidirectional>, Dense<1, PerStep>>, Cpu> looks_ahead;
  CHECK_FAILS(Error, "layer 0, GRU(4, bidirectional), reads steps of other pieces",
              train(looks_ahead, data, MSE{}, SGD{}, steps(1, 4)));
  Model<Input<dynamic, 2>, GRU<1, LastStep>, Cpu> summarises;
  CHECK_FAILS(Error, "needs an output for each step", train(summarises, data, MSE{}, SGD{}, steps(1, 4)));
  CHECK_FAILS(
      DataError, "cannot be cut into windows",
      train(model, arrays(test::noisy_sequences(2, 5, 9, 2), std::vector{1.0, 2.0}), MSE{}, SGD{}, steps(1, 4)));
}

TEST_CASE("a streaming predictor allocates nothing, follows the model's weights, and refuses what it cannot stream") {
  Model<Input<dynamic, 2>, Sequential<Residual<GRU<2>>, LSTM<70, LastStep>, Dense<3>>, Cpu> model(
      {.input = {1, 2}, .scaling = {.mean = {0.5}}});
  StreamingPredictor predictor(model);
  model.parameters().write("2.bias", Tensor<float>({3}, {1, 2, 3}));
  const Tensor<std::uint8_t> sequence({3, 2}, {0, 255, 17, 90, 200, 31});
  predictor.step(std::span(sequence.data(), 2));
  const long before = test::allocations();
  predictor.step(std::span(sequence.data() + 2, 2));
  const std::span<const float> last = predictor.step(std::array<std::uint8_t, 2>{200, 31});
  CHECK(test::allocations() == before);
  CHECK(test::error_of(Tensor<float>({3}, last), predict(model, sequence)) < 1e-6);
  CHECK_FAILS(ShapeError, "a step of this model has 2 value(s), but it was given 3",
              predictor.step(std::array<float, 3>{}));

  Model<Input<dynamic, 2>, Sequential<Conv1d<2, 3>, GRU<2>>, Cpu> convolves({.input = {5, 2}});
  CHECK_FAILS(Error, "layer 0, Conv1d(2, 3), reads steps of other pieces", StreamingPredictor(convolves));
  Model<Input<dynamic, 2>, Sequential<GRU<2>, GlobalAveragePool>, Cpu> averages({.input = {1, 2}});
  CHECK_FAILS(Error, "GlobalAveragePool, reads steps", StreamingPredictor(averages));
}

TEST_CASE("a recurrent classifier is reported, saved, and exchanged with PyTorch's layout") {
  const test::ScratchFolder folder;
  const auto data = running_sums(40, 2, 8) | transform([](auto sample) {
                      return Sample{sample.input, sample.target[sample.target.size() - 1] > 0 ? 1 : 0};
                    });
  using Classifier = Model<Input<dynamic, 2>, Sequential<LSTM<dynamic, Bidirectional, LastStep>, Dense<2>>, Cpu>;
  Classifier model({.widths = {8}});
  CHECK_SILENT(train(model, data, CrossEntropy{}, Adam{0.03},
                     {.epochs = 20, .batch_size = 8, .progress = Progress::silent},
                     report_to(folder / "page.html", data)));
  CHECK(evaluate(model, data).accuracy > 0.9);
  CHECK(doctest::String(folder.read("page.html").c_str()) == doctest::Contains("LSTM(?, bidirectional, last step)"));
  CHECK(predict_all(model, data).outputs[0].values(7, 1) ==
        doctest::Approx(predict_class(model, data.read(7).input).probabilities[1]));
  CHECK(input_gradient(model, data.read(0).input).shape() == data.read(0).input.shape());

  model.build({8, 2});  // The LSTM then gives as many values as it takes, as a Flatten would.
  save(model, folder / "model");
  save_pytorch(model, folder / "state");
  CHECK(TensorFile(folder / "state").read("0.weight_ih_l0_reverse").shape() == Shape{32, 2});
  Classifier loaded;
  load(loaded, folder / "model");
  Classifier imported({.seed = 1, .input = {1, 2}, .widths = {8}});
  load_pytorch(imported, folder / "state");
  CHECK((test::state_of(loaded) == test::state_of(model) && test::state_of(imported) == test::state_of(model)));
}

}  // namespace
}  // namespace sequence_run_tests
