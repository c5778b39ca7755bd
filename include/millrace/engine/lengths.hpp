#pragma once

#include <cstdint>
#include <millrace/core/any_view.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/engine/graph.hpp>
#include <millrace/nn/trace.hpp>
#include <vector>

// Padded batches of sequences. The host works out the length of each sample at each layer before a pass. The runner
// keeps zeros in all the padding, so only a layer that divides by a length, or looks at a sequence's end, needs them.
namespace millrace::detail {

/// Whether an input that is declared with this shape takes sequences of any length.
constexpr bool is_sequence_input(const Shape& declared) { return declared.rank() == 2 && declared[0] == dynamic; }

/// Fills in what a layer does with the steps of a sequence.
void note_use_of_steps(BoundLayer& layer, const LayerInfo& info);

/// Gives lengths to each value that follows a sequence input, or refuses a layer that cannot take them.
void add_length_rules(Graph& graph, const Shapes& declared_inputs, const std::vector<LayerInfo>& layers);

/// The ways to take a sequence piece by piece.
enum class Pieces : std::uint8_t {
  windows,  // Training carries only the recurrent layers' state.
  steps,    // A streaming predictor also counts the steps, and caches attention's keys and values.
};

/// Refuses a network whose output for a step depends on later steps, or on earlier ones through anything that is not
/// carried from piece to piece.
void require_causal_state(const Graph& graph, const std::vector<LayerInfo>& layers, Pieces pieces);

/// The lengths of one batch. It has a row for each of a graph's rules, with each sample's length and then their sum.
class LengthTable {
 public:
  /// Throws a `TargetError` for a sample that a layer cannot take.
  void fill(const Graph& graph, const std::vector<LayerInfo>& layers, const AnyViews& batch);

  std::span<const Length> all() const { return table_; }

  /// Null for `none`.
  const Length* row(LengthsId id) const { return id != none ? table_.data() + id * row_size_ : nullptr; }

 private:
  std::vector<Length> table_;
  std::size_t row_size_ = 0;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/lengths.ipp>
#endif
