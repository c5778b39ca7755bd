#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/engine/runner.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/model/input_stage.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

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

  /// The backend that the model runs on, in the model's precision.
  const B& backend() const { return parameters_.backend(); }

  /// The weights, their gradients and the statistics. Read and write a tensor there by its name.
  Parameters<T, B>& parameters() { return parameters_; }
  const Parameters<T, B>& parameters() const { return parameters_; }

  // The rest is internal. `Model` has the typed forms of these two.
  DeviceViews<T> run_forward(const InputBatch<T, B>& batch, Mode mode);
  DeviceViews<T> run_backward(const DeviceViews<T>& output_gradients, const BackwardOptions& options = {},
                              const JacobianRows<T>& rows = {}, Widening widening = Widening::at_once);

  /// Puts the scaled values of one input where the network reads them.
  using InputWriter = FunctionRef<void(std::size_t input, InputStage<T, B>&, GivenValue<T, B>)>;

  /// Like `run_forward`, for a batch that is only described.
  DeviceViews<T> run_forward_on(const AnyViews& batch, InputWriter write, Mode mode, Segment segment = Segment::whole,
                                Carry carry = Carry::nothing);

  /// Whether the model has a `feature_cache` that suits its network. A program that holds a pointer to the weights may
  /// write to frozen ones unnoticed, so it gets none.
  bool caches_features() {
    return feature_cache() && !options().layer_rates.empty() && !parameters_.is_lent() && !network().is_padded() &&
           feature_cache()->suits(network());
  }

  /// The batch's features if the model `caches_features`, and otherwise the batch itself.
  InputBatch<T, B> skip_backbone(const InputBatch<T, B>& batch, Mode mode);

  /// Scales a batch into the inputs of any runner of this network.
  void write_inputs(const InputBatch<T, B>& batch, const Runner<T, B>& runner);

  /// A pass with the model's parameters. Under bf16 storage, it rounds the weights first if they have changed.
  LayerPass<T, B> start_pass(Index batch, bool training);

  /// Adds to the layers' times, by labels from `time_label`.
  void add_times(std::span<const TimedWork> times, double steps);

  const ParameterTable& parameter_table() const final { return parameters_.table(); }
  [[gnu::cold]] Tensor<double> read_parameter(std::string_view name) const final;
  [[gnu::cold]] void write_parameter(std::string_view name, const Tensor<double>& values) final;
  DeviceInfo device_info() const final { return backend().info(); }
  bool runs_on_host() const final { return B::shares_host_memory; }
  std::string engine_picks() const final;
  void use_engine_picks(const std::string& picks) final;

 protected:
  /// `in_precision` is the backend, with the model's precision applied.
  [[gnu::cold]] ModelCore(const NetworkDefinition& definition, ModelOptions options, const B& in_precision);

  /// A model like `source`, with the given parameters.
  [[gnu::cold]] ModelCore(const NetworkDefinition& definition, const ModelCore& source, Parameters<T, B> parameters);

 private:
  // For larger batches, packing the weights is a small part of the work, and a cache is not worth its memory.
  static constexpr Index max_cached_batch = 8;

  [[gnu::cold]] ModelCore(const NetworkDefinition& definition, ModelOptions options, Parameters<T, B> parameters);

  bool has_fixed_parameters() const final { return parameters_.is_fixed(); }
  [[gnu::cold]] void allocate_parameters(const ParameterTable& table) final;
  [[gnu::cold]] void initialise_parameter(const ParameterInfo& info, const Initializer& initializer,
                                          Random random) final;
  [[gnu::cold]] void apply_rates(const ParameterTable& table) final;
  [[gnu::cold]] void apply_scaling(const InputScaling& scaling, std::size_t input) final;
  void free_activations() final;

  DeviceViews<T> input_gradients(const Runner<T, B>& runner, Index samples);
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
  std::vector<InputStage<T, B>> stages_;  // for each input, and with a feature cache one more that scales nothing
  Buffer<T, B> zeros_;                    // the gradient of an input that no output depends on
  Buffer<std::byte, B> memory_;
  Buffer<Draw, B> draw_;
  Buffer<Length, B> device_lengths_;
  Buffer<T, B> state_;  // of the recurrent layers, between two windows
};

