#pragma once

#include <array>
#include <memory>
#include <millrace/engine/definition.hpp>
#include <millrace/engine/fusions.hpp>
#include <millrace/engine/planner.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// A network bound to one shape of sample. It owns no memory on the backend, so it is cheap to make and to keep.
class Network {
 public:
  /// Traces the network, binds each layer and lowers it. Later `rates` override earlier ones.
  Network(const NetworkDefinition& definition, const Shape& input, std::span<const Extent> widths,
          std::span<const LayerRate> rates, const Fusions& fusions, bool bf16_storage);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  const Blueprint& blueprint() const { return blueprint_; }
  std::vector<LayerInfo>& layers() { return blueprint_.layers; }
  AnyKernel& kernel(LayerId layer) const { return *kernels_[layer]; }
  const AnyKernel& branch_kernel() const { return *branch_kernel_; }

  /// One forward operation for each layer, before any rewrite. Exporters and importers read this.
  const Graph& lowered() const { return lowered_; }

  /// The ranges of the flat buffer that hold the weights of convolutions that learn.
  std::vector<Interval> learning_filters() const;

  /// The operations that run. They are rewritten at the first call.
  const Graph& graph(bool training);

  /// Plans are kept for the latest sizes of batch. The result lasts until the next call.
  const MemoryPlan& plan(Index batch, bool training);

 private:
  struct Program {
    std::unique_ptr<Graph> graph;
    std::vector<MemoryPlan> plans;
    std::size_t plans_made = 0;
  };

  void bind_layers(const NetworkDefinition& definition);
  std::unique_ptr<Graph> rewritten(bool training) const;
  const MemoryPlan& add_plan(Index batch, bool training);

  Fusions fusions_;
  bool bf16_storage_;
  Blueprint blueprint_;
  std::vector<std::unique_ptr<AnyKernel>> kernels_;
  std::unique_ptr<AnyKernel> branch_kernel_;
  Graph lowered_;
  std::array<Program, 2> programs_;  // for inference and for training
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/network.ipp>
#endif
