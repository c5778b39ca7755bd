#pragma once

#include <cstddef>
#include <millrace/core/stopwatch.hpp>
#include <millrace/engine/network.hpp>

namespace millrace::detail {

/// Runs a network's operations for one batch, with one virtual call for each layer.
template <class T, Backend B>
class Runner {
 public:
  /// `memory` is the backend's, and holds the bytes of the network's plan for this batch.
  Runner(Network& network, const LayerPass<T, B>& pass, std::byte* memory)
      : network_(network),
        graph_(network.graph(pass.training)),
        plan_(network.plan(pass.batch, pass.training)),
        pass_(pass),
        memory_(memory) {}

  T* input(std::size_t which) const { return at(graph_.inputs[which]); }
  T* output(std::size_t which) const { return at(graph_.outputs[which]); }
  T* output_gradient(std::size_t which) const { return at(graph_.output_gradients[which]); }
  T* input_gradient(std::size_t which) const { return at(graph_.input_gradients[which]); }

  void forward() const {
    for (const Operation& operation : graph_.forward) run_timed(operation, &LayerInfo::seconds_forward);
  }

  void backward(bool wants_input_gradients) {
    wants_input_gradients_ = wants_input_gradients;
    for (const Operation& operation : graph_.backward) {
      const BoundLayer& layer = graph_.layers[operation.layer];
      if (at(operation.outputs[0]) != nullptr || (operation.kind == OperationKind::backward && layer.learns))
        run_timed(operation, &LayerInfo::seconds_backward);
      if (operation.finishes_gradients && pass_.peers != nullptr) pass_.peers->gradients_done(layer.parameters);
    }
  }

 private:
  void run_timed(const Operation& operation, double LayerInfo::* seconds) const {
    if (operation.kind == OperationKind::reshape) return;
    const Stopwatch elapsed;
    run(operation);
    if (B::shares_host_memory && pass_.training) network_.layers()[operation.layer].*seconds += elapsed.seconds();
  }

  void run(const Operation& operation) const {
    switch (operation.kind) {
      case OperationKind::forward:
        return run_forward(operation);
      case OperationKind::backward:
        return run_backward(operation);
      case OperationKind::relu_mask:
        return kernel(operation.layer)
            .backward({pass_, nullptr, at(operation.relu_mask), at(operation.inputs[0]), at(operation.outputs[0]),
                       nullptr, nullptr});
      case OperationKind::add:
        return add(operation);
      case OperationKind::concatenate:
        return concatenate(operation);
      case OperationKind::slice:
        return slice(operation);
      default:
        return;
    }
  }

  void run_forward(const Operation& operation) const {
    const ValueId input = operation.inputs[0];
    const ValueId output = operation.outputs[0];
    ForwardPass<T, B> pass{pass_of(operation.layer), at(input), at(output), at(operation.kept)};
    pass.fused.epilogue.relu = operation.relu != none;
    pass.fused.epilogue.added = at(operation.residual);
    pass.fused.input_step = graph_.values[input].pixel_step;
    pass.fused.layout.pixel_step = graph_.values[output].pixel_step;
    pass.fused.pooling = windows_of(operation.pooling);
    if (operation.folded_norm != none) norm(operation.folded_norm).fold(pass_, pass.kept, pass.fused.epilogue);
    if (operation.sums_for != none)
      pass.fused.layout.reducer = norm(graph_.forward[operation.sums_for].layer).input_reducer(pass_.backend);
    kernel(operation.layer).forward(pass);
  }

  void run_backward(const Operation& operation) const {
    BackwardPass<T, B> pass = backward_pass(operation);
    if (operation.sums_for != none) {
      const Operation& reader = graph_.backward[operation.sums_for];
      pass.fused.reducer = norm(reader.layer).gradient_reducer(backward_pass(reader));
    }
    kernel(operation.layer).backward(pass);
  }

  BackwardPass<T, B> backward_pass(const Operation& operation) const {
    return {pass_of(operation.layer),
            at(operation.saved_input),
            at(operation.saved_output),
            at(operation.inputs[0]),
            at(operation.outputs[0]),
            at(operation.kept),
            at(operation.scratch),
            {.relu = operation.relu != none,
             .residual = strided(operation.residual),
             .relu_mask = strided(operation.relu_mask),
             .pooling = windows_of(operation.pooling)}};
  }

  void add(const Operation& operation) const {
    const ValueId sum = operation.outputs[0];
    branches().add(
        pass_.backend, pass_.batch * graph_.values[sum].shape.elements(),
        {at(operation.inputs[0]), at(operation.inputs[1]), at(sum), operation.relu != none, at(operation.relu_mask)});
  }

  /// Copies the parts that were not written in place.
  void concatenate(const Operation& operation) const {
    const ValueId joined = operation.outputs[0];
    T* to = at(joined);
    for (const ValueId part : operation.inputs) {
      const ImageExtents source = image(part);
      if (graph_.values[part].owner != joined) copy_channels(source.channels, {at(part), source, to, image(joined)});
      to += source.channels;
    }
  }

  void slice(const Operation& operation) const {
    const ValueId joined = operation.inputs[0];
    const ValueId part = operation.outputs[0];
    copy_channels(image(part).channels, {at(joined) + operation.first_channel, image(joined), at(part), image(part),
                                         at(operation.residual), strided(operation.relu_mask)});
  }

  void copy_channels(Index channels, const CopyChannels<T>& copy) const {
    branches().copy(pass_.backend, {pass_.batch, copy.destination.height, copy.destination.width, channels}, copy);
  }

  /// A frozen layer runs as it does at inference, so a frozen norm uses its running statistics and leaves them alone.
  LayerPass<T, B> pass_of(LayerId layer) const {
    LayerPass<T, B> own = pass_;
    own.frozen = graph_.layers[layer].frozen;
    own.training = own.training && !own.frozen;
    return own;
  }

  /// Null for `none`, and for a gradient that nothing needs.
  T* at(ValueId value) const {
    if (value == none || (graph_.values[value].optional && !wants_input_gradients_)) return nullptr;
    return reinterpret_cast<T*>(memory_ + plan_.offsets[value]);
  }

  StridedArray<T> strided(ValueId id) const {
    if (id == none) return {};
    const Value& value = graph_.values[id];
    return {at(id), value.pixel_step > 0 ? value.pixel_step : value.shape.back()};
  }

  ImageExtents image(ValueId value) const { return ImageExtents(graph_.values[value].shape); }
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
  bool wants_input_gradients_ = false;
};

}  // namespace millrace::detail
