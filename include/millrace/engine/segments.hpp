#pragma once

#include <cstdint>
#include <millrace/engine/graph.hpp>

namespace millrace::detail {

/// The operations that a pass runs. A network's backbone is all that gives the same result in every step: the frozen
/// layers that follow the inputs. The features are the values that the rest of the network, its head, reads.
enum class Segment : std::uint8_t { whole, backbone, head };

/// Keeps one segment of a lowered graph. The backbone's outputs and the head's inputs are the features.
void keep_segment(Graph& graph, Segment segment);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/segments.ipp>
#endif
