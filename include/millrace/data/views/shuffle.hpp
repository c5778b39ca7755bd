#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/data/views/subset.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace {

/// The samples in one fixed random order. Training needs no such view: the loader draws a new order every epoch.
inline auto shuffle(Seed seed = 0) {
  return Adaptor{[random = Random(seed).branch("shuffle")]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (Indexed<D>) {
      const auto source = detail::hold(std::forward<Data>(data));
      const auto size = static_cast<std::size_t>(source->size());
      return Selection<D>(source, size, detail::shuffled_indices(size, random));
    } else if constexpr (detail::require_mini_batchable<D>()) {
      static_assert(Shuffleable<D>,
                    "millrace: this stream is not Shuffleable; put it through buffered_shuffle(size), or add "
                    "`shuffled(std::uint64_t seed) const`, which gives a stream");
      if constexpr (Shuffleable<D>) return static_cast<const D&>(data).shuffled(random.seed());
    }
  }};
}

namespace detail {

/// A stream whose samples wait in a buffer, and leave it at random.
template <Stream D>
class BufferedShuffle {
 public:
  class Reader {
   public:
    Reader(const BufferedShuffle& view, const ReadContext& context)
        : source_(open_stream(*view.source_, context)), capacity_(view.capacity_), random_(view.seed_) {}

    std::optional<ItemOf<D>> next() {
      while (!ended_ && buffer_.size() < capacity_) {
        auto item = source_.next();
        ended_ = !item;
        if (item) buffer_.push_back(std::move(*item));
      }
      if (buffer_.empty()) return std::nullopt;
      std::swap(buffer_[random_.bits() % buffer_.size()], buffer_.back());
      std::optional<ItemOf<D>> item = std::move(buffer_.back());
      buffer_.pop_back();
      return item;
    }

   private:
    ReaderOf<D> source_;
    std::size_t capacity_;
    Random random_;
    std::vector<ItemOf<D>> buffer_;
    bool ended_ = false;
  };

  BufferedShuffle(Held<D> source, std::size_t capacity, std::uint64_t seed)
      : source_(std::move(source)), capacity_(capacity), seed_(seed) {}

  Reader open(const ReadContext& context) const { return {*this, context}; }

  BufferedShuffle shuffled(std::uint64_t seed) const { return {source_, capacity_, Random(seed_).branch(seed).seed()}; }

  auto partition(std::size_t part, std::size_t parts) const
    requires Partitionable<D>
  {
    auto share = hold(source_->partition(part, parts));
    return BufferedShuffle<Store<decltype(*share)>>(share, capacity_, Random(~seed_).branch(part).seed());
  }

  std::vector<std::string> class_names() const { return class_names_of(*source_); }

 private:
  Held<D> source_;
  std::size_t capacity_;
  std::uint64_t seed_;
};

}  // namespace detail

/// Makes a stream `Shuffleable`, by holding `capacity` samples at a time. No sample comes out more
/// than `capacity` places early, so the buffer should span several runs of one class.
inline auto buffered_shuffle(Extent capacity, Seed seed = 0) {
  detail::check_option(capacity > 0, "a shuffle buffer's capacity", capacity, "positive");
  return Adaptor{[=]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    static_assert(!Indexed<D>, "millrace: an indexed datastore needs no buffer; its loader shuffles all of it");
    if constexpr (detail::require_datastore<D>() && Stream<D>) {
      return detail::BufferedShuffle<D>(detail::hold(std::forward<Data>(data)), detail::to_size(capacity), seed);
    }
  }};
}

}  // namespace millrace
