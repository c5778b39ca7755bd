#pragma once

#include <cstdint>
#include <millrace/backend/weight_cache.hpp>
#include <millrace/core/host_memory.hpp>
#include <mutex>
#include <utility>
#include <vector>

namespace millrace::detail {

struct WeightCache::Entries {
  struct Entry {
    const void* source;
    Form form;
    HostMemory memory{};
    bool is_current = false;
  };

  /// Passes ask for their arrays in the same order each time, so the search starts after the last one that was found.
  Entry& find_or_add(const void* source, const Form& form) {
    for (std::size_t tried = 0; tried < all.size(); ++tried) {
      if (++last >= all.size()) last = 0;
      if (all[last].source == source && all[last].form == form) return all[last];
    }
    last = all.size();
    return all.emplace_back(Entry{source, form});
  }

  std::mutex mutex;
  std::vector<Entry> all;
  std::size_t last = 0;
};

MILLRACE_API WeightCache::WeightCache() : entries_(std::make_unique<Entries>()) {}
MILLRACE_API WeightCache::~WeightCache() = default;

MILLRACE_HOT_API void WeightCache::invalidate() {
  const std::lock_guard lock(entries_->mutex);
  for (Entries::Entry& entry : entries_->all) entry.is_current = false;
}

MILLRACE_API void WeightCache::clear() {
  const std::lock_guard lock(entries_->mutex);
  entries_->all.clear();
}

/// `fill` runs without the lock, because it takes the backend's. If two threads fill the same array, the first wins.
MILLRACE_HOT_API const void* WeightCache::get_bytes(const void* source, const Form& form, std::size_t bytes,
                                                    FunctionRef<void(void*)> fill) {
  std::unique_lock lock(entries_->mutex);
  Entries::Entry* entry = &entries_->find_or_add(source, form);
  if (entry->is_current) return entry->memory.data();
  HostMemory memory = std::exchange(entry->memory, {});
  lock.unlock();
  memory.reserve(bytes);
  fill(memory.data());
  lock.lock();
  entry = &entries_->find_or_add(source, form);
  if (!std::exchange(entry->is_current, true)) entry->memory = std::move(memory);
  return entry->memory.data();
}

}  // namespace millrace::detail