template <class T, Backend B>
ModelCore<T, B>::ModelCore(const NetworkDefinition& definition, ModelOptions options, const B& in_precision)
    : ModelCore(definition, std::move(options), Parameters<T, B>(in_precision)) {}

template <class T, Backend B>
ModelCore<T, B>::ModelCore(const NetworkDefinition& definition, const ModelCore& source, Parameters<T, B> parameters)
    : ModelCore(definition, with_input_shapes(source.options(), source.input_shapes()), std::move(parameters)) {
  for (std::size_t k = 0; k < number_of_inputs(); ++k) input_type(k) = source.input_type(k);
}

template <class T, Backend B>
ModelCore<T, B>::ModelCore(const NetworkDefinition& definition, ModelOptions options, Parameters<T, B> parameters)
    : AnyModel(definition, std::move(options),
               std::is_same_v<T, float> && parameters.backend().info().precision == Precision::bf16_storage),
      parameters_(std::move(parameters)),
      zeros_(backend()),
      memory_(backend()),
      draw_(backend()),
      device_lengths_(backend()),
      state_(backend()) {
  while (stages_.size() < number_of_inputs()) stages_.emplace_back(backend(), InputScaling{});
  start();
}

template <class T, Backend B>
ModelCore<T, B>::ModelCore(ModelCore&& other) noexcept = default;

template <class T, Backend B>
ModelCore<T, B>& ModelCore<T, B>::operator=(ModelCore&& other) noexcept = default;

template <class T, Backend B>
ModelCore<T, B>::~ModelCore() = default;

template <class T, Backend B>
DeviceViews<T> ModelCore<T, B>::run_forward(const InputBatch<T, B>& batch, Mode mode) {
  for (std::size_t k = 0; k < batch.values.size(); ++k) {
    const AnyView& part = batch.values[k];
    if (!part.on_device || !memory_.holds(part.data)) continue;
    const Tensor<T> copy = download<T>(backend(), {static_cast<const T*>(part.data), part.shape, part.lengths});
    InputBatch<T, B> copied = batch;  // The part is an earlier output, which this pass would overwrite.
    copied.values[k] = view_of(copy);
    return run_forward(copied, mode);
  }
  const auto write = [&](std::size_t input, InputStage<T, B>& stage, GivenValue<T, B> to) {
    batch.write(input, stage, to);
  };
  return run_forward_on(batch.values, write, mode, batch.segment, batch.carry);
}

template <class T, Backend B>
void ModelCore<T, B>::write_inputs(const InputBatch<T, B>& batch, const Runner<T, B>& runner) {
  for (std::size_t k = 0; k < batch.values.size(); ++k) batch.write(k, stages_[k], runner.input(k));
}

template <class T, Backend B>
DeviceViews<T> ModelCore<T, B>::run_forward_on(const AnyViews& batch, InputWriter write, Mode mode, Segment segment,
                                               Carry carry) {
  if (segment != Segment::head) accept(batch, mode);
  const Index samples = batch[0].shape[0];
  const bool training = mode == Mode::training;
  memory_.reserve(to_index(network().plan(samples, training, segment).bytes));
  if (training) draw_.assign(next_draw());
  Runner<T, B> runner(network(), start_pass(samples, training), memory_.data(), segment);
  if (network().is_padded()) runner.use_lengths(lengths(), device_lengths_.assign(lengths().all()));
  if (carry != Carry::nothing) runner.carry(state_.reserve(samples * lowered().state_size));
  if (carry == Carry::first_window) fill(backend(), state_.data(), samples * lowered().state_size, T{});
  for (std::size_t k = 0; k < batch.size(); ++k)
    write(k, segment == Segment::head ? stages_.back() : stages_[k], runner.input(k));
  runner.forward();
  end_forward(samples, mode, segment);
  DeviceViews<T> outputs;
  for (const ValueId output : runner.graph().outputs) outputs.push_back(runner.view(output));
  return outputs;
}

