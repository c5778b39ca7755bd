#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/engine/runner.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/model/input_stage.hpp>
#include <span>
#include <string>
#include <utility>

namespace millrace::detail {

/// When the gradients that a backward pass has staged in bf16 are widened. The update can do that as it reads them.
enum class Widening : std::uint8_t { at_once, in_update };

/// The part of a `Model` that depends on its scalar type and its backend: its memory, and its passes.
template <class T, Backend B>
class ModelCore : public AnyModel {
 public:
  ModelCore(ModelCore&& other) noexcept;
  ModelCore& operator=(ModelCore&& other) noexcept;
  ~ModelCore() override;

  const B& backend() const { return parameters_.backend(); }
  Parameters<T, B>& parameters() { return parameters_; }
  const Parameters<T, B>& parameters() const { return parameters_; }

  // The rest is internal. `Model` has the typed forms of these two.
  DeviceView<T> run_forward(const AnyView& batch, InputScaler<T, B> scale, Mode mode);
  DeviceView<T> run_backward(const DeviceView<T>& output_gradient, const BackwardOptions& options = {},
                             const JacobianRows<T>& rows = {}, Widening widening = Widening::at_once);

  /// Like `run_forward`, for a batch that is only described. `write` puts its scaled values where the network reads
  /// them.
  DeviceView<T> run_forward_on(const AnyView& batch, FunctionRef<void(const InputStage<T, B>&, GivenValue<T, B>)> write,
                               Mode mode);

  /// Adds to the layers' times, by labels from `time_label`.
  void add_times(std::span<const TimedWork> times, double steps);

  const ParameterTable& parameter_table() const final { return parameters_.table(); }
  [[gnu::cold]] Tensor<double> read_parameter(std::string_view name) const final;
  [[gnu::cold]] void write_parameter(std::string_view name, const Tensor<double>& values) final;
  DeviceInfo device_info() const final { return backend().info(); }
  std::string engine_picks() const final;
  void use_engine_picks(const std::string& picks) final;

 protected:
  /// `in_precision` is the backend, with the model's precision applied.
  [[gnu::cold]] ModelCore(const NetworkDefinition& definition, ModelOptions options, const B& in_precision);

 private:
  [[gnu::cold]] void allocate_parameters(const ParameterTable& table) final;
  [[gnu::cold]] void initialise_parameter(const ParameterInfo& info, const Initializer& initializer,
                                          Random random) final;
  [[gnu::cold]] void apply_rates(const ParameterTable& table) final;
  [[gnu::cold]] void apply_scaling(const InputScaling& scaling) final;
  void free_activations() final;

  void round_weights(bool training);
  void prepare_gradients(bool accumulate);
  void widen_gradients(Interval range, bool accumulate) const;

  LayerPass<T, B> pass(Index batch, bool training) {
    return {backend(),
            parameters_,
            batch,
            training,
            training ? draw_.data() : nullptr,
            training ? draw_position().peers : nullptr};
  }

