#pragma once

#include <millrace/engine/fusions.hpp>
#include <millrace/engine/graph.hpp>
#include <vector>

namespace millrace::detail {

/// A graph's operations as lines of text, such as "%3 = 0 Conv2d(8, 3x3) of %0, then ReLU -> 28x28x8".
OperationList list_operations(const Graph& graph, const std::vector<LayerInfo>& layers);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/listing.ipp>
#endif
