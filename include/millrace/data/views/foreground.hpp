#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <millrace/core/random.hpp>
#include <millrace/core/tensor.hpp>
#include <optional>
#include <vector>

namespace millrace::detail {

/// Says where a mask's labels above 0 are. It counts each class in blocks of the mask, so it is far smaller than a list
/// of the voxels, and a draw reads only one block.
class ForegroundIndex {
 public:
  ForegroundIndex() = default;

  template <class T>
  ForegroundIndex(const Tensor<T>& mask, std::optional<int> ignored) {
    std::vector<Block>* blocks = nullptr;
    Index previous = 0;
    for (Index i = 0; i < to_index(mask.size()); ++i) {
      const Index label = label_at(mask, i);
      if (label <= 0 || label == ignored) continue;
      if (label != previous) blocks = &classes_[label];
      previous = label;
      const Index begin = i - i % block_size;
      if (blocks->empty() || blocks->back().begin != begin)
        blocks->push_back({begin, blocks->empty() ? 0 : blocks->back().total});
      ++blocks->back().total;
    }
  }

  bool empty() const { return classes_.empty(); }

  /// Draws one of the mask's classes, and then one of that class's voxels. Returns its place among the mask's values.
  template <class T>
  Index draw(const Tensor<T>& mask, Random& random) const {
    const auto& [label, blocks] = *std::next(classes_.begin(), random.integer(0, std::ssize(classes_) - 1));
    const Index wanted = random.integer(0, blocks.back().total - 1);
    const auto block =
        std::partition_point(blocks.begin(), blocks.end(), [&](const Block& other) { return other.total <= wanted; });
    Index seen = block == blocks.begin() ? 0 : block[-1].total;
    for (Index i = block->begin;; ++i) {
      if (label_at(mask, i) == label && seen++ == wanted) return i;
    }
  }

 private:
  static constexpr Index block_size = 1024;

  struct Block {
    Index begin;
    Index total;  // the class's voxels in this block and in those before it
  };

  template <class T>
  static Index label_at(const Tensor<T>& mask, Index i) {
    return static_cast<Index>(mask[i]);
  }

  std::map<Index, std::vector<Block>> classes_;
};

}  // namespace millrace::detail
