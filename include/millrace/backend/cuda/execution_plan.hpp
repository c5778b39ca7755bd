#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/backend/cuda/operation_graph.hpp>
#include <millrace/core/index.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// One entry in the list of engines that cuDNN's heuristics give for a problem.
struct Engine {
  std::int64_t rank = 0;    ///< its place in the list, from 0
  std::int64_t number = 0;  ///< cuDNN's global index
  bool is_last_resort = false;
};

/// An engine that is ready to run its graph.
class ExecutionPlan {
 public:
  /// `plan` is finalised, and refers to `graph` and `configuration`.
  ExecutionPlan(std::shared_ptr<const OperationGraph> graph, Descriptor configuration, Descriptor plan,
                const Engine& engine)
      : graph_(std::move(graph)),
        configuration_(std::move(configuration)),
        plan_(std::move(plan)),
        engine_(engine),
        workspace_bytes_(to_size(plan_.read_number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))) {}

  const Engine& engine() const { return engine_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Gives false, having written nothing, if the engine finds only now that it cannot run the problem.
  bool try_execute(cudnnHandle_t handle, std::span<const void* const> tensors, const void* workspace) const {
    std::vector<const void*> addresses;
    for (const std::int64_t id : graph_->tensor_ids()) addresses.push_back(tensors[to_size(id - 1)]);
    const Descriptor arguments(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    arguments.set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, graph_->tensor_ids());
    arguments.set_all<const void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses);
    arguments.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace);
    arguments.finalize();
    const cudnnStatus_t status = cudnnBackendExecute(handle, plan_.get(), arguments.get());
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
      cudaGetLastError();  // clears the error, which the next engine would otherwise report
      return false;
    }
    if (status != CUDNN_STATUS_SUCCESS) check(status, text("run ", graph_->subject()).c_str());
    return true;
  }

 private:
  std::shared_ptr<const OperationGraph> graph_;
  Descriptor configuration_;
  Descriptor plan_;
  Engine engine_;
  std::size_t workspace_bytes_;
};

}  // namespace millrace::detail::cuda
