#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/backend/cuda/convolution_graph.hpp>
#include <span>
#include <utility>

namespace millrace::detail::cuda {

/// One entry in the list of engines that cuDNN's heuristics give for a problem.
struct Engine {
  std::int64_t rank = 0;    ///< its place in the list, from 0
  std::int64_t number = 0;  ///< cuDNN's global index
  bool is_last_resort = false;
};

/// An engine that is ready to run its convolution.
class ConvolutionPlan {
 public:
  /// `plan` is finalised, and refers to `graph` and `configuration`.
  ConvolutionPlan(std::shared_ptr<const ConvolutionGraph> graph, Descriptor configuration, Descriptor plan,
                  const Engine& engine)
      : graph_(std::move(graph)),
        configuration_(std::move(configuration)),
        plan_(std::move(plan)),
        engine_(engine),
        workspace_bytes_(to_size(plan_.read_number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))) {}

  const Engine& engine() const { return engine_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Gives false, having written nothing, if the engine finds only now that it cannot run the problem.
  bool try_execute(cudnnHandle_t handle, const ConvolutionTensors& tensors, const void* workspace) const {
    const ConvolutionProblem& problem = graph_->problem();
    const std::size_t count = 3U + (problem.has_bias() ? 1U : 0U) + (problem.has_residual() ? 1U : 0U);
    const Descriptor arguments(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    arguments.set_all<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                                    std::span(ConvolutionGraph::tensor_ids).first(count));
    arguments.set_all<const void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, std::span(tensors).first(count));
    arguments.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace);
    arguments.finalize();
    const cudnnStatus_t status = cudnnBackendExecute(handle, plan_.get(), arguments.get());
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
      cudaGetLastError();  // clears the error, which the next engine would otherwise report
      return false;
    }
    check(status, "run a convolution");
    return true;
  }

 private:
  std::shared_ptr<const ConvolutionGraph> graph_;
  Descriptor configuration_;
  Descriptor plan_;
  Engine engine_;
  std::size_t workspace_bytes_;
};

}  // namespace millrace::detail::cuda
