#pragma once

#include <millrace/millrace.hpp>
#include <vector>

#include "checks.hpp"

namespace test {

/// Sequences of noise, each from `shortest` to `longest` steps long.
template <class T = float>
std::vector<mr::Tensor<T>> noisy_sequences(Index count, Index shortest, Index longest, Index channels,
                                           mr::Seed seed = 0) {
  mr::Random random(seed);
  std::vector<mr::Tensor<T>> all(mr::detail::to_size(count));
  for (mr::Tensor<T>& sequence : all) sequence = noise<T>({random.integer(shortest, longest), channels}, random);
  return all;
}

/// Sequences whose target at each step is the sum of their first channel so far, which takes a memory.
inline auto running_sums(Index count, Index shortest = 3, Index longest = 30) {
  const std::vector<mr::Tensor<float>> inputs = noisy_sequences(count, shortest, longest, 2);
  std::vector<mr::Tensor<float>> targets;
  for (const mr::Tensor<float>& input : inputs) {
    mr::Tensor<float>& sums = targets.emplace_back(mr::Shape{input.shape()[0]});
    for (Index step = 0; step < input.shape()[0]; ++step)
      sums[step] = (step > 0 ? sums[step - 1] : 0) + input(step, 0) / 4;
  }
  return mr::arrays(inputs, targets);
}

using Tracker =
    mr::Sequential<mr::LSTM<6, mr::Stacked<2>>, mr::Dropout<0.1>, mr::GRU<5>, mr::BatchNorm, mr::Dense<1, mr::PerStep>>;

template <class B = mr::Cpu, class... Tags>
using TrackerModel = mr::Model<mr::Input<mr::dynamic, 2>, Tracker, B, Tags...>;

}  // namespace test
