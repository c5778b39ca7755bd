#pragma once

#include <array>
#include <cstddef>
#include <millrace/core/stopwatch.hpp>
#include <millrace/engine/lengths.hpp>
#include <millrace/engine/network.hpp>
#include <optional>

namespace millrace::detail {

/// A value that a model writes for its network: in `T`, or in bf16 on a backend that `HasBf16Kernels`.
template <class T, Backend B>
struct GivenValue {
  void* data;
  bool in_bf16;

  /// Calls `write` with a pointer of the stored type.
  void visit(const auto& write) const {
    if constexpr (HasBf16Kernels<B, T>) {
      if (in_bf16) return write(static_cast<Bfloat16*>(data));
    }
    write(static_cast<T*>(data));
  }
};

/// The label under which a GPU times a layer's work in one direction.
constexpr Index time_label(LayerId layer, bool is_backward) { return 2 * to_index(layer) + (is_backward ? 1 : 0); }

inline double& seconds_of(std::vector<LayerInfo>& layers, Index label) {
  LayerInfo& layer = layers[to_size(label / 2)];
  return label % 2 == 0 ? layer.seconds_forward : layer.seconds_backward;
}

template <class S>
struct ClearPadding {
  PaddedRows padding;
  Index channels;
  S* values;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    if (!padding.is_padding(row)) return;
    for (Index i = team.first(); i < channels; i += team.step()) values[row * channels + i] = S{};
  }
};

/// Runs a network's operations for one batch, with one virtual call for each layer.
template <class T, Backend B>
class Runner {
 public:
  /// `memory` is the backend's, and holds the bytes of the network's plan for this batch.
  Runner(Network& network, const LayerPass<T, B>& pass, std::byte* memory, Segment segment = Segment::whole)
      : network_(network),
        graph_(network.graph(pass.training, segment)),
        plan_(network.plan(pass.batch, pass.training, segment)),
        pass_(pass),
        memory_(memory) {}

  /// Makes every layer of a frozen network behave as at inference, although a backward pass may follow.
  void inspect() { inspects_ = true; }

  /// A padded batch needs its lengths, on the host and in the backend's memory.
  void use_lengths(const LengthTable& on_host, const Length* on_device) {
    host_lengths_ = &on_host;
    lengths_ = on_device;
  }

  /// Makes the recurrent layers start from `state`, and leave theirs in it. It has `Graph::state_size` for each sample.
  void carry(T* state) { state_ = {state, graph_.state_size}; }

  /// Makes this pass step `step` of one sequence. `cache` has `Graph::cache_size` for each step up to this one.
  void stream(Index step, T* cache) {
    pass_.first_step = step;
    pass_.cache = {cache, graph_.cache_size};
  }

  const Graph& graph() const { return graph_; }
  DeviceView<T> view(ValueId value) const {
    return {at<T>(value), graph_.values[value].shape.stacked(pass_.batch),
            host_lengths_ != nullptr ? host_lengths_->row(graph_.values[value].lengths) : nullptr};
  }

  GivenValue<T, B> input(std::size_t which) const { return given(graph_.inputs[which]); }

  GivenValue<T, B> output_gradient(std::size_t which) const { return given(graph_.output_gradients[which]); }

  void forward() const {
    for (const ValueId input : graph_.inputs) clear_padding(input);
    for (const Operation& operation : graph_.forward) run_timed(operation, false);
    mark_time(TimedWork::unlabelled);
  }

  /// Calls `gradients_done(range)` as soon as the pass has written the gradients of a range of the parameters.
  void backward(bool wants_input_gradients, FunctionRef<void(Interval)> gradients_done) {
    wants_input_gradients_ = wants_input_gradients;
    for (const ValueId gradient : graph_.output_gradients) clear_padding(gradient);
    for (const Operation& operation : graph_.backward) {
      if (at<void>(operation.outputs[0]) != nullptr || graph_.learns_in(operation)) run_timed(operation, true);
      if (operation.finishes_gradients)
        gradients_done(graph_.layers[graph_.parameter_owner(operation.layer)].parameters);
    }
    mark_time(TimedWork::unlabelled);
  }

