#pragma once

#include <array>
#include <memory>
#include <millrace/engine/definition.hpp>
#include <millrace/engine/fusions.hpp>
#include <millrace/engine/planner.hpp>
#include <millrace/engine/segments.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// A network bound to one shape of sample. It owns no memory on the backend, so it is cheap to make and to keep.
class Network {
 public:
  /// Traces the network, binds each layer and lowers it. Later `rates` override earlier ones. With `padded`, the
  /// network takes padded batches of sequences.
  Network(const NetworkDefinition& definition, const Shapes& inputs, std::span<const Extent> widths,
          std::span<const LayerRate> rates, const Fusions& fusions, bool bf16_storage, bool padded = false);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  const Blueprint& blueprint() const { return blueprint_; }
  std::vector<LayerInfo>& layers() { return blueprint_.layers; }
  AnyKernel& kernel(LayerId layer) const { return *kernels_[layer]; }
  const AnyKernel& branch_kernel() const { return *branch_kernel_; }

  /// The forward operations before any rewrite. Exporters and importers read this.
  const Graph& lowered() const { return lowered_; }

  bool is_padded() const { return !lowered_.length_rules.empty(); }

  /// The ranges of the flat buffer that hold the weights of convolutions that learn, and are not shared.
  std::vector<Interval> learning_filters() const;

  /// The operations that run. They are rewritten at the first call.
  const Graph& graph(bool training, Segment segment = Segment::whole);

  /// Plans are kept for the latest sizes of batch. The result lasts until the next call.
  const MemoryPlan& plan(Index batch, bool training, Segment segment = Segment::whole);

  /// Keeps a layer's output, and in training its gradient. Call it before the first pass.
  void watch(ValueId value) {
    lowered_.watched = value;
    lowered_.values[value].pinned = true;
  }

 private:
  struct Program {
    std::unique_ptr<Graph> graph;
    std::vector<MemoryPlan> plans;
    std::size_t plans_made = 0;
  };

  void bind_layers(const NetworkDefinition& definition);
  Program& program(bool training, Segment segment) {
    return programs_[2 * static_cast<std::size_t>(segment) + (training ? 1 : 0)];
  }
  std::unique_ptr<Graph> rewritten(bool training, Segment segment) const;
  const MemoryPlan& add_plan(Index batch, bool training, Segment segment);

  Fusions fusions_;
  bool bf16_storage_;
  Blueprint blueprint_;
  std::vector<std::unique_ptr<AnyKernel>> kernels_;
  std::unique_ptr<AnyKernel> branch_kernel_;
  Graph lowered_;
  std::array<Program, 6> programs_;  // for each segment, at inference and in training
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/network.ipp>
#endif
