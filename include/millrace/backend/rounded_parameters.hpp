#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/backend/bf16_storage.hpp>
#include <span>
#include <type_traits>
#include <vector>

// The parameters' companions under `Precision::bf16_storage`. They have the layout of the flat buffers.
namespace millrace::detail {

/// The weight gradients that cuDNN has written in bf16, which is the only type that it writes from bf16 operands.
struct StagedGradients {
  const Bfloat16* values = nullptr;
  const std::uint8_t* is_staged = nullptr;  // for each row of the flat buffer

  MILLRACE_PORTABLE bool holds(Index row) const { return is_staged != nullptr && is_staged[row] != 0; }
};

struct ClearUnstagedGradients {
  StagedGradients staged;
  float* gradients;

  bool allows_wide_lanes() const { return wide_aligned(gradients); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    if (!staged.holds(site.x)) lanes.store(gradients + site.index, ValueOf<decltype(lanes)>(0));
  }
};

/// The grid starts at the element `first`, which starts a row.
struct WidenGradients {
  StagedGradients staged;
  float* gradients;
  Index first;
  bool accumulate;

  bool allows_wide_lanes() const { return wide_aligned(staged.values, gradients); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    if (!staged.holds(first / Grid::flat_width + site.x)) return;
    auto value = lanes.load(staged.values + first + site.index);
    if (accumulate) value += lanes.load(gradients + first + site.index);
    lanes.store(gradients + first + site.index, value);
  }
};

/// The copy of the weights that dense and convolution layers multiply by. A backend without bf16 kernels gets the same
/// rounded values as floats.
template <class T, Backend B>
class RoundedWeights {
 public:
  using Stored = std::conditional_t<HasBf16Kernels<B, T>, Bfloat16, T>;

  explicit RoundedWeights(const B& backend) : values_(backend) {}

  /// Null unless the model stores its activations in bf16.
  Stored* data() const { return values_.data(); }

  void round(const B& backend, const T* master, Index count) {
    copy_rounded(backend, master, values_.reserve(count), count);
    if (state_ == State::stale) state_ = State::rounded;
  }

  /// Whether the update has kept the copy equal to the master weights, so that a training pass need not round them. A
  /// loop without an `Optimizer` may write the weights through a pointer at any time, so its passes always round.
  bool is_maintained() const { return state_ == State::maintained; }

  void note_update() {
    if (state_ == State::rounded) state_ = State::maintained;
  }

  void note_write() { state_ = State::stale; }

 private:
  enum class State : std::uint8_t { stale, rounded, maintained };

  Buffer<Stored, B> values_;
  State state_ = State::stale;
};

/// The memory for `StagedGradients`. One launch widens them all, so no convolution needs a pass of its own for that.
template <Backend B>
class GradientStaging {
 public:
  explicit GradientStaging(const B& backend) : values_(backend), is_staged_(backend) {}

  /// Allocates for a flat buffer of `size` elements, whose `tensors` are staged.
  [[gnu::cold]] void start(const B& backend, Index size, std::span<const Interval> tensors) {
    is_started_ = true;
    if (tensors.empty()) return;
    rows_.assign(to_size(size / Grid::flat_width), 0);
    for (const Interval& tensor : tensors) {
      std::fill(rows_.begin() + tensor.begin / Grid::flat_width,
                rows_.begin() + divide_up(tensor.end, Grid::flat_width), 1);
    }
    is_staged_.assign(rows_);
    backend.template for_each<float>(Grid::flat(size), Fill<float, Bfloat16>{values_.reserve(size), 0});
  }

  bool is_started() const { return is_started_; }
  Bfloat16* data() const { return values_.data(); }
  StagedGradients staged() const { return {values_.data(), is_staged_.data()}; }

  /// Moves the staged gradients in a range of whole rows to the fp32 gradients.
  void widen(const B& backend, float* gradients, Interval range, bool accumulate) const {
    if (rows_.empty()) return;
    const auto first = rows_.begin() + range.begin / Grid::flat_width;
    const auto last = rows_.begin() + range.end / Grid::flat_width;
    if (std::find(first, last, 1) == last) return;
    backend.template for_each<float>(Grid::flat(range.size()),
                                     WidenGradients{staged(), gradients, range.begin, accumulate});
  }

 private:
  Buffer<Bfloat16, B> values_;
  Buffer<std::uint8_t, B> is_staged_;
  std::vector<std::uint8_t> rows_;  // the same on the host
  bool is_started_ = false;
};

}  // namespace millrace::detail