 private:
  void run_timed(const Operation& operation, bool is_backward) const {
    if (operation.kind == OperationKind::reshape) return;
    const Index label = time_label(operation.layer, is_backward);
    mark_time(label);
    std::optional<Stopwatch> elapsed;
    if (B::shares_host_memory && pass_.training) elapsed.emplace();
    run(operation);
    clear_padding(operation.outputs[0]);
    if (elapsed) seconds_of(network_.layers(), label) += elapsed->seconds();
  }

  void clear_padding(ValueId id) const {
    const Value& value = graph_.values[id];
    if (value.lengths == none || at<void>(id) == nullptr) return;
    const auto clear = [&]<class S>(S* values) {
      for_each_row(pass_.backend, pass_.batch * value.shape[0], value.shape[1],
                   ClearPadding<S>{{lengths_of(id), value.shape[0]}, value.shape[1], values});
    };
    value.storage == StorageType::bf16 ? clear(at<std::uint16_t>(id)) : clear(at<T>(id));
  }

  const Length* lengths_of(ValueId value) const {
    const LengthsId row = graph_.values[value].lengths;
    return row != none ? lengths_ + to_index(row) * (pass_.batch + 1) : nullptr;
  }

  void mark_time([[maybe_unused]] Index label) const {
    if constexpr (TimesSteps<B>) pass_.backend.mark_time(label);
  }

  void run(const Operation& operation) const {
    if (operation.kind == OperationKind::convert) return convert(operation.inputs[0], operation.outputs[0]);
    if constexpr (HasBf16Kernels<B, T>) {
      if (operation.in_bf16) return run_in<Bfloat16>(operation);
    }
    run_in<T>(operation);
  }

  void convert([[maybe_unused]] ValueId from, [[maybe_unused]] ValueId to) const {
    if constexpr (std::is_same_v<T, float>) {
      const Index count = pass_.batch * graph_.values[to].shape.elements();
      if (graph_.values[to].storage == StorageType::bf16) {
        copy_rounded(pass_.backend, at<const T>(from), at<Bfloat16>(to), count);
      } else {
        copy_rounded(pass_.backend, at<const Bfloat16>(from), at<T>(to), count);
      }
    }
  }

  template <class S>
  void run_in(const Operation& operation) const {
    switch (operation.kind) {
      case OperationKind::forward:
        return run_forward<S>(operation);
      case OperationKind::backward:
        return run_backward<S>(operation);
      case OperationKind::relu_mask:
        return kernel(operation.layer)
            .backward(BackwardPass<T, B, S>{pass_, nullptr, at<S>(operation.relu_mask), at<S>(operation.inputs[0]),
                                            at<S>(operation.outputs[0]), nullptr, nullptr});
      case OperationKind::add:
        return add<S>(operation);
      case OperationKind::multiply:
      case OperationKind::sum_products:
        return multiply<S>(operation);
      case OperationKind::concatenate:
        return concatenate<S>(operation);
      case OperationKind::slice:
        return slice<S>(operation);
      default:
        return;
    }
  }

  template <class S>
  void run_forward(const Operation& operation) const {
    const ValueId input = operation.inputs[0];
    const ValueId output = operation.outputs[0];
    ForwardPass<T, B, S> pass{pass_of(operation, input), at<S>(input), at<S>(output), at<T>(operation.kept)};
    pass.fused.epilogue.relu = operation.relu != none;
    pass.fused.epilogue.added = at<S>(operation.residual);
    pass.fused.input_step = graph_.values[input].pixel_step;
    pass.fused.layout.pixel_step = graph_.values[output].pixel_step;
    pass.fused.pooling = windows_of(operation.pooling);
    pass.fused.gelu = gelu_of<S>(operation, GeluPass::forward);
    pass.fused.is_deferred = graph_.is_deferred(operation);
    if (operation.folded_norm != none) {
      pass.fused.epilogue.scale = norm(operation.folded_norm).fold(pass_, pass.kept);
      pass.fused.epilogue.shift = pass.fused.epilogue.scale + graph_.values[output].shape.back();
    }
    if (operation.sums_for != none)
      pass.fused.layout.reducer = norm(graph_.forward[operation.sums_for].layer).input_reducer(pass_.backend);
    with_loader(operation, pass, [&] { kernel(operation.layer).forward(pass); });
  }

