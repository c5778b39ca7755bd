#pragma once

#include <millrace/engine/graph.hpp>
#include <vector>

namespace millrace::detail {

/// Emits a network's forward operations, one for each layer, in the order of the trace. A combinator's `lower` calls
/// it, and does nothing else.
class Lowering {
 public:
  /// `graph.layers` must be filled in already. `traced` gives the shapes.
  Lowering(Graph& graph, const std::vector<LayerInfo>& traced) : graph_(graph), traced_(traced) {}

  template <class Layer>
  ValueId through(ValueId input) {
    if constexpr (Combinator<Layer>) {
      return Layer::lower(*this, input);
    } else {
      return emit(OperationKind::forward, input, none);
    }
  }

  ValueId add(ValueId first, ValueId second) { return emit(OperationKind::add, first, second); }
  ValueId concatenate(ValueId first, ValueId second) { return emit(OperationKind::concatenate, first, second); }

 private:
  ValueId emit(OperationKind kind, ValueId first, ValueId second);

  Graph& graph_;
  const std::vector<LayerInfo>& traced_;
  LayerId next_ = 0;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/lowering.ipp>
#endif
