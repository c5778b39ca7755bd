#pragma once

#include <millrace/engine/graph.hpp>

namespace millrace::detail {

/// Makes a graph of fp32 values store them in bf16, and adds a conversion wherever an operation works in another type
/// than its operand has. It must come after all the fusions.
///
/// The outputs and the inputs' gradients are handed out in fp32. A last layer that is not a product also works in fp32,
/// so that it does not round what a `Rescale` or a `Softmax` gives.
void store_in_bf16(Graph& graph);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/storage.ipp>
#endif
