#pragma once

#include <cstdint>
#include <millrace/backend/batched_attention.hpp>
#include <millrace/backend/cuda/attention_plans.hpp>
#include <millrace/backend/cuda/device_memory.hpp>
#include <vector>

namespace millrace::detail::cuda {

/// Fills the real steps of a batch with uniform noise, and the padding with zeros.
struct FillWithNoise {
  Bfloat16* to;
  PaddedRows rows;
  Index width;
  float bound;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const std::uint64_t bits = derive_key(static_cast<std::uint64_t>(width), static_cast<std::uint64_t>(i));
    const float noise = static_cast<float>(bits >> 40U) / (1U << 23U) - 1;
    to[i] = Bfloat16(rows.is_padding(i / width) ? 0 : bound * noise);
  }
};

/// The first sample has some padding, the second has none, the third has one step, and the others vary.
struct FillWithLengths {
  Length* to;
  Index steps;

  MILLRACE_PORTABLE void operator()(Index sample) const {
    const Index padding = sample == 0 ? (steps + 2) / 3 : (sample - 1) * (sample == 2 ? steps - 1 : 37) % steps;
    to[sample] = static_cast<Length>(steps - padding);
  }
};

/// The error that a vector may have, in root mean square: a share of the expected vector's own, and a floor.
struct Tolerance {
  float share;
  float floor;
};

/// Raises a flag if one of a real step's vectors is too far from the expected vector, or is not a number.
template <class S>
struct FlagDifference {
  const S* actual;
  const S* expected;
  PaddedRows rows;
  Index vectors_per_sample;
  Index vectors_per_step;  // that follow each other in memory
  Index width;
  Tolerance tolerance;
  std::uint32_t* flag;

  MILLRACE_PORTABLE void operator()(Index vector) const {
    if (vector / vectors_per_step % rows.steps >= rows.length_of(vector / vectors_per_sample)) return;
    float excess = 0;
    for (Index i = vector * width; i < (vector + 1) * width; ++i) {
      const auto wanted = static_cast<float>(expected[i]);
      const float error = static_cast<float>(actual[i]) - wanted;
      const float allowed = tolerance.share * wanted;
      excess += error * error - allowed * allowed - tolerance.floor * tolerance.floor;
    }
    if (!(excess <= 0)) *flag = 1;
  }
};

/// Compares a fused pass of attention with the unfused pass. The inputs are noise, because real ones can hide a fault:
/// a new model attends almost evenly, a gradient may be zero, and a batch may have no padding.
template <class B>
class AttentionTrial {
 public:
  /// The trial has the shape of `real`, and overwrites its results.
  AttentionTrial(const B& backend, const Bf16Attention& real, bool is_backward, float* workspace)
      : backend_(backend), is_backward_(is_backward), workspace_(workspace), expected_(real), actual_(real) {
    if (real.rows.lengths != nullptr) expected_.rows.lengths = uneven_lengths();
    expected_.projected = noise(3 * real.width(), 2);
    expected_.output = allocate<Bfloat16>(steps() * real.width());
    expected_.log_sums = allocate<float>(steps() * real.heads);
    if (is_backward) {
      expected_.output_gradient = noise(real.width(), 1);
      expected_.projected_gradient = allocate<Bfloat16>(steps() * 3 * real.width());
    }
    const BatchedAttention<float, Bfloat16, B> unfused(backend, expected_, workspace);
    unfused.forward();
    if (is_backward) unfused.backward();

    actual_ = expected_;
    if (is_backward) {
      actual_.projected_gradient = real.projected_gradient;
    } else {
      actual_.output = real.output;
      actual_.log_sums = real.log_sums;
    }
  }

  /// `run` gives false if cuDNN refuses to run the pass.
  Verdict judge(FunctionRef<bool(const Bf16Attention&)> run, bool must_repeat) {
    // NaNs show whatever the pass fails to write, or reads before writing.
    poison(workspace_, steps() * (actual_.width() + actual_.heads));
    if (is_backward_) {
      poison(actual_.projected_gradient, steps() * 3 * actual_.width());
    } else {
      poison(actual_.output, steps() * actual_.width());
      poison(actual_.log_sums, steps() * actual_.heads);
    }
    if (!run(actual_)) return Verdict::refused;
    // Rounding the weights and their gradients to bf16 takes up to a third of this tolerance in the test double.
    if (!agree({.share = 0.05F, .floor = 0.015F}, {.share = 0, .floor = 0.03F})) return Verdict::wrong;
    if (!must_repeat) return Verdict::passed;
    return run(expected_) && agree({}, {}) ? Verdict::passed : Verdict::unrepeatable;
  }

 private:
  Index steps() const { return expected_.samples * expected_.rows.steps; }

  template <class T>
  T* allocate(Index count) {
    return static_cast<T*>(blocks_.emplace_back(backend_.allocate(to_size(count) * sizeof(T))).data());
  }

  template <class T>
  void poison(T* array, Index count) const {
    check(cudaMemsetAsync(array, 0xFF, to_size(count) * sizeof(T), backend_.queue().stream()), "fill memory");
  }

  const Bfloat16* noise(Index width, float bound) {
    auto* values = allocate<Bfloat16>(steps() * width);
    backend_.for_each_index(steps() * width, FillWithNoise{values, expected_.rows, width, bound});
    return values;
  }

  const Length* uneven_lengths() {
    auto* lengths = allocate<Length>(expected_.samples);
    backend_.for_each_index(expected_.samples, FillWithLengths{lengths, expected_.rows.steps});
    return lengths;
  }

  bool agree(const Tolerance& of_heads, const Tolerance& of_log_sums) {
    const Bf16Attention& a = actual_;
    std::uint32_t differs = 0;
    auto* flag = allocate<std::uint32_t>(1);
    check(cudaMemsetAsync(flag, 0, sizeof differs, backend_.queue().stream()), "clear memory");
    const auto compare = [&]<class S>(const S* actual, const S* expected, Index parts, Index per_step, Index width,
                                      const Tolerance& tolerance) {
      const Index per_sample = parts * a.heads * a.rows.steps;
      backend_.for_each_index(a.samples * per_sample, FlagDifference<S>{actual, expected, a.rows, per_sample, per_step,
                                                                        width, tolerance, flag});
    };
    if (is_backward_) {
      compare(a.projected_gradient, expected_.projected_gradient, 3, 3 * a.heads, a.head_width, of_heads);
    } else {
      compare(a.output, expected_.output, 1, a.heads, a.head_width, of_heads);
      compare(a.log_sums, expected_.log_sums, 1, 1, 1, of_log_sums);
    }
    backend_.download(&differs, flag, sizeof differs);
    return differs == 0;
  }

  const B& backend_;
  bool is_backward_;
  float* workspace_;
  std::vector<DeviceMemory> blocks_;
  Bf16Attention expected_;
  Bf16Attention actual_;  // has the same inputs
};

}  // namespace millrace::detail::cuda
