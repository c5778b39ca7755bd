#pragma once

#include <memory>
#include <millrace/model/model.hpp>
#include <span>
#include <vector>

namespace millrace {

/// Runs a model over a sequence one step at a time, and keeps the state of its recurrent layers in between. Each result
/// is what `predict` gives for the last of the steps so far. A step allocates nothing.
///
/// The model must be built, and must outlive the predictor. It may have forward `LSTM` and `GRU` layers, and layers
/// that work on each step alone. Several predictors can share a model, each with a sequence of its own, if they take
/// turns.
template <class Model>
class StreamingPredictor {
  static_assert(Model::input_count == 1 && Model::output_count == 1,
                "millrace: a StreamingPredictor needs a model with one input and one output");
  using T = typename Model::Scalar;
  using B = typename Model::BackendType;

 public:
  explicit StreamingPredictor(Model& model)
      : model_(&model),
        network_(network_for_steps(model)),
        table_(model.parameter_table()),
        memory_(model.backend()),
        state_(model.backend()),
        output_(detail::to_size(network_->blueprint().outputs[0].elements())) {
    memory_.reserve(detail::to_index(network_->plan(1, false).bytes));
    reset();
    // A trial step makes the backend allocate all the memory that later steps need.
    run(Model::batch_of_one(Tensor<T>({1, model.input_shape().back()})));
    reset();
  }

  /// Starts another sequence.
  void reset() {
    const Index size = network_->lowered().state_size;
    detail::fill(model_->backend(), state_.reserve(size), size, T{});
  }

  /// Takes the channels of the next step as they are stored, from a `Tensor`, a `std::array`, a `std::span` or the
  /// like. The result lasts until the next call.
  template <class Values>
  std::span<const T> step(const Values& values) {
    using Stored = std::remove_cvref_t<decltype(*std::data(values))>;
    const Index channels = network_->blueprint().inputs[0].back();
    if (std::cmp_not_equal(std::size(values), channels))
      detail::fail<ShapeError>("a step of this model has ", channels, " value(s), but it was given ",
                               std::size(values));
    const detail::AnyView view{std::data(values), {1, 1, channels}, &detail::element_info<Stored>};
    model_->input_type().check(view, model_->options().scaling, false);
    run({view, Model::template scalers_for<Stored>()});
    return output_;
  }

 private:
  static std::unique_ptr<detail::Network> network_for_steps(const Model& model) {
    if (!model.takes_sequences())
      detail::fail<ShapeError>("a StreamingPredictor needs a model whose input is Input<dynamic, channels>");
    detail::require_causal_state(model.lowered(), model.layers(), "a StreamingPredictor");
    return model.network_for(Shape{1, model.input_shape().back()});
  }

  void run(const detail::InputBatch<T, B>& batch) {
    if (const std::uint64_t now = model_->parameters().version(); now != version_) {
      if (!table_.has_layout_of(model_->parameter_table()))
        detail::fail("the model has loaded weights of other shapes; make a new StreamingPredictor");
      version_ = now;
    }
    detail::Runner<T, B> runner(*network_, model_->start_pass(1, false), memory_.data());
    runner.carry(state_.data());
    model_->write_inputs(batch, runner);
    runner.forward();
    model_->backend().download(output_.data(), runner.view(runner.graph().outputs[0]).data, output_.size() * sizeof(T));
  }

  Model* model_;
  std::unique_ptr<detail::Network> network_;
  ParameterTable table_;
  std::uint64_t version_ = 0;  // of the parameters that were last checked against the table
  Buffer<std::byte, B> memory_;
  Buffer<T, B> state_;
  std::vector<T> output_;
};

}  // namespace millrace
