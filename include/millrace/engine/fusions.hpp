#pragma once

#include <cstddef>
#include <millrace/core/index.hpp>
#include <millrace/core/linkage.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// The passes that fuse a network's operations, so that a tensor is read or written once less. They change results
/// only by rounding, and never change names or files.
struct Fusions {
  bool residuals = true;       ///< a sum of two branches, or of their gradients, is taken as one of them is written
  bool relus = true;           ///< a ReLU is applied by the product, batch norm or sum before it
  bool poolings = true;        ///< a batch norm, its ReLU and a max pooling become one operation
  bool folded_norms = true;    ///< at inference, a batch norm is applied by the product before it
  bool relu_masks = true;      ///< a ReLU's backward pass is applied by the operation before or after it
  bool concatenations = true;  ///< the parts of a concatenation are written and read in place
  bool norm_sums = true;       ///< a batch norm's sums are taken in the pass that writes their terms
  bool gelus = true;  ///< a GELU is applied by the dense layer before it, and its slope by the dense layer after it
  bool activations = true;  ///< any other activation is applied by the batch norm before it
  /// A 1x1 or depthwise convolution applies the batch norm before it, as it loads its input.
  bool deferred_norms = true;

  /// Turns every pass off, so that each layer runs by itself.
  static constexpr Fusions none() { return {false, false, false, false, false, false, false, false, false, false}; }
};

/// The operations that a model runs, after fusion. It prints as a list.
struct OperationList {
  std::vector<std::string> forward;   ///< a line for each operation
  std::vector<std::string> backward;  ///< empty for inference
  std::vector<std::string> fusions;   ///< the name of a pass, as in `Fusions`, for each time that it applied

  /// How many times the pass of this name applied.
  Index count(std::string_view pass) const;
};

/// Prints the operations in the order in which they run.
std::ostream& operator<<(std::ostream& out, const OperationList& list);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/fusions.ipp>
#endif
