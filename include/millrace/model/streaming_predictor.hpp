#pragma once

#include <memory>
#include <millrace/engine/table_limits.hpp>
#include <millrace/model/model.hpp>
#include <span>
#include <vector>

namespace millrace {

/// Runs a model over a sequence one step at a time. In between, it keeps the state of the recurrent layers, and the
/// keys and values of the attention layers. Each result is what `predict` gives for the last of the steps so far. A
/// step allocates nothing, unless the keys and values outgrow their room, which then doubles.
///
/// The model must be built, and must outlive the predictor. It may have forward `LSTM` and `GRU` layers, causal
/// attention, positions, and layers that work on each step alone. Several predictors can share a model, each with a
/// sequence of its own, if they take turns.
template <class Model>
class StreamingPredictor {
  static_assert(Model::input_count == 1 && Model::output_count == 1,
                "millrace: a StreamingPredictor needs a model with one input and one output");
  using T = typename Model::Scalar;
  using B = typename Model::BackendType;

 public:
  /// Starts an empty sequence. It throws if the model has a layer that cannot run one step at a time.
  explicit StreamingPredictor(Model& model)
      : model_(&model),
        network_(network_for_steps(model)),
        table_(model.parameter_table()),
        memory_(model.backend()),
        state_(model.backend()),
        cache_(model.backend()),
        output_(detail::to_size(network_->blueprint().outputs[0].elements())) {
    memory_.reserve(detail::to_index(network_->plan(1, false).bytes));
    make_room(positions_ != nullptr ? positions_->table_rows : 256);
    reset();
    // A trial step makes the backend allocate all the memory that later steps need.
    run(Model::batch_of_one(Tensor<T>({1, model.input_shape().back()})));
    reset();
  }

  /// Starts another sequence.
  void reset() {
    const Index size = network_->lowered().state_size;
    detail::fill(model_->backend(), state_.reserve(size), size, T{});
    steps_ = 0;
  }

  /// The number of steps since the last `reset`.
  Index steps() const { return steps_; }

  /// `step`, for a model whose steps have one channel, such as an id.
  template <Element Stored>
  std::span<const T> step(Stored value) {
    return step(std::span<const Stored>(&value, 1));
  }

  /// Takes the channels of the next step as they are stored, from a `Tensor`, a `std::array`, a `std::span` or the
  /// like. The result lasts until the next call.
  template <class Values>
    requires(!Element<Values>)
  std::span<const T> step(const Values& values) {
    using Stored = std::remove_cvref_t<decltype(*std::data(values))>;
    const Index channels = network_->blueprint().inputs[0].back();
    if (std::cmp_not_equal(std::size(values), channels))
      detail::fail<ShapeError>("a step of this model has ", channels, " value(s), but it was given ",
                               std::size(values));
    const detail::AnyView view{std::data(values), {1, 1, channels}, &detail::element_info<Stored>};
    if (positions_ != nullptr && steps_ == positions_->table_rows) {
      detail::fail<DataError>("the sequence already has ", steps_, " steps, which are all that layer ",
                              positions_->path, ", ", positions_->name,
                              ", has positions for; call reset, and give its latest steps again");
    }
    detail::check_ids(network_->lowered(), network_->layers(), view);
    if (!model_->takes_ids(0)) model_->input_type().check(view, model_->options().scaling, false);
    if (steps_ == room_) make_room(2 * room_);
    run({view, Model::template scalers_for<Stored>()});
    return output_;
  }

 private:
  static std::unique_ptr<detail::Network> network_for_steps(const Model& model) {
    if (!model.takes_sequences())
      detail::fail<ShapeError>("a StreamingPredictor needs a model whose input is Input<dynamic, channels>");
    detail::require_causal_state(model.lowered(), model.layers(), detail::Pieces::steps);
    return model.network_for(Shape{1, model.input_shape().back()});
  }

  void make_room(Index steps) {
    const Index size = network_->lowered().cache_size;
    Buffer<T, B> larger(model_->backend());
    detail::copy(model_->backend(), cache_.data(), larger.reserve(steps * size), steps_ * size);
    cache_ = std::move(larger);
    room_ = steps;
  }

  void run(const detail::InputBatch<T, B>& batch) {
    if (const std::uint64_t now = model_->parameters().version(); now != version_) {
      if (!table_.has_layout_of(model_->parameter_table()))
        detail::fail("the model has loaded weights of other shapes; make a new StreamingPredictor");
      version_ = now;
    }
    detail::Runner<T, B> runner(*network_, model_->start_pass(1, false), memory_.data());
    runner.carry(state_.data());
    runner.stream(steps_++, cache_.data());
    model_->write_inputs(batch, runner);
    runner.forward();
    model_->backend().download(output_.data(), runner.view(runner.graph().outputs[0]).data, output_.size() * sizeof(T));
  }

  Model* model_;
  std::unique_ptr<detail::Network> network_;
  const LayerInfo* positions_ = detail::shortest_positions(network_->lowered(), network_->layers());
  ParameterTable table_;
  std::uint64_t version_ = 0;  // of the parameters that were last checked against the table
  Buffer<std::byte, B> memory_;
  Buffer<T, B> state_;
  Buffer<T, B> cache_;
  Index room_ = 0;  // the steps that the cache can hold
  Index steps_ = 0;
  std::vector<T> output_;
};

}  // namespace millrace
