#pragma once

#include <cstddef>
#include <functional>
#include <millrace/data/views/adaptor.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

using Indices = std::vector<std::size_t>;

/// Maps an index of a `Selection` to an index of its source.
using IndexMap = std::function<std::size_t(std::size_t)>;

/// Maps `i` to `indices[i]`. Each of the indices must be below `source_size`.
IndexMap listed_indices(Indices indices, std::size_t source_size);

/// Maps `i` to `first + i`.
IndexMap consecutive_indices(std::size_t first);

/// Maps [0, size) onto itself in a random order.
IndexMap shuffled_indices(std::size_t size, const Random& random);

}  // namespace detail

/// Some of a datastore's samples, in some order. `subset`, `shuffle`, `partition` and `split` all give
/// this type, so their results can share a variable.
template <Indexed D>
class Selection {
 public:
  /// `pick(i)` is the source's index for sample `i`.
  Selection(detail::Held<D> source, std::size_t size, std::function<std::size_t(std::size_t)> pick)
      : source_(std::move(source)), size_(size), pick_(std::move(pick)) {}

  Selection(detail::Held<D> source, std::vector<std::size_t> indices)
      : source_(std::move(source)),
        size_(indices.size()),
        pick_(detail::listed_indices(std::move(indices), static_cast<std::size_t>(source_->size()))) {}

  std::size_t size() const { return size_; }

  auto read(std::size_t index, const ReadContext& context) const {
    return read_item(*source_, source_index(index), context);
  }

  auto read(std::size_t index) const
    requires requires(const D data) { data.read(index); }
  {
    return source_->read(source_index(index));
  }

  auto read_batch(std::span<const std::size_t> indices) const
    requires requires(const D data, std::vector<std::size_t> picked) { data.read_batch(picked); }
  {
    std::vector<std::size_t> picked(indices.size());
    for (std::size_t i = 0; i < picked.size(); ++i) picked[i] = source_index(indices[i]);
    return source_->read_batch(picked);
  }

  auto read_region(std::size_t index, const ReadContext& context, const auto& choose) const
    requires requires(const D data) { data.read_region(index, context, choose); }
  {
    return source_->read_region(source_index(index), context, choose);
  }

  void read_into(std::size_t index, auto* input, auto* target) const
    requires requires(const D data) { data.read_into(index, input, target); }
  {
    source_->read_into(source_index(index), input, target);
  }

  auto feedback() const
    requires detail::FeedsBack<D>
  {
    return source_->feedback();
  }

  double weight(std::size_t index) const
    requires detail::HasWeights<D>
  {
    return source_->weight(source_index(index));
  }

  Index label(std::size_t index) const { return sample_label(*source_, source_index(index)); }

  /// Where a sample is in the source.
  std::size_t source_index(std::size_t index) const {
    detail::check_index(index, size_);
    return pick_(index);
  }

  std::size_t group(std::size_t index) const { return sample_group(*source_, source_index(index)); }
  std::string name(std::size_t index) const { return sample_name(*source_, source_index(index)); }
  std::vector<std::string> class_names() const { return class_names_of(*source_); }

  /// Internal.
  const D& source() const { return *source_; }

 private:
  detail::Held<D> source_;
  std::size_t size_;
  std::function<std::size_t(std::size_t)> pick_;
};

namespace detail {

template <class D>
Selection<D> stretch_of(const Held<D>& source, Interval stretch) {
  return {source, to_size(stretch.size()), consecutive_indices(to_size(stretch.begin))};
}

}  // namespace detail

/// The samples at `indices`, in that order. An index may repeat.
inline auto subset(std::vector<std::size_t> indices) {
  return Adaptor{[indices = std::move(indices)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>()) return Selection<D>(detail::hold(std::forward<Data>(data)), indices);
  }};
}

/// The samples from `begin` up to, but not including, `end`.
inline auto subset(Extent begin, Extent end) {
  return Adaptor{[stretch = detail::Interval{begin, end}]<class Data>(Data&& data) {
    if constexpr (detail::require_indexed<detail::Store<Data>>()) {
      const auto source = detail::hold(std::forward<Data>(data));
      if (stretch.begin < 0 || stretch.size() < 0 || std::cmp_greater(stretch.end, source->size())) {
        detail::fail<DataError>("cannot take samples ", stretch.begin, " to ", stretch.end, " from a datastore of ",
                                source->size());
      }
      return detail::stretch_of(source, stretch);
    }
  }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/subset.ipp>
#endif