  template <class S>
  void run_backward(const Operation& operation) const {
    BackwardPass<T, B, S> pass = backward_pass<S>(operation);
    if (operation.sums_for != none) {
      const Operation& reader = graph_.backward[operation.sums_for];
      pass.fused.reducer = norm(reader.layer).gradient_reducer(backward_pass<T>(reader));
    }
    with_loader(operation, pass, [&] { kernel(operation.layer).backward(pass); });
  }

  /// Calls `run`, with a loader in `pass` if the operation has to apply a deferred batch norm.
  void with_loader(const Operation& operation, LayerPass<T, B>& pass, FunctionRef<void()> run) const {
    if (operation.deferred_norm == none) return run();
    const Operation& deferred = graph_.forward[operation.deferred_norm];
    const FusableNorm<T, B>& own_norm = norm(deferred.layer);
    const LayerPass<T, B> norm_pass = pass_of(deferred, deferred.inputs[0]);
    const auto load = [&](const T* stored, T* real, Index pixels) {
      own_norm.normalise_pixels({norm_pass, stored, real, at<T>(deferred.kept), {{.relu = deferred.relu != none}}},
                                pixels);
    };
    const PixelLoader<T> loader(load);
    pass.loader = &loader;
    run();
    pass.loader = nullptr;
  }

  template <class S>
  BackwardPass<T, B, S> backward_pass(const Operation& operation) const {
    return {pass_of(operation, operation.outputs[0]),
            at<S>(operation.saved_input),
            at<S>(operation.saved_output),
            at<S>(operation.inputs[0]),
            at<S>(operation.outputs[0]),
            at<T>(operation.kept),
            at<S>(operation.scratch),
            {.relu = operation.relu != none,
             .residual = strided<S>(operation.residual),
             .relu_mask = strided<S>(operation.relu_mask),
             .pooling = windows_of(operation.pooling),
             .other_gradient = at<S>(operation.inputs.size() > 1 ? operation.inputs[1] : none),
             .gelu = gelu_of<S>(operation, GeluPass::backward),
             .gradient_gap = gap_of(operation.inputs[0]),
             .output_gap = gap_of(operation.saved_output)}};
  }

  /// The channels that lie between the pixels of a view.
  Index gap_of(ValueId value) const {
    return value != none ? strided<void>(value).pixel_step - graph_.values[value].shape.back() : 0;
  }

  template <class S>
  GeluStage<S> gelu_of(const Operation& operation, GeluPass direction) const {
    return {operation.gelu != none ? direction : GeluPass::none, at<S>(operation.slopes)};
  }

  template <class S>
  void add(const Operation& operation) const {
    const ValueId sum = operation.outputs[0];
    branches().add(pass_.backend, pass_.batch * graph_.values[sum].shape.elements(),
                   AddArrays<S>{at<S>(operation.inputs[0]), at<S>(operation.inputs[1]), at<S>(sum),
                                operation.relu != none, at<S>(operation.relu_mask)});
  }

  template <class S>
  void multiply(const Operation& operation) const {
    const auto [first, second, result] = std::array{operation.inputs[0], operation.inputs[1], operation.outputs[0]};
    static_cast<const MultiplyKernel<T, B>&>(network_.kernel(operation.layer))
        .run(pass_.backend, ProductOperands<S>{operation.kind == OperationKind::sum_products, pass_.batch, at<S>(first),
                                               graph_.values[first].shape, at<S>(second), graph_.values[second].shape,
                                               at<S>(result), graph_.values[result].shape});
  }

