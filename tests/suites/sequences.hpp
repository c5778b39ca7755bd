#pragma once

#include <limits>

#include "suites/gradients.hpp"
#include "suites/pytorch.hpp"
#include "support/every_layer.hpp"
#include "support/passes.hpp"
#include "support/replicated.hpp"
#include "support/sequences.hpp"

// Padded batches of sequences, and the recurrent layers.
namespace suite {

/// A padded batch that has NaN in its padding, of which there is more than it needs.
inline Tensor<double> poisoned_batch(std::vector<Tensor<double>> sequences, Index steps) {
  const Tensor<double> tight = pad_sequences(sequences);
  Tensor<double> batch({sequences.size(), steps, tight.shape()[2]}, std::numeric_limits<double>::quiet_NaN());
  for (std::size_t i = 0; i < sequences.size(); ++i)
    std::copy(sequences[i].begin(), sequences[i].end(), &batch(i, 0, 0));
  batch.set_lengths(tight.lengths());
  return batch;
}

struct PassResults {
  std::vector<Tensor<double>> outputs;
  std::vector<Tensor<double>> input_gradients;
};

/// A training pass whose first sample is number `first` of a batch. The gradient of a sample's output is seeded noise.
template <class B>
void add_pass(detail::ModelCore<double, B>& model, const Tensor<double>& batch, Index first, PassResults& results) {
  model.draw_position() = {0, first};
  const Tensor<double> output = download(model.backend(), test::forward(model, batch, Mode::training));
  std::vector<Tensor<double>> slopes;
  slopes.reserve(detail::to_size(batch.shape()[0]));
  for (Index i = 0; i < batch.shape()[0]; ++i)
    slopes.push_back(test::noise<double>(results.outputs.emplace_back(slice(output, i)).shape(), first + i));
  const test::OnDevice gradient(model.backend(),
                                output.lengths().empty() ? stack(slopes) : poisoned_batch(slopes, output.shape()[1]));
  const Tensor<double> of_input = download(
      model.backend(), model.run_backward(gradient.view(), {.accumulate = first > 0, .input_gradient = true})[0]);
  for (Index i = 0; i < batch.shape()[0]; ++i) results.input_gradients.push_back(slice(of_input, i));
}

template <class B>
Tensor<double> all_gradients(const detail::ModelCore<double, B>& model) {
  return download<double>(model.backend(),
                          {model.parameters().gradients(), {model.parameters().table().values_size()}});
}

template <class B>
void check_padded_against_alone(detail::ModelCore<double, B>& model, Seed seed) {
  const std::vector<Tensor<double>> sequences = test::noisy_sequences<double>(5, 6, 19, 4, seed);
  model.build(sequences[0].shape());
  INFO(model.summary());
  for (const ParameterInfo& info : model.parameters().table()) {
    Tensor<double> values = test::noise<double>(info.shape, seed);
    for (double& value : values) value = info.name.ends_with("running_var") ? 1 + value / 2 : value;
    model.parameters().write(info.name, values);
  }
  PassResults together;
  add_pass(model, poisoned_batch(sequences, 20), 0, together);
  const Tensor<double> gradients = all_gradients(model);
  PassResults alone;
  for (std::size_t i = 0; i < sequences.size(); ++i)
    add_pass(model, stack(std::vector{sequences[i]}), detail::to_index(i), alone);
  CHECK(test::error_of(gradients, all_gradients(model)) < 1e-10);
  const Tensor<double> inferred =
      download(model.backend(), test::forward(model, poisoned_batch(sequences, 20), Mode::inference));
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    CHECK(test::error_of(together.outputs[i], alone.outputs[i]) < 1e-10);
    CHECK(test::error_of(together.input_gradients[i], alone.input_gradients[i]) < 1e-10);
    const DeviceView<double> single = test::forward(model, stack(std::vector{sequences[i]}), Mode::inference);
    CHECK(test::error_of(slice(inferred, i), download(model.backend(), single)) < 1e-10);
  }
}

