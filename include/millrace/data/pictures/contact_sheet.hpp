#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/core/stack.hpp>
#include <millrace/data/loader.hpp>
#include <millrace/data/pictures/display.hpp>
#include <millrace/data/pictures/lettering.hpp>
#include <string>
#include <vector>

namespace millrace {

namespace detail {

template <class T>
std::string caption_for(const Tensor<T>& target, const std::vector<std::string>& class_names) {
  if (std::is_integral_v<T> && target.size() == 1 && static_cast<std::size_t>(target[0]) < class_names.size()) {
    return class_names[static_cast<std::size_t>(target[0])];
  }
  std::string caption;
  for (std::size_t i = 0; i < std::min<std::size_t>(target.size(), 4); ++i)
    caption += significant(static_cast<double>(target[i]), 4) + ' ';
  return caption;
}

template <class T>
Picture picture_of_target(const Tensor<T>& target) {
  if constexpr (std::integral<T>) {
    if (target.shape().rank() == 2 || target.shape()[2] == 1) return picture_of_mask(target);
  }
  return picture_of_image(target);
}

}  // namespace detail

/// A batch as one RGB picture for `write_png`: each image or signal with its label under it, or its mask or
/// target image beside it. Of several inputs or targets, it shows the first.
template <class In, class Target>
Tensor<std::uint8_t> contact_sheet(const Batch<In, Target>& batch, const std::vector<std::string>& class_names = {}) {
  const auto& inputs = detail::first_part(batch.inputs);
  const auto& targets = detail::first_part(batch.targets);
  constexpr Index side = 112;
  constexpr Index gap = 4;
  const Index rank = inputs.shape().rank() - 1;
  if (rank < 1 || rank > 3 || inputs.empty()) {
    detail::fail<ShapeError>("a contact sheet shows images or signals, but the batch is ", inputs.shape());
  }
  const bool paired = rank == 3 && (targets.shape().rank() == 3 || targets.shape().rank() == 4);
  const Index count = inputs.shape()[0];
  const Index cell_width = paired || rank < 3 ? 2 * side : side;
  const Index cell_height = side + (paired ? 0 : gap + detail::letter_height);
  const auto columns =
      static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(count) * side / static_cast<double>(cell_width))));

  detail::Picture sheet(
      {detail::divide_up(count, columns) * (cell_height + gap) + gap, columns * (cell_width + gap) + gap, 3}, 40);
  for (Index i = 0; i < count; ++i) {
    const Index top = gap + i / columns * (cell_height + gap);
    const Index left = gap + i % columns * (cell_width + gap);
    const auto input = slice(inputs, i);
    const auto target = slice(targets, i);
    detail::paste(sheet, top, left,
                  rank == 3 ? detail::fitted(detail::picture_of_image(input), side)
                            : detail::picture_of_signal(input, side, cell_width));
    if (paired) {
      detail::paste(sheet, top, left + side, detail::fitted(detail::picture_of_target(target), side));
    } else {
      detail::draw_text(sheet, top + side + gap, left, cell_width, detail::caption_for(target, class_names));
    }
  }
  return sheet;
}

/// The same for `count` random samples of a datastore, as training would see them.
template <MiniBatchable D>
Tensor<std::uint8_t> contact_sheet(const D& data, Extent count = 36) {
  Loader loader(std::cref(data), {.batch_size = count, .threads = 0});
  return contact_sheet(*loader.epoch(0).begin(), class_names_of(data));
}

}  // namespace millrace
