#pragma once

#include <algorithm>
#include <memory>
#include <millrace/core/lengths.hpp>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/recent_items.hpp>
#include <vector>

namespace millrace {

/// How closely `sliding_windows` sets its windows.
struct SlidingWindowOptions {
  Extent stride = 0;                                 ///< by default, the window's length
  std::size_t memory_limit = std::size_t{2} << 30U;  ///< for the recordings that are being cut
};

namespace detail {

/// See `sliding_windows`.
template <Indexed D>
class SlidingWindows {
  static_assert(
      requires(const D data) { data.read(0); },
      "millrace: sliding_windows keeps its recordings in memory, which would freeze this view's random draws; put the "
      "random steps after it");

 public:
  /// Which recording a window is from, and which of its steps the window has.
  struct Place {
    std::size_t recording;
    Index first_step;
    Index steps;
  };

  SlidingWindows(Held<D> data, Index length, const SlidingWindowOptions& options)
      : recordings_(std::make_shared<RecentItems<D>>(std::move(data), options.memory_limit)) {
    const Index stride = options.stride > 0 ? options.stride.value : length;
    std::vector<Place> places;
    read_all(source(), [&](std::size_t index, const ItemOf<D>& item) {
      const Shape shape = leading_shape(input_in(item));
      if (!may_be_sequence(shape))
        fail<ShapeError>(sample_name(source(), index), " is ", shape,
                         ", but sliding_windows cuts sequences, length x channels");
      if (shape.elements() == 0) refuse_empty_sequence(sample_name(source(), index));
      const Index last = std::max<Index>(shape[0] - length, 0);
      for (Index start = 0; start - stride < last; start += stride)
        places.push_back({index, std::min(start, last), std::min(length, shape[0])});
    });
    places_ = std::make_shared<const std::vector<Place>>(std::move(places));
  }

  std::size_t size() const { return places_->size(); }

  ItemOf<D> read(std::size_t index, const ReadContext& context = {}) const {
    const std::shared_ptr<const ItemOf<D>> whole = recordings_->get(place(index).recording);
    const Index length = leading_shape(input_in(*whole))[0];
    const auto cut_side = [&](const auto& side) {
      return map_parts(side, [&](const auto& part) { return cut(part, length, place(index), context); });
    };
    if constexpr (is_sample<ItemOf<D>>) {
      return {cut_side(whole->input), cut_side(whole->target)};
    } else {
      return cut_side(*whole);
    }
  }

  const Place& place(std::size_t index) const {
    check_index(index, size());
    return (*places_)[index];
  }

  Index label(std::size_t index) const { return sample_label(source(), place(index).recording); }
  std::size_t group(std::size_t index) const { return sample_group(source(), place(index).recording); }
  std::vector<std::string> class_names() const { return class_names_of(source()); }

  std::string name(std::size_t index) const {
    return text("the window at step ", place(index).first_step, " of ", sample_name(source(), place(index).recording));
  }

 private:
  const D& source() const { return recordings_->source(); }

  /// A part that has a value for each of the recording's `length` steps is cut. A flat part of another size is copied.
  template <class Part>
  static Part cut(const Part& part, [[maybe_unused]] Index length, [[maybe_unused]] const Place& at,
                  [[maybe_unused]] const ReadContext& context) {
    if constexpr (is_tensor<Part>) {
      Shape shape = part.shape();
      if (shape.rank() < 2 && shape != Shape{length}) return part;
      if (shape[0] != length || at.first_step + at.steps > length)
        fail<ShapeError>("the recording has ", length, " steps, but a part of it is ", shape,
                         "; give each part a value for each step");
      shape[0] = at.steps;
      Part window = context.tensor<ElementOf<Part>>(shape);
      std::copy_n(part.data() + at.first_step * shape.unstacked().elements(), window.size(), window.data());
      return window;
    } else {
      return part;
    }
  }

  std::shared_ptr<RecentItems<D>> recordings_;
  std::shared_ptr<const std::vector<Place>> places_;
};

}  // namespace detail

/// Windows of `length` steps over each recording, and over a target that has a value for each step. The last window is
/// moved back to end with the recording, and a shorter recording is one short window. A recording's windows are one
/// `group`, so `split` keeps them on one side. Each recording is read once here, to find its length.
inline auto sliding_windows(Extent length, const SlidingWindowOptions& options = {}) {
  detail::check_option(length > 0, "a window's length", length, "positive");
  detail::check_option(options.stride >= 0, "the stride", options.stride, "positive");
  return Adaptor{[=]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::SlidingWindows<D>(detail::hold(std::forward<Data>(data)), length, options);
  }};
}

}  // namespace millrace
