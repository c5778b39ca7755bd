#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <millrace/model/model_core.hpp>
#include <optional>
#include <string>
#include <vector>

// One pass of a sample through a plain copy of a model's network, which leaves the model as it was.
namespace millrace {

/// Chooses the score that a gradient or a map explains, and the input that it is for.
struct ScoreOptions {
  /// The class, or the place on the output's last axis. By default it is the one with the highest score. The scores of
  /// an output with pixels are summed over the pixels.
  std::optional<Index> label{};
  std::size_t output = 0;  ///< which of several outputs has the score, counted from 0
  std::size_t input = 0;   ///< which of several inputs the result is for, counted from 0
};

namespace detail {

struct Inspection {
  Tensor<double> activations{};          // of the watched layer
  Tensor<double> activation_gradient{};  // These two are of the score.
  Tensor<double> scaled_input_gradient{};
};

/// The value that the layer at a position gives.
ValueId value_at(const AnyModel& model, const std::string& position);

/// The gradient of the chosen score with respect to `output`, which is one sample's.
Tensor<double> score_weights(const AnyModel& model, const Tensor<double>& output, const ScoreOptions& options);

/// Whether an inspection has to tell a user's layer that it is training, so that it fills in what it keeps.
bool trains_a_users_layer(const Graph& graph);
bool has_users_parameters(const Graph& graph);

/// An inspection's memory starts as NaN. This refuses gradients that got one from a user's layer, which may have left
/// its kept values unwritten because it was not training.
void check_kept_values(const AnyModel& model, const Graph& graph, const Inspection& inspection);

/// Refuses an inspection whose output is not the one that inference gives.
void check_like_inference(const Tensor<double>& inspected, const Tensor<double>& predicted);

/// One sample of a batch of one, in host memory.
template <class T, Backend B>
Tensor<double> only_sample(const B& backend, const DeviceView<T>& batch) {
  return converted<double>(download<T>(backend, {batch.data, batch.shape.unstacked()}));
}

/// A frozen layer of a user's may still add to its gradients. This gives it room for them, and undoes its additions.
template <class T, Backend B>
void with_spare_gradients(Parameters<T, B>& parameters, FunctionRef<void()> work) {
  const bool had_gradients = parameters.gradients() != nullptr;
  const Tensor<T> before = download<T>(
      parameters.backend(), {parameters.gradients(), {had_gradients ? parameters.table().values_size() : 0}});
  parameters.clear_gradients();
  work();
  if (!had_gradients) return parameters.release_gradients();
  parameters.backend().upload(parameters.gradients(), before.data(), before.size() * sizeof(T));
}

/// The model must be built for `sample`, a batch of one. `watched` may be `none`. With a `score`, a backward pass
/// follows.
template <class T, Backend B>
Inspection inspect(ModelCore<T, B>& model, const InputBatch<T, B>& sample, ValueId watched, const ScoreOptions* score) {
  const B& backend = model.backend();
  const std::unique_ptr<Network> network = model.plain_network();
  if (watched != none) network->watch(watched);
  Buffer<Draw, B> draw(backend);
  LayerPass<T, B> pass = model.start_pass(1, false);
  pass.training = score != nullptr;
  pass.draw = draw.assign(Draw{});
  Buffer<T, B> memory(backend);
  const Index scalars = divide_up(to_index(network->plan(1, pass.training).bytes), Index{sizeof(T)});
  fill(backend, memory.reserve(scalars), scalars, std::numeric_limits<T>::quiet_NaN());
  Runner<T, B> runner(*network, pass, reinterpret_cast<std::byte*>(memory.data()));
  runner.inspect();
  model.write_inputs(sample, runner);
  runner.forward();

  const Graph& graph = runner.graph();
  const auto read = [&](ValueId value, const Shape& shape) {
    return value != none ? only_sample(backend, runner.view(value)) : Tensor<double>(shape);
  };
  Inspection result{read(watched, {0})};
  if (score == nullptr) return result;
  const Shape& input = model.input_shape(score->input);
  const Shape& scores = model.output_shape(score->output);
  const Tensor<double> output = read(graph.outputs[score->output], scores);
  if (trains_a_users_layer(graph))
    check_like_inference(output, only_sample(backend, model.run_forward(sample, Mode::inference)[score->output]));
  for (std::size_t k = 0; k < graph.outputs.size(); ++k) {
    const Tensor<T> weights =
        converted<T>(k == score->output ? score_weights(model, output, *score) : Tensor<double>(model.output_shape(k)));
    backend.upload(runner.output_gradient(k).data, weights.data(), weights.size() * sizeof(T));
  }
  const auto backward = [&] { runner.backward(true, [](Interval /*range*/) {}); };
  has_users_parameters(graph) ? with_spare_gradients(model.parameters(), backward) : backward();
  result.activation_gradient = read(graph.watched_gradient, result.activations.shape());
  result.scaled_input_gradient = read(graph.input_gradients[score->input], input);
  check_kept_values(model, graph, result);
  return result;
}

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/inspect/inspection.ipp>
#endif
