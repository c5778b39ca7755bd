#pragma once

#include <cstddef>
#include <memory>
#include <millrace/data/batch.hpp>
#include <millrace/data/views/labels.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// Picks samples so that consecutive indices cycle through the classes. Copies share the lists of indices.
class BalancedSampler {
 public:
  BalancedSampler(std::size_t size, LabelOf label_of);

  /// The source's indices of the class that `index` falls on.
  const Indices& class_at(std::size_t index) const;

  /// The source's index for `index`. Each class gives its samples in a random order, and is reshuffled when all of
  /// them have been given.
  std::size_t pick(std::size_t index, const ReadContext& context) const;

 private:
  std::size_t size_;
  std::shared_ptr<const std::vector<Indices>> classes_;
};

/// A datastore in which all classes are equally frequent: see `balance_classes`.
template <Indexed D>
class Balanced {
 public:
  explicit Balanced(Held<D> source)
      : source_(std::move(source)), sampler_(size(), [&](std::size_t i) { return sample_label(*source_, i); }) {}

  std::size_t size() const { return static_cast<std::size_t>(source_->size()); }

  auto read(std::size_t index, const ReadContext& context) const {
    return read_named(*source_, source_index(index, context), context);
  }

  const D& source() const { return *source_; }
  std::size_t source_index(std::size_t index, const ReadContext& context) const {
    return sampler_.pick(index, context);
  }

  Index label(std::size_t index) const { return sample_label(*source_, sampler_.class_at(index)[0]); }
  std::vector<std::string> class_names() const { return class_names_of(*source_); }

  static std::size_t group(std::size_t /*index*/) {
    fail<DataError>("split before balance_classes: after it, both sides would draw from the same samples");
  }

 private:
  Held<D> source_;
  BalancedSampler sampler_;
};

}  // namespace detail

/// An epoch of the same length that has each class equally often. Small classes repeat, and large ones
/// go on in the next epoch where they left off.
inline auto balance_classes() {
  return Adaptor{[]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>()) return detail::Balanced<D>(detail::hold(std::forward<Data>(data)));
  }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/balance.ipp>
#endif