  /// Copies the parts that were not written in place.
  template <class S>
  void concatenate(const Operation& operation) const {
    const ValueId joined = operation.outputs[0];
    S* to = at<S>(joined);
    for (const ValueId part : operation.inputs) {
      const SpatialExtents source = image(part);
      if (graph_.values[part].owner != joined)
        copy_channels<S>(source.channels, {at<S>(part), source, to, image(joined)});
      to += source.channels;
    }
  }

  template <class S>
  void slice(const Operation& operation) const {
    const ValueId joined = operation.inputs[0];
    const ValueId part = operation.outputs[0];
    copy_channels<S>(image(part).channels, {at<S>(joined) + operation.first_channel, image(joined), at<S>(part),
                                            image(part), at<S>(operation.residual), strided<S>(operation.relu_mask)});
  }

  template <class S>
  void copy_channels(Index channels, const CopyChannels<S>& copy) const {
    Grid grid = copy.destination.grid(pass_.batch);
    grid.channels = channels;
    branches().copy(pass_.backend, grid, copy);
  }

  /// A frozen layer runs as it does at inference, so a frozen norm uses its running statistics and leaves them alone.
  /// `input` is the layer's input, or its gradient.
  LayerPass<T, B> pass_of(const Operation& operation, ValueId input) const {
    const BoundLayer& layer = graph_.layers[operation.layer];
    LayerPass<T, B> own = pass_;
    own.lengths = lengths_of(input);
    own.state = state_.from(layer.first_state);
    own.cache = pass_.cache.from(layer.first_cached);
    own.workspace = at<T>(operation.workspace);
    if (operation.activation != none) own.activation = kernel(operation.activation).as_activation();
    own.frozen = layer.frozen;
    own.training = own.training && !own.frozen;
    if (inspects_) own.training = own.training && layer.trains_in_inspection();
    return own;
  }

  /// Null for `none`, and for a gradient that nothing needs.
  template <class S>
  S* at(ValueId value) const {
    if (value == none || (graph_.values[value].optional && !wants_input_gradients_)) return nullptr;
    return reinterpret_cast<S*>(memory_ + plan_.offsets[value]);
  }

  GivenValue<T, B> given(ValueId value) const {
    return {at<void>(value), graph_.values[value].storage == StorageType::bf16};
  }

  template <class S>
  StridedArray<S> strided(ValueId id) const {
    if (id == none) return {};
    const Value& value = graph_.values[id];
    return {at<S>(id), value.pixel_step > 0 ? value.pixel_step : value.shape.back()};
  }

  /// A value that is not spatial counts as one row of pixels.
  SpatialExtents image(ValueId value) const {
    const Shape& shape = graph_.values[value].shape;
    return SpatialExtents(is_spatial(shape) ? shape : Shape{shape.elements() / shape.back(), shape.back()});
  }
  const Windows* windows_of(LayerId id) const { return id != none ? &graph_.layers[id].role.windows : nullptr; }
  Kernel<T, B>& kernel(LayerId layer) const { return static_cast<Kernel<T, B>&>(network_.kernel(layer)); }
  const BranchKernel<T, B>& branches() const {
    return static_cast<const BranchKernel<T, B>&>(network_.branch_kernel());
  }
  FusableNorm<T, B>& norm(LayerId layer) const { return *kernel(layer).as_norm(); }

  Network& network_;
  const Graph& graph_;
  const MemoryPlan& plan_;
  LayerPass<T, B> pass_;
  std::byte* memory_;
  const LengthTable* host_lengths_ = nullptr;
  const Length* lengths_ = nullptr;
  StridedRows<T> state_;
  bool wants_input_gradients_ = false;
  bool inspects_ = false;
};

}  // namespace millrace::detail