/// Each layer follows a convolution, whose bias would fill the padding. A batch norm is frozen, as it is tested apart.
template <class B, class... Layers>
void check_each_padded() {
  const auto check = []<class Layer>(detail::TypeList<Layer> /*layer*/) {
    Model<Input<dynamic, 4>, Sequential<Conv1d<4, 3>, Layer>, B, Fp64> model(
        {.input = {8, 4}, .scaling = {.mean = {0.3}}});
    if (model.layers()[1].name == "BatchNorm") model.set_layer_rates({{"1", 0}});
    for (const int seed : {1, 2}) check_padded_against_alone<B>(model, seed);
  };
  (check(detail::TypeList<Layers>{}), ...);
}

TEST_CASE_TEMPLATE_DEFINE("each layer gives a padded batch the outputs and gradients of each sequence alone", B,
                          padded_layers) {
  check_each_padded<B, Conv1d<3, 5>, Conv1d<6, 4, Stride<2>, Groups<2>>, Conv1d<3, 3, Dilation<2>, Padding<0>>,
                    Conv1d<4, 2, Padding<3>>, MaxPool<2>, MaxPool<3, Stride<2>, Padding<1>>,
                    AveragePool<4, Stride<1>, Padding<2>>, GlobalMaxPool, GlobalAveragePool,
                    Sequential<BatchNorm, ReLU, MaxPool<2>>, GroupNorm<2>, InstanceNorm, Upsample<2>,
                    Upsample<2, Bilinear>, Dense<3, PerStep>, Dense<5, PerStep, Transposed>, LSTM<5>,
                    LSTM<3, Bidirectional, Stacked<2>, LastStep>, GRU<5, LastStep>, GRU<3, Bidirectional, Stacked<2>>,
                    Dropout<0.3>, StochasticDepth<0.3>, Softmax, PReLU, Rescale,
                    Sequential<Sigmoid, Tanh, GELU, SiLU, ELU, Softplus, LeakyReLU, HardSwish, HardSigmoid, ReLU6>,
                    Sequential<Residual<Conv1d<4, 3>>, ReLU>, Concat<Identity, GRU<2>, Conv1d<1, 5>>,
                    Multiply<Identity, Sequential<GlobalAveragePool, Dense<4>>, Conv1d<1, 1>>,
                    Sequential<ConcatSkip<MaxPool<2>, Conv1d<2, 3>, Upsample<2>>,
                               ConcatSkip<Conv1d<2, 3, Stride<2>>, Upsample<2>>, Conv1d<2, 3>>,
                    Repeat<2, Shared<0, LSTM<4>>>>();
}

TEST_CASE_TEMPLATE_DEFINE("a batch norm in training measures only the real steps", B, padded_batch_norm) {
  using Net = Model<Input<dynamic, 4>, Sequential<Dense<4, PerStep>, BatchNorm, ReLU>, B, Fp64>;
  const std::vector<Tensor<double>> sequences = test::noisy_sequences<double>(4, 1, 12, 4);
  std::vector<double> steps;
  for (const Tensor<double>& sequence : sequences) steps.insert(steps.end(), sequence.begin(), sequence.end());
  const auto joined = [](const Tensor<double>& batch) {
    std::vector<double> all;
    for (Index i = 0; i < batch.shape()[0]; ++i) std::ranges::copy(slice(batch, i), std::back_inserter(all));
    return Tensor<double>({all.size()}, all);
  };
  const auto results_for = [&](const Tensor<double>& batch) {
    Net model({.scaling = {.mean = {-1000}}});
    const DeviceView<double> output = model.forward(batch, Mode::training);
    std::vector results{joined(download(model.backend(), output))};
    const test::OnDevice gradient(model.backend(), download(model.backend(), output));
    results.push_back(joined(download(model.backend(), model.backward(gradient.view(), {.input_gradient = true}))));
    results.push_back(model.parameters().read_gradient("1.weight"));
    results.push_back(download<double>(
        model.backend(), {model.parameters().pending_statistics(), {model.parameters().table().statistics_size()}}));
    return results;
  };
  const auto padded = results_for(poisoned_batch(sequences, 15));
  const auto wanted = results_for(Tensor<double>({1, steps.size() / 4, 4}, steps));
  for (std::size_t i = 0; i < wanted.size(); ++i) CHECK(test::error_of(padded[i], wanted[i]) < 1e-9);
}

