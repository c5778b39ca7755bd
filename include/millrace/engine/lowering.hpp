#pragma once

#include <millrace/engine/graph.hpp>
#include <vector>

namespace millrace::detail {

using ValueIds = Parts<ValueId>;

/// Emits a network's forward operations, in the order of the trace. A combinator's `lower` calls it, and does nothing
/// else.
class Lowering {
 public:
  /// `graph.layers` must be filled in already. `traced` gives the shapes.
  Lowering(Graph& graph, const std::vector<LayerInfo>& traced) : graph_(graph), traced_(traced) {}

  template <class Layer>
  ValueIds through(const ValueIds& input) {
    if constexpr (Combinator<Layer>) {
      return Layer::lower(*this, input);
    } else {
      return run_layer(input[0]);
    }
  }

  /// These two end a combinator.
  ValueIds merge(Merging how, const std::vector<ValueId>& parts);
  ValueIds route(const ValueIds& outputs) {
    ++next_;
    return outputs;
  }

 private:
  ValueId run_layer(ValueId input);
  ValueId multiply(ValueId first, ValueId second);
  ValueId emit(OperationKind kind, std::vector<ValueId> inputs, const Shape& shape);

  Graph& graph_;
  const std::vector<LayerInfo>& traced_;
  LayerId next_ = 0;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/lowering.ipp>
#endif
