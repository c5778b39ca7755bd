#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/data/views/combine.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

template <class Item>
auto as_tuple(Item item) {
  if constexpr (is_tuple<Item>) {
    return item;
  } else {
    return std::tuple<Item>(std::move(item));
  }
}

/// Datastores side by side: see `zip`. Its samples have the names and the groups of the first.
template <Indexed First, Indexed Second>
class Zipped : public Wrapper<First> {
 public:
  Zipped(Held<First> first, Held<Second> second) : Wrapper<First>(std::move(first)), second_(std::move(second)) {
    if (std::cmp_not_equal(this->size(), second_->size()))
      fail<DataError>("cannot zip a datastore of ", this->size(), " items with one of ", second_->size());
    check_rows_match(this->source(), *second_);
    warn_of_lost_names(*second_);
  }

  auto read(std::size_t index, const ReadContext& context) const {
    auto first = as_tuple(input_of(read_item(this->source(), index, context.nested(0))));
    return std::tuple_cat(std::move(first), as_tuple(input_of(read_item(*second_, index, context.nested(1)))));
  }

  auto read(std::size_t index) const
    requires requires(const First first, const Second second) { first.read(index), second.read(index); }
  {
    auto first = as_tuple(input_of(this->source().read(index)));
    return std::tuple_cat(std::move(first), as_tuple(input_of(second_->read(index))));
  }

  /// A source of samples names its own labels, which are left out here.
  std::vector<std::string> class_names() const {
    return is_sample<ItemOf<First>> ? std::vector<std::string>() : class_names_of(this->source());
  }

 private:
  Held<Second> second_;
};

}  // namespace detail

/// Makes a `std::tuple` of item `i` of each datastore, for `combine`. Each gives tensors, numbers, or samples of which
/// only the input is taken, and each makes its own random draws. The class names are those of the first.
template <class First, class Second, class... Rest>
auto zip(First&& first, Second&& second, Rest&&... rest) {
  using A = detail::Store<First>;
  using B = detail::Store<Second>;
  if constexpr (detail::require_indexed<A>() && detail::require_indexed<B>()) {
    detail::Zipped<A, B> both(detail::hold(std::forward<First>(first)), detail::hold(std::forward<Second>(second)));
    if constexpr (sizeof...(Rest) == 0) {
      return both;
    } else {
      return millrace::zip(std::move(both), std::forward<Rest>(rest)...);
    }
  }
}

}  // namespace millrace
