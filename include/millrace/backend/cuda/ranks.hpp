#pragma once

#include <memory>
#include <millrace/backend/cuda/handles.hpp>
#include <millrace/core/index.hpp>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// The processes or threads whose cards wait for each other inside a step.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  /// Returns the minimum and the maximum of `value` over the ranks. Every rank must call this.
  virtual std::pair<Index, Index> range_of(Index value) = 0;

  /// If another rank or the connection has failed, this stops the card from waiting for the other ranks, and throws.
  virtual void check_health() = 0;

  /// NCCL cannot close while a graph holds one of its operations, so such graphs are listed here.
  void list_graph(const std::shared_ptr<GraphExec>& graph) {
    std::erase_if(graphs_, [](const auto& listed) { return listed.expired(); });
    graphs_.push_back(graph);
  }

 protected:
  void destroy_graphs() {
    for (const auto& listed : std::exchange(graphs_, {})) {
      if (const auto graph = listed.lock()) (*graph).reset();
    }
  }

 private:
  std::vector<std::weak_ptr<GraphExec>> graphs_;
};

}  // namespace millrace::detail::cuda