TEST_CASE_TEMPLATE_DEFINE("the gradients of the recurrent layers match finite differences", B, recurrent_gradients) {
  using Net = Sequential<LSTM<3, Bidirectional, Stacked<2>>, Dense<4, PerStep>, GRU<9, Stacked<2>>,
                         GRU<2, Bidirectional, LastStep>>;
  Model<Input<dynamic, 2>, Net, B, Fp64> model;
  const GradientReport report =
      check_gradients(model, CrossEntropy{}, pad_sequences(test::noisy_sequences<double>(3, 1, 5, 2)),
                      test::labels({3}, 4), {.step = 1e-4, .tolerance = 1e-5, .probes = 4});
  CHECK_MESSAGE(report, report);
}

TEST_CASE_TEMPLATE_DEFINE("ten steps on padded batches give the losses and weights of PyTorch's packed sequences", B,
                          recurrent_pytorch) {
  using Net = Sequential<
      LSTM<5, Stacked<2>, Bidirectional>,
      Heads<Sequential<GRU<4, Stacked<2>, Bidirectional, LastStep>, Dense<3>>, Sequential<GRU<9>, Dense<2, PerStep>>>>;
  const TensorFile fixture(fixture_path("recurrent"));
  for (const B& backend : test::variants_of<B>()) {
    Model<Input<dynamic, 3>, Net, B> model({.input = {1, 3}}, backend);
    Model<Input<dynamic, 3>, Net, B> wanted({.input = {1, 3}}, backend);
    load_pytorch(model, fixture_path("recurrent_before"));
    load_pytorch(wanted, fixture_path("recurrent_after"));
    Trainer trainer(model, losses(CrossEntropy{}, MSE{}), SGD{0.2, 0.9});
    Tensor<double> history({10});
    for (Index step = 0; step < 10; ++step) {
      const auto padded = [&](const char* name) {
        Tensor<float> batch = slice(fixture.read(name), step);
        batch.set_lengths(slice(fixture.read<Length>("lengths"), step));
        return batch;
      };
      history[step] =
          trainer.step(padded("inputs"), std::tuple(slice(fixture.read<int>("labels"), step), padded("reals"))).mean();
    }
    CHECK(test::error_of(history, fixture.read<double>("losses")) < 1e-5);
    for (const ParameterInfo& info : model.parameters().table())
      CHECK_MESSAGE(test::error_of(model.parameters().read(info.name), wanted.parameters().read(info.name)) < 1e-4,
                    info.name);
  }
}

TEST_CASE_TEMPLATE_DEFINE("a run on sequences follows the CPU's, whole or in windows, and streams", B,
                          sequence_training) {
  const auto data = test::running_sums(21);
  for (const std::optional<Index> window : {std::optional<Index>(), {8}}) {
    const TrainOptions options{.epochs = 3, .batch_size = 4, .progress = Progress::silent, .window = window};
    const auto trained = [&]<class M>(M model) {
      const double loss =
          train(model, data, MSE{}, SGD{0.05}, options, validate_on(data)).validations.back().result.loss;
      return std::pair(std::move(model), loss);
    };
    const auto [wanted, wanted_loss] = trained(test::TrackerModel<>({}, Cpu({.threads = 1})));
    auto [model, loss] = trained(test::TrackerModel<B>());
    CHECK(test::distance(model, wanted) < 1e-3);
    CHECK(loss == doctest::Approx(wanted_loss).epsilon(1e-3));
    CHECK(trained(test::TrackerModel<B, Bf16Storage>()).second == doctest::Approx(wanted_loss).epsilon(0.05));

    StreamingPredictor predictor(model);
    for (const std::size_t index : {0U, 1U}) {
      const Tensor<float> sequence = data.read(index).input;
      Tensor<float> streamed({sequence.shape()[0]});
      for (Index step = 0; step < sequence.shape()[0]; ++step)
        streamed[step] = predictor.step(slice(sequence, step))[0];
      CHECK(test::error_of(streamed, predict(model, sequence)) < 1e-5);
      predictor.reset();
    }
  }
}

}  // namespace suite
