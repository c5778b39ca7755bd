#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <millrace/backend/attention.hpp>
#include <millrace/backend/bfloat16.hpp>
#include <millrace/core/error.hpp>
#include <string>

namespace millrace::detail::cuda {

/// cuDNN fuses attention only for 16-bit activations.
using Bf16Attention = Attention<float, Bfloat16>;

/// All that decides which of cuDNN's engines can run a pass of attention.
struct AttentionProblem {
  Index samples;
  Index heads;
  Index steps;
  Index head_width;
  bool causal;
  bool has_lengths;
  bool is_backward;

  static AttentionProblem of(const Bf16Attention& a, bool is_backward) {
    return {a.samples, a.heads, a.rows.steps, a.head_width, a.causal, a.rows.lengths != nullptr, is_backward};
  }

  /// The number of queries in all the heads of all the samples.
  Index queries() const { return samples * heads * steps; }

  friend bool operator==(const AttentionProblem&, const AttentionProblem&) = default;

  [[gnu::cold]] friend std::string to_string(const AttentionProblem& p) {
    return text(p.is_backward ? "backward" : "forward", " pass of ", p.causal ? "causal " : "", "attention over ",
                p.samples, 'x', p.steps, p.has_lengths ? " padded" : "", " steps in ", p.heads, " heads of ",
                p.head_width);
  }
};

/// The tensors of fused attention, in the order in which a plan takes their addresses.
enum class AttentionTensor : std::uint8_t {
  queries,
  keys,
  values,
  output,
  log_sums,
  query_lengths,
  key_lengths,
  output_gradient,
  query_gradient,
  key_gradient,
  value_gradient,
  mean_slopes,  ///< scratch: for each query, the product of its output and that output's gradient
  query_sums,   ///< scratch: the queries' gradient in fp32, which an engine may add to in any order
  scale,        ///< this number and the ones below are on the host
  one,
  padding_score,
  future_score,
  count,
};

using AttentionTensors = std::array<const void*, static_cast<std::size_t>(AttentionTensor::count)>;

}  // namespace millrace::detail::cuda
