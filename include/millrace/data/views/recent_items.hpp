#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <millrace/data/views/cache.hpp>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <variant>

namespace millrace::detail {

/// A least-recently-used cache with a memory budget. Threads that want the same item wait for a single read of it.
/// A `Note` is something small that is worked out from an item, and is kept for as long as the item is.
template <Indexed D, class Note = std::monostate>
class RecentItems {
 public:
  RecentItems(Held<D> source, std::size_t budget) : source_(std::move(source)), budget_(budget) {}

  const D& source() const { return *source_; }

  std::shared_ptr<const ItemOf<D>> get(std::size_t index) {
    const std::shared_ptr<Entry> entry = filled_entry(index);
    return {entry, &*entry->item};
  }

  /// An item and its note, which `annotate(item)` gives when it is first wanted. The item's pointer keeps both alive.
  std::pair<std::shared_ptr<const ItemOf<D>>, const Note*> get(std::size_t index, const auto& annotate) {
    const std::shared_ptr<Entry> entry = filled_entry(index);
    const std::lock_guard annotating(entry->mutex);
    if (!entry->note) entry->note = annotate(*entry->item);
    return {{entry, &*entry->item}, &*entry->note};
  }

 private:
  struct Entry {
    std::size_t index = 0;
    std::size_t bytes = 0;
    bool evicted = false;
    std::mutex mutex;
    std::optional<ItemOf<D>> item;
    std::optional<Note> note;
  };
  using Entries = std::list<std::shared_ptr<Entry>>;

  std::shared_ptr<Entry> filled_entry(std::size_t index) {
    std::shared_ptr<Entry> entry = entry_for(index);
    const std::lock_guard reading(entry->mutex);
    if (!entry->item) {
      entry->item = read_item(*source_, index);
      account_for(*entry);
    }
    return entry;
  }

  std::shared_ptr<Entry> entry_for(std::size_t index) {
    const std::lock_guard lock(mutex_);
    if (const auto known = places_.find(index); known != places_.end()) {
      newest_first_.splice(newest_first_.begin(), newest_first_, known->second);
    } else {
      newest_first_.push_front(std::make_shared<Entry>());
      newest_first_.front()->index = index;
      places_[index] = newest_first_.begin();
    }
    return newest_first_.front();
  }

  /// The newest few items always stay. Otherwise an image larger than the budget would be read for each patch.
  void account_for(Entry& entry) {
    const std::lock_guard lock(mutex_);
    if (!entry.evicted) used_ += entry.bytes = bytes_held_by(*entry.item);
    for (; used_ > budget_ && newest_first_.size() > fewest; newest_first_.pop_back()) {
      Entry& oldest = *newest_first_.back();
      oldest.evicted = true;
      used_ -= oldest.bytes;
      places_.erase(oldest.index);
    }
  }

  static constexpr std::size_t fewest = 4;

  Held<D> source_;
  std::size_t budget_;
  std::size_t used_ = 0;
  std::mutex mutex_;
  Entries newest_first_;
  std::unordered_map<std::size_t, typename Entries::iterator> places_;
};

}  // namespace millrace::detail
