#pragma once

#include <algorithm>
#include <bit>
#include <millrace/backend/buffer.hpp>
#include <millrace/evaluation/evaluation_sums.hpp>
#include <vector>

// An evaluation's sums, kept on a device so that the host never waits for a batch.
namespace millrace::detail {

using DeviceCount = unsigned long long;  // NOLINT(*-runtime-int): the type that CUDA's atomicAdd takes

/// Sums of integers do not depend on their order, so an atomic addition keeps a result repeatable.
MILLRACE_PORTABLE void add_count(DeviceCount* to, DeviceCount count) {  // NOLINT(readability-non-const-parameter)
#if defined(__CUDA_ARCH__)
  atomicAdd(to, count);
#else
  __atomic_fetch_add(to, count, __ATOMIC_RELAXED);
#endif
}

/// Adds rows of scores to a dense confusion matrix, by the rules of `OutputSums::count_classes`.
template <class T>
struct CountClasses {
  const T* scores;
  const Label* labels;  // null if each score is a binary decision
  const T* decisions;
  Index classes;
  Index rows;
  Index rows_per_thread;  // Neighbouring pixels mostly fall in one cell, and then take a single addition.
  DeviceCount* matrix;

  MILLRACE_PORTABLE void operator()(Index thread) const {
    Index cell = -1;
    DeviceCount run = 0;
    for (Index row = thread * rows_per_thread; row < (thread + 1) * rows_per_thread && row < rows; ++row) {
      const Index own = cell_of(row);
      if (own != cell && cell >= 0) add_count(matrix + cell, run);
      run = own == cell ? run + 1 : 1;
      cell = own;
    }
    if (cell >= 0) add_count(matrix + cell, run);
  }

  /// It is negative for an ignored label.
  MILLRACE_PORTABLE Index cell_of(Index row) const {
    if (labels == nullptr) return (decisions[row] > T(0.5) ? 2 : 0) + (scores[row] > 0 ? 1 : 0);
    if (labels[row] < 0) return -1;
    const T* own = scores + row * classes;
    Index best = 0;
    for (Index i = 1; i < classes; ++i) best = own[best] < own[i] ? i : best;
    return labels[row] * classes + best;
  }
};

struct ClearCounts {
  DeviceCount* counts;

  MILLRACE_PORTABLE void operator()(Index i) const { counts[i] = 0; }
};

template <class T, Backend B>
class DeviceCounts {
 public:
  /// The most classes for which the matrix is kept on a device, where it then takes 32 MiB.
  static constexpr Index most_classes = 2048;

  explicit DeviceCounts(const B& backend) : backend_(backend), memory_(backend) {}

  /// `classes` is 0 for a loss without classes. `targets` is on the device, and has the loss's type.
  void add(const LossTotal* loss, const DeviceView<T>& scores, const void* targets, Index classes, bool takes_labels) {
    const bool is_first = memory_.data() == nullptr;
    if (is_first) {
      classes_ = classes;
      backend_.for_each_index(size(), ClearCounts{memory_.reserve(size())});
    }
    backend_.for_each_index(1, AddLoss{loss, reinterpret_cast<LossTotal*>(memory_.data()), is_first});
    if (classes == 0) return;
    const Index rows = scores.shape.elements() / (takes_labels ? classes : 1);
    const Index rows_per_thread = std::clamp<Index>(rows >> 16U, 1, 64);
    backend_.for_each_index(
        divide_up(rows, rows_per_thread),
        CountClasses<T>{scores.data, takes_labels ? static_cast<const Label*>(targets) : nullptr,
                        static_cast<const T*>(targets), classes, rows, rows_per_thread, memory_.data() + loss_size});
  }

  /// Waits for the device, and adds what it has counted to `sums`.
  void read_into(OutputSums& sums) const {
    if (memory_.data() == nullptr) return;
    std::vector<DeviceCount> all(to_size(size()));
    backend_.download(all.data(), memory_.data(), all.size() * sizeof(DeviceCount));
    sums.loss += LossTotal{std::bit_cast<double>(all[0]), std::bit_cast<double>(all[1])};
    for (Index cell = 0; cell < classes_ * classes_; ++cell) {
      if (const DeviceCount count = all[to_size(loss_size + cell)]; count > 0)
        sums.confusion.add(cell / classes_, cell % classes_, static_cast<Index>(count));
    }
  }

 private:
  static constexpr Index loss_size = sizeof(LossTotal) / sizeof(DeviceCount);

  Index size() const { return loss_size + classes_ * classes_; }

  B backend_;
  Index classes_ = 0;
  Buffer<DeviceCount, B> memory_;  // the loss and then the matrix, so that one download brings both
};

}  // namespace millrace::detail
