#pragma once

#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/data/batch.hpp>
#include <optional>
#include <vector>

namespace millrace::detail {

/// The most items that `prefetch_items` holds at once.
inline constexpr std::size_t prefetch_buffer_size = 272;

using ItemStep = FunctionRef<void(std::size_t index, std::size_t place)>;

/// Calls `read` for each index on worker threads, and then `visit` in order on the calling thread. `place` says where
/// the item waits in the caller's buffer. If `read` threw, `failed` is called inside a `catch` in place of `visit`.
void prefetch_items(std::size_t count, ItemStep read, ItemStep visit, FunctionRef<void(std::size_t index)> failed);

/// Reads each item once, on all the cores, and calls `visit(index, item)` in order on the calling thread.
/// For an indexed item that cannot be read, `failed(index)` is called inside a `catch`.
template <class D>
void read_all(const D& data, const auto& visit, [[maybe_unused]] const auto& failed) {
  if constexpr (Stream<D>) {
    auto reader = open_stream(data);
    for (std::size_t index = 0; auto item = reader.next(); ++index) visit(index, *item);
  } else {
    std::vector<std::optional<ItemOf<D>>> items(prefetch_buffer_size);
    prefetch_items(
        static_cast<std::size_t>(data.size()),
        [&](std::size_t index, std::size_t place) {
          items[place].reset();
          items[place] = read_item(data, index);
        },
        [&](std::size_t index, std::size_t place) { visit(index, *items[place]); }, failed);
  }
}

/// The same, but an item that cannot be read throws a `DataError` that names the item.
template <class D>
void read_all(const D& data, const auto& visit) {
  read_all(data, visit, [&](std::size_t index) { rethrow_about(sample_name(data, index)); });
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/read_all.ipp>
#endif
