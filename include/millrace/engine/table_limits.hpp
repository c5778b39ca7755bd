#pragma once

#include <millrace/core/any_view.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/engine/lengths.hpp>
#include <vector>

// The limits that a layer's table sets on a sample. The host checks them before a pass, so that an error can name the
// sample.
namespace millrace::detail {

/// Throws a `TargetError` for a sample with an id that an `Embedding` lacks. It cannot check ids that are on a device.
void check_ids(const Graph& graph, const std::vector<LayerInfo>& layers, const AnyViews& batch);

/// Throws a `TargetError` for a sample with more steps than a `LearnedPositions` has. `lengths` is read only if the
/// graph is for padded batches.
void check_positions(const Graph& graph, const std::vector<LayerInfo>& layers, const LengthTable& lengths,
                     Index samples);

/// The `LearnedPositions` with the fewest steps, or null.
const LayerInfo* shortest_positions(const Graph& graph, const std::vector<LayerInfo>& layers);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/table_limits.ipp>
#endif
