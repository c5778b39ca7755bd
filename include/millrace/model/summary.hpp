#pragma once

#include <cstddef>
#include <millrace/nn/layer.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

/// A model's layers and what they cost. It prints as a table.
struct Summary {
  /// One row of the table.
  struct Layer : LayerInfo {
    Index parameters = 0;  ///< the trained values that the layer owns
  };

  Shape input;                        ///< the shape of one sample of the first input
  std::vector<Layer> layers;          ///< in the network's order
  Index parameters = 0;               ///< trained values
  double flops = 0;                   ///< of one sample's forward pass, in the dense and convolution layers
  Index batch_size = 0;               ///< the number of samples that the activations' sizes are for
  std::size_t parameter_bytes = 0;    ///< as much again goes to the gradients, and to each moment of an optimiser
  std::size_t training_bytes = 0;     ///< the activations and their gradients, at `batch_size`
  std::size_t inference_bytes = 0;    ///< the activations alone, at `batch_size`
  std::vector<Shape> other_inputs{};  ///< after the first
};

/// Prints a row for each layer, the totals and the memory.
std::ostream& operator<<(std::ostream& out, const Summary& summary);

namespace detail {

/// A summary without its memory figures.
Summary summarise(const Blueprint& blueprint);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/summary.ipp>
#endif
