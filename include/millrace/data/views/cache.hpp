#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <millrace/data/views/adaptor.hpp>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

template <class Item>
std::size_t bytes_held_by(const Item& item) {
  if constexpr (is_sample<Item>) {
    return bytes_held_by(item.input) + bytes_held_by(item.target);
  } else if constexpr (is_tuple<Item>) {
    return with_parts(item, [](const auto&... parts) { return (bytes_held_by(parts) + ...); });
  } else if constexpr (is_tensor<Item>) {
    return sizeof(Item) + item.size() * sizeof(typename Item::value_type) + 96;  // and the allocator's share
  } else {
    return sizeof(Item);
  }
}

template <class Item>
Item copy_of(const Item& item, const ReadContext& context) {
  if constexpr (is_sample<Item>) {
    return {copy_of(item.input, context), copy_of(item.target, context)};
  } else if constexpr (is_tuple<Item>) {
    return map_parts(item, [&](const auto& part) { return copy_of(part, context); });
  } else if constexpr (is_tensor<Item>) {
    Item copy = context.tensor<typename Item::value_type>(item.shape());
    std::copy(item.begin(), item.end(), copy.begin());
    return copy;
  } else {
    return item;
  }
}

/// Items that are set once, and then read with no lock. Nothing is ever evicted: when every sample
/// is read once an epoch in random order, no policy beats keeping the first items that fit.
template <class Item>
class CacheSlots {
 public:
  CacheSlots(std::size_t size, std::size_t budget) : slots_(size), budget_(budget) {}
  CacheSlots(const CacheSlots&) = delete;
  CacheSlots& operator=(const CacheSlots&) = delete;
  ~CacheSlots() {
    for (const auto& slot : slots_) delete slot.load();
  }

  const Item* find(std::size_t index) const { return slots_[index].load(std::memory_order_acquire); }

  /// Gives false if there is no room.
  bool offer(std::size_t index, const Item& item) {
    const std::size_t bytes = bytes_held_by(item);
    for (std::size_t used = used_.load();;) {
      if (bytes > budget_ - used) return false;
      if (used_.compare_exchange_weak(used, used + bytes)) break;
    }
    auto copy = std::make_unique<const Item>(item);
    if (const Item* empty = nullptr; slots_[index].compare_exchange_strong(empty, copy.get())) {
      static_cast<void>(copy.release());
    } else {
      used_ -= bytes;
    }
    return true;
  }

  std::size_t bytes() const { return used_; }

 private:
  std::vector<std::atomic<const Item*>> slots_;
  std::size_t budget_;
  std::atomic<std::size_t> used_ = 0;
};

/// A datastore that remembers its source's items: see `cache`. Copies share the memory.
template <Indexed D>
class Cached : public Wrapper<D> {
  static_assert(
      requires(const D data) { data.read(0); },
      "millrace: a cache would freeze this view's random draws; put cache() before the random steps");

 public:
  Cached(Held<D> source, std::size_t budget)
      : Wrapper<D>(std::move(source)), slots_(std::make_shared<CacheSlots<ItemOf<D>>>(this->size(), budget)) {}

  ItemOf<D> read(std::size_t index, const ReadContext& context = {}) const {
    check_index(index, this->size());
    if (const ItemOf<D>* kept = slots_->find(index)) {
      ItemOf<D> copy = copy_of(*kept, context);
      context.finished(cache_hit_stage);
      return copy;
    }
    ItemOf<D> item = read_item(this->source(), index, context);
    context.finished("reading");
    context.finished(slots_->offer(index, item) ? cache_fill_stage : cache_full_stage);
    return item;
  }

  Index label(std::size_t index) const { return sample_label(this->source(), index); }

  /// The memory in use, not counting one pointer for each sample.
  std::size_t bytes() const { return slots_->bytes(); }

 private:
  std::shared_ptr<CacheSlots<ItemOf<D>>> slots_;
};

}  // namespace detail

/// Keeps items in memory as they are first read, up to `memory_limit` bytes. The others are read each time.
inline auto cache(std::size_t memory_limit = std::size_t{1} << 30U) {
  return Adaptor{[=]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::Cached<D>(detail::hold(std::forward<Data>(data)), memory_limit);
  }};
}

}  // namespace millrace
