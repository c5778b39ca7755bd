#pragma once

#include <millrace/engine/graph.hpp>

namespace millrace::detail {

/// Fills in `graph.backward` from the forward operations, by reverse-mode differentiation.
void add_backward_pass(Graph& graph);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/backward.ipp>
#endif
