#pragma once

#include <algorithm>
#include <millrace/engine/graph.hpp>
#include <utility>
#include <vector>

// What the fusion passes share. Each pass looks at one operation, rewrites the graph if its precondition holds, and
// says whether it did. `rewrite` gives their order.
namespace millrace::detail::passes {

using enum OperationKind;

inline Operation* producer_of(Graph& graph, ValueId value) { return const_cast<Operation*>(graph.producer_of(value)); }

/// The operation that reads a value, if the value is read exactly once and is not pinned.
inline Operation* sole_reader(Graph& graph, ValueId value) {
  Operation* reader = nullptr;
  int reads = 0;
  for (std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
    for (Operation& operation : *list) {
      const int own = operation.times_read(value);
      reads += own;
      if (own > 0) reader = &operation;
    }
  }
  return reads == 1 && !graph.values[value].pinned ? reader : nullptr;
}

/// The operation that writes a value, if the value has a sole reader. Those two can then be fused.
inline Operation* sole_producer(Graph& graph, ValueId value) {
  return sole_reader(graph, value) != nullptr ? producer_of(graph, value) : nullptr;
}

inline bool is_norm(const Graph& graph, const Operation& operation) {
  return graph.kind_of(operation) == LayerKind::batch_norm;
}

inline bool is_pooling(const Graph& graph, const Operation& operation) {
  return graph.kind_of(operation) == LayerKind::max_pool || graph.kind_of(operation) == LayerKind::average_pool;
}

/// Whether a backward operation starts with a pass over its gradient, for the sake of a bias.
inline bool sums_bias_gradient(const Graph& graph, const Operation& operation) {
  return graph.is_product(operation) && graph.layers[operation.layer].role.has_bias &&
         graph.layers[operation.layer].learns;
}

inline bool have_same_pixels(const Value& a, const Value& b) {
  return std::equal(a.shape.begin(), a.shape.end() - 1, b.shape.begin(), b.shape.end() - 1);
}

/// Makes `producer` write the result of `reader`, which is then removed.
inline void absorb(Operation& producer, Operation& reader) {
  producer.outputs.swap(reader.outputs);
  reader.kind = removed;
}

/// The same, but the fused operation runs in the reader's place, because it needs a value that is ready only by then.
inline void absorb_and_delay(Operation& producer, Operation& reader) {
  absorb(producer, reader);
  std::swap(producer, reader);
}

}  // namespace millrace::detail::passes
