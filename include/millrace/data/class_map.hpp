#pragma once

#include <concepts>
#include <millrace/core/tensor.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// Turns a datastore's labels into those of another list of classes, by name.
class ClassMap {
 public:
  /// The map changes nothing if either list is empty.
  ClassMap(const std::vector<std::string>& own, const std::vector<std::string>& wanted);

  /// A target that is not one of the datastore's labels, such as an ignored label, stays as it is.
  template <class T>
  void apply(Tensor<T>& targets) const {
    if (labels_.empty()) return;
    if constexpr (std::integral<T>) {
      for (T& target : targets) {
        const auto own = static_cast<std::size_t>(target);  // NOLINT(*-signed-char-misuse)
        if (own >= labels_.size()) continue;
        target = static_cast<T>(labels_[own]);
        if (static_cast<Index>(target) != labels_[own])
          fail<DataError>("the targets' type cannot hold the label ", labels_[own]);
      }
    } else {
      fail<DataError>(
          "the datastore's classes are not in the model's order, and only integer labels can be matched by name");
    }
  }

 private:
  std::vector<Index> labels_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/class_map.ipp>
#endif
