#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/core/stack.hpp>
#include <millrace/data/loader.hpp>
#include <millrace/data/pictures/lettering.hpp>
#include <millrace/data/pictures/slices.hpp>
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

inline constexpr Index sheet_side = 112;  // of one image
inline constexpr Index sheet_gap = 4;
inline constexpr std::uint8_t sheet_background = 40;

/// One sample: its input, with its mask or target image beside it, or with its label under it.
template <class In, class Target>
Picture sheet_cell(const Tensor<In>& input, const Tensor<Target>& target, const std::vector<std::string>& class_names) {
  const Index rank = input.shape().rank();
  const Shape& aim = target.shape();
  const bool paired =
      rank >= 3 && (aim.rank() == rank - 1 || aim.rank() == rank) &&
      (rank == 3 || (!target.empty() && std::equal(aim.begin(), aim.begin() + 3, input.shape().begin())));
  const Index width = rank == 4 ? 3 * sheet_side + 2 * SliceLayout::gap : sheet_side;
  Picture cell({sheet_side + (paired ? 0 : sheet_gap + letter_height), paired || rank < 3 ? 2 * width : width, 3},
               sheet_background);
  if (!paired) draw_text(cell, sheet_side + sheet_gap, 0, cell.shape()[1], caption_for(target, class_names));
  if (rank < 3) {
    paste(cell, 0, 0, picture_of_signal(input, sheet_side, 2 * width));
  } else if (rank == 3) {
    paste(cell, 0, 0, fitted(picture_of_image(input), sheet_side));
    if (paired) paste(cell, 0, width, fitted(picture_of_target(target), sheet_side));
  } else {
    const bool is_mask = paired && std::integral<Target> && (aim.rank() == 3 || aim[3] == 1);
    const SliceLayout layout(input.shape(), {.size = sheet_side},
                             is_mask ? foreground_center(target, aim) : std::nullopt);
    paste(cell, 0, 0, picture_of_image(layout.cut_image(input)));
    if (paired)
      paste(cell, 0, width,
            is_mask ? picture_of_mask(layout.cut_mask(target)) : picture_of_image(layout.cut_image(target)));
  }
  return cell;
}

template <class In, class Target>
void add_sheet_cells(const Batch<In, Target>& batch, const std::vector<std::string>& class_names,
                     std::vector<Picture>& cells) {
  const auto& inputs = first_part(batch.inputs);
  if (inputs.shape().rank() < 2 || inputs.shape().rank() > 5 || inputs.empty())
    fail<ShapeError>("a contact sheet shows volumes, images or signals, but the batch is ", inputs.shape());
  for (Index i = 0; i < inputs.shape()[0]; ++i)
    cells.push_back(sheet_cell(slice(inputs, i), slice(first_part(batch.targets), i), class_names));
}

/// The cells in a grid that is about square.
inline Picture sheet_of(const std::vector<Picture>& cells) {
  Index height = 0;
  Index width = 0;
  for (const Picture& cell : cells) {
    height = std::max(height, cell.shape()[0]);
    width = std::max(width, cell.shape()[1]);
  }
  const Index count = std::ssize(cells);
  const auto columns =
      static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(count) * sheet_side / static_cast<double>(width))));
  Picture sheet(
      {divide_up(count, columns) * (height + sheet_gap) + sheet_gap, columns * (width + sheet_gap) + sheet_gap, 3},
      sheet_background);
  for (Index i = 0; i < count; ++i) {
    paste(sheet, sheet_gap + i / columns * (height + sheet_gap), sheet_gap + i % columns * (width + sheet_gap),
          cells[to_size(i)]);
  }
  return sheet;
}

}  // namespace detail

/// A batch as one RGB picture for `write_png`: each image or signal with its label under it, or its mask or
/// target image beside it. Of a volume, it shows three orthogonal slices. Of several inputs or targets, it shows the
/// first.
template <class In, class Target>
Tensor<std::uint8_t> contact_sheet(const Batch<In, Target>& batch, const std::vector<std::string>& class_names = {}) {
  std::vector<detail::Picture> cells;
  detail::add_sheet_cells(batch, class_names, cells);
  return detail::sheet_of(cells);
}

/// The same for `count` random samples of a datastore, as training would see them. Volumes are read one at a time, so
/// they may differ in size.
template <MiniBatchable D>
Tensor<std::uint8_t> contact_sheet(const D& data, Extent count = 36) {
  if constexpr (Indexed<D>) {
    Loader singly(std::cref(data), {.batch_size = std::min<Index>(count, 1), .threads = 0});
    std::vector<detail::Picture> cells;
    for (const auto& batch : singly.epoch(0)) {
      if (detail::first_part(batch.inputs).shape().rank() != 5) break;
      detail::add_sheet_cells(batch, class_names_of(data), cells);
      if (std::ssize(cells) == count) break;
    }
    if (!cells.empty()) return detail::sheet_of(cells);
  }
  Loader loader(std::cref(data), {.batch_size = count, .threads = 0});
  return contact_sheet(*loader.epoch(0).begin(), class_names_of(data));
}

}  // namespace millrace
