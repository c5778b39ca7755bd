#pragma once

#include <concepts>
#include <cstddef>
#include <millrace/data/views/adaptor.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// One datastore after another: see `concatenate`.
template <Indexed First, Indexed Second>
class Concatenation {
  static_assert(std::same_as<ItemOf<First>, ItemOf<Second>>,
                "millrace: datastores can be concatenated only if they give the same type; transform one of them");

 public:
  Concatenation(Held<First> first, Held<Second> second)
      : first_(std::move(first)), second_(std::move(second)), border_(static_cast<std::size_t>(first_->size())) {
    const std::vector<std::string> ours = class_names_of(*first_);
    const std::vector<std::string> theirs = class_names_of(*second_);
    if (!ours.empty() && !theirs.empty() && ours != theirs) {
      fail<DataError>("cannot concatenate datastores whose labels mean different things: the classes ",
                      excerpt(joined(ours), joined(theirs)), " against ", excerpt(joined(theirs), joined(ours)));
    }
  }

  std::size_t size() const { return border_ + static_cast<std::size_t>(second_->size()); }

  auto read(std::size_t index, const ReadContext& context) const {
    return at(index, [&](const auto& data, std::size_t i) { return read_item(data, i, context); });
  }

  auto read(std::size_t index) const
    requires requires(const First first, const Second second) { first.read(index), second.read(index); }
  {
    return at(index, [](const auto& data, std::size_t i) { return data.read(i); });
  }

  Index label(std::size_t index) const {
    return at(index, [](const auto& data, std::size_t i) { return sample_label(data, i); });
  }

  std::size_t group(std::size_t index) const {
    return 2 * at(index, [](const auto& data, std::size_t i) { return sample_group(data, i); }) +
           (index < border_ ? 0 : 1);
  }

  std::string name(std::size_t index) const {
    return at(index, [](const auto& data, std::size_t i) { return sample_name(data, i); }) +
           (index < border_ ? " of the first datastore" : " of the second datastore");
  }

  std::vector<std::string> class_names() const {
    const std::vector<std::string> names = class_names_of(*first_);
    return names.empty() ? class_names_of(*second_) : names;
  }

 private:
  auto at(std::size_t index, const auto& visit) const {
    check_index(index, size());
    return index < border_ ? visit(*first_, index) : visit(*second_, index - border_);
  }

  Held<First> first_;
  Held<Second> second_;
  std::size_t border_;
};

}  // namespace detail

/// The samples of `first`, then those of `second`, and so on.
template <class First, class Second, class... Rest>
auto concatenate(First&& first, Second&& second, Rest&&... rest) {
  using A = detail::Store<First>;
  using B = detail::Store<Second>;
  if constexpr (detail::require_indexed<A>() && detail::require_indexed<B>()) {
    detail::Concatenation<A, B> both(detail::hold(std::forward<First>(first)),
                                     detail::hold(std::forward<Second>(second)));
    if constexpr (sizeof...(Rest) == 0) {
      return both;
    } else {
      return concatenate(std::move(both), std::forward<Rest>(rest)...);
    }
  }
}

/// The same as a step of a chain: `first | concatenate(second)`.
template <class Second>
auto concatenate(Second second) {
  return Adaptor{
      [second = std::move(second)]<class Data>(Data&& data) { return concatenate(std::forward<Data>(data), second); }};
}

}  // namespace millrace
