#pragma once

#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <millrace/nn/sequential.hpp>

// Networks with one hidden layer. Call `fit_scaling` on their models before training, best with
// `ScalingMethod::min_max`.
namespace millrace {

/// A network for regression. Its outputs are in the targets' units.
template <Index Hidden = dynamic, Index Outputs = dynamic>
using FitNet = Sequential<Dense<Hidden, NguyenWidrow>, Tanh, Dense<Outputs, GlorotUniform>, Rescale>;

/// A network for classification. It gives a score for each class, for `CrossEntropy`.
template <Index Hidden = dynamic, Index Classes = dynamic>
using PatternNet = Sequential<Dense<Hidden, NguyenWidrow>, Tanh, Dense<Classes, GlorotUniform>>;

}  // namespace millrace
