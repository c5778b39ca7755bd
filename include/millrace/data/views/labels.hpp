#pragma once

#include <cmath>
#include <cstddef>
#include <map>
#include <millrace/core/permutation.hpp>
#include <millrace/data/batch.hpp>
#include <millrace/data/views/subset.hpp>
#include <string>
#include <utility>
#include <vector>

// Views that go by class. They read no sample where the datastore has `label(index)`, as the built-in ones do.
namespace millrace {

struct LabelCount {
  std::string name;  ///< the class's, or else its label
  std::size_t count = 0;

  friend bool operator==(const LabelCount&, const LabelCount&) = default;
};

namespace detail {

using Indices = std::vector<std::size_t>;

template <class D>
std::map<Index, Indices> indices_by_label(const D& data) {
  std::map<Index, Indices> classes;
  for (std::size_t i = 0; std::cmp_less(i, data.size()); ++i) classes[sample_label(data, i)].push_back(i);
  return classes;
}

/// A sample's group's place in a random order of its class's groups. A group is of its first sample's class.
struct Standing {
  std::size_t place;
  std::size_t groups;     // in its class
  std::size_t preceding;  // the groups of the classes before it
};

template <class D>
std::vector<Standing> standings(const D& data, bool by_label, const Random& random) {
  struct Members {
    Index label;
    std::size_t rank;
  };
  const auto size = static_cast<std::size_t>(data.size());
  std::map<std::size_t, Members> groups;
  std::map<Index, Standing> classes;
  std::vector<Members> group_of(size);
  for (std::size_t i = 0; i < size; ++i) {
    const auto [found, is_new] = groups.try_emplace(sample_group(data, i));
    if (is_new) {
      if constexpr (std::integral<decltype(ItemOf<D>::target)>)
        found->second.label = by_label ? sample_label(data, i) : 0;
      found->second.rank = classes[found->second.label].groups++;
    }
    group_of[i] = found->second;
  }
  for (std::size_t preceding = 0; auto& [label, counts] : classes)
    counts.preceding = std::exchange(preceding, preceding + counts.groups);

  std::vector<Standing> all(size);
  for (std::size_t i = 0; i < size; ++i) {
    all[i] = classes[group_of[i].label];
    all[i].place =
        Permutation(all[i].groups, random.branch(static_cast<std::uint64_t>(group_of[i].label)))(group_of[i].rank);
  }
  return all;
}

template <class D>
std::pair<Selection<D>, Selection<D>> sides_of(const Held<D>& source, const std::vector<Standing>& all,
                                               const auto& is_first) {
  Indices first;
  Indices second;
  for (std::size_t i = 0; i < all.size(); ++i) (is_first(all[i]) ? first : second).push_back(i);
  return {Selection<D>(source, std::move(first)), Selection<D>(source, std::move(second))};
}

}  // namespace detail

/// The number of samples of each class, in the order of the labels. A named class with none is listed too.
template <class D>
std::vector<LabelCount> count_each_label(const D& data) {
  std::vector<LabelCount> counts;
  if constexpr (detail::require_indexed<D>()) {
    const std::vector<std::string> names = class_names_of(data);
    auto classes = detail::indices_by_label(data);
    for (std::size_t label = 0; label < names.size(); ++label) classes.try_emplace(detail::to_index(label));
    for (const auto& [label, members] : classes) {
      counts.push_back({detail::to_size(label) < names.size() ? names[detail::to_size(label)] : detail::digits(label),
                        members.size()});
    }
  }
  return counts;
}

/// Like `split`, but it takes `fraction` of each class. A class of two or more is on both sides.
template <class Data>
auto split_each_label(Data&& data, double fraction, Seed seed = 0) {
  using D = detail::Store<Data>;
  if constexpr (detail::require_indexed<D>()) {
    static_assert(std::integral<decltype(ItemOf<D>::target)>,
                  "millrace: split_each_label needs integer labels; use split");
    detail::check_option(fraction >= 0 && fraction <= 1, "a split's fraction", fraction, "from 0 to 1");
    const auto source = detail::hold(std::forward<Data>(data));
    return detail::sides_of(
        source, detail::standings(*source, true, Random(seed).branch("split")), [&](const detail::Standing& s) {
          const auto groups = static_cast<double>(s.groups);
          const double share = std::round(fraction * groups);
          return static_cast<double>(s.place) <
                 (fraction > 0 && fraction < 1 ? std::max(std::min(share, groups - 1), 1.0) : share);
        });
  }
}

/// `folds` pairs of a part to fit and a part to hold out. Each sample is held out once. Classes are
/// spread evenly over the folds, and a `group` stays together.
template <class Data>
auto k_fold(Data&& data, Extent folds, Seed seed = 0) {
  using D = detail::Store<Data>;
  if constexpr (detail::require_indexed<D>()) {
    detail::check_option(folds >= 2, "the number of folds", folds, "at least 2");
    const auto source = detail::hold(std::forward<Data>(data));
    const auto all = detail::standings(*source, true, Random(seed).branch("folds"));
    std::vector<std::pair<Selection<D>, Selection<D>>> pairs;
    for (Index fold = 0; fold < folds; ++fold) {
      pairs.push_back(detail::sides_of(source, all, [&](const detail::Standing& s) {
        return detail::to_index(s.preceding + s.place) % folds != fold;
      }));
      if (pairs.back().second.size() == 0)
        detail::fail<DataError>("there are too few samples, or groups of them, for ", folds, " folds");
    }
    return pairs;
  }
}

/// A datastore in which every class is as frequent: see `balance_classes`.
template <Indexed D>
class Balanced {
 public:
  explicit Balanced(detail::Held<D> source) : source_(std::move(source)) {
    std::vector<detail::Indices> classes;
    for (auto& [label, members] : detail::indices_by_label(*source_)) classes.push_back(std::move(members));
    classes_ = std::make_shared<const std::vector<detail::Indices>>(std::move(classes));
  }

  std::size_t size() const { return static_cast<std::size_t>(source_->size()); }

  /// Each class deals out its samples in a random order, and starts on another when they are used up.
  auto read(std::size_t index, const ReadContext& context) const {
    const detail::Indices& members = class_at(index);
    const std::size_t per_epoch = (size() + classes_->size() - 1) / classes_->size();
    const std::size_t dealt = detail::to_size(context.epoch) * per_epoch + index / classes_->size();
    const Random deal = Random(context.seed).branch("balance").branch(members[0]).branch(dealt / members.size());
    const std::size_t chosen = members[detail::Permutation(members.size(), deal)(dealt % members.size())];
    try {
      return read_item(*source_, chosen, context);
    } catch (...) {
      detail::rethrow_about(sample_name(*source_, chosen));
    }
  }

  Index label(std::size_t index) const { return sample_label(*source_, class_at(index)[0]); }
  std::vector<std::string> class_names() const { return class_names_of(*source_); }

  static std::size_t group(std::size_t /*index*/) {
    detail::fail<DataError>("split before balance_classes: after it, both sides would draw from the same samples");
  }

 private:
  const detail::Indices& class_at(std::size_t index) const {
    detail::check_index(index, size());
    return (*classes_)[index % classes_->size()];
  }

  detail::Held<D> source_;
  std::shared_ptr<const std::vector<detail::Indices>> classes_;
};

/// An epoch of the same length that has each class equally often. Small classes repeat, and large ones
/// go on in the next epoch where they left off.
inline auto balance_classes() {
  return Adaptor{[]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>()) return Balanced<D>(detail::hold(std::forward<Data>(data)));
  }};
}

}  // namespace millrace
