#pragma once

#include <algorithm>
#include <atomic>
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

  /// A training pass may be recorded and then dropped, so its rounding is trusted only once its update has followed.
  void round(const B& backend, const T* master, Index count, bool training) {
    copy_rounded(backend, master, values_.reserve(count), count);
    state_ = training ? State::awaiting_update : State::current;
  }

  /// Whether the copy is known to equal the rounded master weights, so that a pass need not round them.
  bool is_current() const { return state_ == State::current && !is_lent(); }

  /// The optimiser's update has written both the master weights and the copy.
  void note_update() {
    if (state_ == State::awaiting_update) state_ = State::current;
  }

  void note_write() { state_ = State::stale; }

  /// A program holds a pointer to the master weights, and may write them at any time. This call is thread-safe.
  void note_lending() const { std::atomic_ref(is_lent_).store(true, std::memory_order_relaxed); }
  bool is_lent() const { return std::atomic_ref(is_lent_).load(std::memory_order_relaxed); }

 private:
  enum class State : std::uint8_t { stale, awaiting_update, current };

  Buffer<Stored, B> values_;
  State state_ = State::stale;
  mutable bool is_lent_ = false;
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
  // NOLINTNEXTLINE(readability-non-const-parameter): the functor writes the gradients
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
