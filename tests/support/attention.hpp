#pragma once

#include <cstdint>
#include <millrace/millrace.hpp>
#include <vector>

#include "checks.hpp"

namespace test {

/// Sequences of 7 kinds of id. Each step's target is its sequence's first id, which only attention can fetch.
inline auto echoes(Index count, Index shortest = 2, Index longest = 12) {
  mr::Random random(0);
  std::vector<mr::Tensor<std::uint8_t>> inputs;
  std::vector<mr::Tensor<int>> targets;
  for (Index i = 0; i < count; ++i) {
    inputs.push_back(converted<std::uint8_t>(labels({random.integer(shortest, longest), 1}, 7, i)));
    targets.emplace_back(mr::Shape{inputs.back().size()}, inputs.back()[0]);
  }
  return mr::arrays(inputs, targets);
}

template <class B = mr::Cpu, class... Tags>
using EchoModel = mr::Model<mr::Input<mr::dynamic, 1>, mr::GPT<7, 12, 16, 2, 1, mr::Dropout<0.1>>, B, Tags...>;

/// What a streaming predictor gives for each step of a sequence.
template <class Stored>
mr::Tensor<double> streamed(auto& predictor, const mr::Tensor<Stored>& sequence) {
  std::vector<double> all;
  predictor.reset();
  for (Index step = 0; step < sequence.shape()[0]; ++step)
    std::ranges::copy(predictor.step(slice(sequence, step)), std::back_inserter(all));
  return {{all.size()}, all};
}

}  // namespace test