  Parameters<T, B> parameters_;
  InputStage<T, B> input_;
  Buffer<std::byte, B> memory_;
  Buffer<Draw, B> draw_;
};

template <class T, Backend B>
ModelCore<T, B>::ModelCore(const NetworkDefinition& definition, ModelOptions options, const B& in_precision)
    : AnyModel(definition, std::move(options),
               std::is_same_v<T, float> && in_precision.info().precision == Precision::bf16_storage),
      parameters_(in_precision),
      input_(in_precision, {}),
      memory_(in_precision),
      draw_(in_precision) {
  start();
}

template <class T, Backend B>
ModelCore<T, B>::ModelCore(ModelCore&& other) noexcept = default;

template <class T, Backend B>
ModelCore<T, B>& ModelCore<T, B>::operator=(ModelCore&& other) noexcept = default;

template <class T, Backend B>
ModelCore<T, B>::~ModelCore() = default;

template <class T, Backend B>
DeviceView<T> ModelCore<T, B>::run_forward(const AnyView& batch, InputScaler<T, B> scale, Mode mode) {
  if (batch.on_device && memory_.holds(batch.data)) {  // It is an earlier output, which this pass would overwrite.
    const Tensor<T> copy = download<T>(backend(), {static_cast<const T*>(batch.data), batch.shape});
    return run_forward(view_of(copy), scale, mode);
  }
  const auto write = [&](const InputStage<T, B>& stage, GivenValue<T, B> to) {
    scale(stage, input_.borrow(batch), batch.shape.elements(), to);
  };
  return run_forward_on(batch, write, mode);
}

template <class T, Backend B>
DeviceView<T> ModelCore<T, B>::run_forward_on(const AnyView& batch,
                                              FunctionRef<void(const InputStage<T, B>&, GivenValue<T, B>)> write,
                                              Mode mode) {
  begin_forward(batch, mode);
  const Index samples = batch.shape[0];
  const bool training = mode == Mode::training;
  memory_.reserve(to_index(network().plan(samples, training).bytes));
  if (training) draw_.assign(next_draw());
  if (has_bf16_storage()) round_weights(training);
  const Runner<T, B> runner(network(), pass(samples, training), memory_.data());
  write(input_, runner.input(0));
  runner.forward();
  end_forward(samples, mode);
  return {runner.output(0), output_shape().stacked(samples)};
}

template <class T, Backend B>
DeviceView<T> ModelCore<T, B>::run_backward(const DeviceView<T>& output_gradient, const BackwardOptions& options,
                                            const JacobianRows<T>& rows, Widening widening) {
  const Index samples = begin_backward(output_gradient.shape);
  const bool accumulate = options.accumulate && parameters_.gradients() != nullptr;
  if (rows.data == nullptr) prepare_gradients(accumulate);
  LayerPass<T, B> whole = pass(samples, true);
  whole.jacobian = rows;
  Runner<T, B> runner(network(), whole, memory_.data());
  runner.output_gradient(0).visit([&]<class S>(S* to) {
    if constexpr (std::is_same_v<S, T>) {
      copy(backend(), output_gradient.data, to, output_gradient.shape.elements());
    } else {
      copy_rounded(backend(), output_gradient.data, to, output_gradient.shape.elements());
    }
  });
  runner.backward(options.input_gradient, [&](Interval range) {
    if (whole.peers == nullptr) return;
    widen_gradients(range, accumulate);
    whole.peers->gradients_done(range);
  });
  if (whole.peers == nullptr && widening == Widening::at_once)
    widen_gradients({0, parameters_.table().values_size()}, accumulate);
  if (!options.input_gradient) return {};
  return {runner.input_gradient(0), input_shape().stacked(samples)};
}

template <class T, Backend B>
void ModelCore<T, B>::round_weights([[maybe_unused]] bool training) {
  if constexpr (std::is_same_v<T, float>) {
    if (!parameters_.rounded().is_current())
      parameters_.rounded().round(backend(), parameters_.master_values(), parameters_.table().values_size(), training);
  }
}

/// A staged gradient is not cleared, because widening overwrites it.
template <class T, Backend B>
void ModelCore<T, B>::prepare_gradients(bool accumulate) {
  if constexpr (HasBf16Kernels<B, T>) {
    GradientStaging<B>& staging = parameters_.staging();
    const Index size = parameters_.table().values_size();
    if (has_bf16_storage() && !staging.is_started()) staging.start(backend(), size, network().learning_filters());
    if (!accumulate && staging.data() != nullptr && parameters_.gradients() != nullptr)
      return backend().template for_each<T>(Grid::flat(size),
                                            ClearUnstagedGradients{staging.staged(), parameters_.gradients()});
  }
  if (!accumulate) parameters_.clear_gradients();
}

template <class T, Backend B>
void ModelCore<T, B>::widen_gradients([[maybe_unused]] Interval range, [[maybe_unused]] bool accumulate) const {
  if constexpr (HasBf16Kernels<B, T>)
    parameters_.staging().widen(backend(), parameters_.gradients(), range, accumulate);
}

template <class T, Backend B>
void ModelCore<T, B>::add_times(std::span<const TimedWork> times, double steps) {
  for (const TimedWork& work : times) seconds_of(network().layers(), work.label) += steps * work.seconds;
}

template <class T, Backend B>
Tensor<double> ModelCore<T, B>::read_parameter(std::string_view name) const {
  return converted<double>(parameters_.read(name));
}

template <class T, Backend B>
void ModelCore<T, B>::write_parameter(std::string_view name, const Tensor<double>& values) {
  parameters_.write(name, converted<T>(values));
}

template <class T, Backend B>
std::string ModelCore<T, B>::engine_picks() const {
  if constexpr (PicksEngines<B>) {
    return backend().engine_picks();
  } else {
    return {};
  }
}

template <class T, Backend B>
void ModelCore<T, B>::use_engine_picks([[maybe_unused]] const std::string& picks) {
  if constexpr (PicksEngines<B>) backend().use_engine_picks(picks);
}

template <class T, Backend B>
void ModelCore<T, B>::allocate_parameters(const ParameterTable& table) {
  parameters_ = Parameters<T, B>(backend(), table);
}

template <class T, Backend B>
void ModelCore<T, B>::initialise_parameter(const ParameterInfo& info, const Initializer& initializer, Random random) {
  parameters_.write(info.name, initializer.draw<T>(info.shape, random));
}

template <class T, Backend B>
void ModelCore<T, B>::apply_rates(const ParameterTable& table) {
  parameters_.set_rates(table);
}

template <class T, Backend B>
void ModelCore<T, B>::apply_scaling(const InputScaling& scaling) {
  input_ = {backend(), scaling};
}

template <class T, Backend B>
void ModelCore<T, B>::free_activations() {
  memory_ = Buffer<std::byte, B>(backend());
  parameters_.release_gradients();
}

}  // namespace millrace::detail