template <class T, Backend B>
InputBatch<T, B> ModelCore<T, B>::skip_backbone(const InputBatch<T, B>& batch, Mode mode) {
  if (!feature_cache() || options().layer_rates.empty()) return batch;
  accept(batch.values, mode);
  if (!caches_features()) return batch;
  if (stages_.size() == number_of_inputs()) stages_.emplace_back(backend(), InputScaling{});
  const auto backbone = [&](const AnyViews& inputs, const Parts<std::byte*>& to) {
    const DeviceViews<T> features = run_forward({inputs, batch.scalers, Segment::backbone}, Mode::inference);
    for (std::size_t k = 0; k < features.size(); ++k)
      backend().download(to[k], features[k].data, to_size(features[k].shape.elements()) * sizeof(T));
  };
  InputBatch<T, B> features{
      feature_cache()->features_of(network(), batch.values, parameters_.version(), mode == Mode::training, backbone),
      {},
      Segment::head};
  while (features.scalers.size() < features.values.size()) features.scalers.push_back(&scale_input<T, T, B>);
  return features;
}

template <class T, Backend B>
DeviceViews<T> ModelCore<T, B>::run_backward(const DeviceViews<T>& output_gradients, const BackwardOptions& options,
                                             const JacobianRows<T>& rows, Widening widening) {
  Shapes shapes;
  for (const DeviceView<T>& gradient : output_gradients) shapes.push_back(gradient.shape);
  const Index samples = begin_backward(shapes);
  const bool accumulate = options.accumulate && parameters_.gradients() != nullptr;
  if (rows.data == nullptr) prepare_gradients(accumulate);
  LayerPass<T, B> whole = pass(samples, true);
  whole.jacobian = rows;
  Runner<T, B> runner(network(), whole, memory_.data(), awaited_segment());
  if (network().is_padded()) runner.use_lengths(lengths(), device_lengths_.data());
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    runner.output_gradient(k).visit([&]<class S>(S* to) {
      if constexpr (std::is_same_v<S, T>) {
        copy(backend(), output_gradients[k].data, to, shapes[k].elements());
      } else {
        copy_rounded(backend(), output_gradients[k].data, to, shapes[k].elements());
      }
    });
  }
  runner.backward(options.input_gradient, [&](Interval range) {
    if (whole.peers == nullptr) return;
    widen_gradients(range, accumulate);
    whole.peers->gradients_done(range);
  });
  if (whole.peers == nullptr && widening == Widening::at_once)
    widen_gradients({0, parameters_.table().values_size()}, accumulate);
  return options.input_gradient ? input_gradients(runner, samples) : DeviceViews<T>();
}

template <class T, Backend B>
DeviceViews<T> ModelCore<T, B>::input_gradients(const Runner<T, B>& runner, Index samples) {
  DeviceViews<T> gradients;
  for (const ValueId gradient : runner.graph().input_gradients) {
    if (const Index size = samples * total_elements(input_shapes()); gradient == none)
      fill(backend(), zeros_.reserve(size), size, T{});
    gradients.push_back(gradient != none
                            ? runner.view(gradient)
                            : DeviceView<T>{zeros_.data(), input_shape(gradients.size()).stacked(samples)});
  }
  return gradients;
}

template <class T, Backend B>
LayerPass<T, B> ModelCore<T, B>::start_pass(Index batch, bool training) {
  if constexpr (std::is_same_v<T, float>) {
    if (has_bf16_storage() && !parameters_.rounded().is_current())
      parameters_.rounded().round(backend(), parameters_.master_values(), parameters_.table().values_size(), training);
  }
  LayerPass<T, B> started = pass(batch, training);
  if (CachesWeights<B> && !training && batch <= max_cached_batch && !has_bf16_storage() && !feature_cache())
    started.weight_cache = parameters_.weight_cache();
  return started;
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
void ModelCore<T, B>::apply_scaling(const InputScaling& scaling, std::size_t input) {
  stages_[input] = {backend(), scaling};
}

template <class T, Backend B>
void ModelCore<T, B>::free_activations() {
  memory_ = Buffer<std::byte, B>(backend());
  parameters_.release_gradients();
}

}  // namespace millrace::detail
