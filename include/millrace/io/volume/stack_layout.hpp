#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <locale>
#include <millrace/io/image/tiff_file.hpp>
#include <millrace/io/image/tiff_layout.hpp>
#include <millrace/io/volume/geometry.hpp>
#include <numeric>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

// How ImageJ, OME and tifffile say which slice and channel each page of a TIFF holds, and how large a voxel is.
namespace millrace::detail {

/// The axes along which the pages run, the slowest first: Z for depth, C for channels, T for time, or another letter.
struct StackAxes {
  std::string letters = "Z";
  std::vector<Index> extents{};
  /// Set if tifffile has cut an array into pages that are not its slices. Their values then follow one another.
  std::optional<Shape> array{};
  bool states_depth = false;  // the file gives the depth outright, even if that is 1
};

inline std::optional<double> positive_after(std::string_view words, std::string_view key) {
  words = text_after(words, key).substr(0, 40);
  if (words.starts_with('"') || words.starts_with('\'')) words.remove_prefix(1);
  std::istringstream in{std::string(words)};
  in.imbue(std::locale::classic());
  double value = 0;
  return in >> value && std::isnormal(value) && value > 0 ? std::optional(value) : std::nullopt;
}

/// The unit after `key`, with the many spellings of a micrometre as "um".
inline std::string unit_after(std::string_view words, std::string_view key, std::string_view otherwise) {
  words = text_after(words, key);
  if (words.starts_with('"') || words.starts_with('\'')) words.remove_prefix(1);
  const std::string unit = as_utf8(trimmed(words.substr(0, std::min<std::size_t>(words.find_first_of("\n\r\"'"), 20))));
  for (const char* micro : {"micro", "\xC2\xB5m", "\xCE\xBCm", "\\u00b5m", "&#181;m", "&#xb5;m"}) {
    if (lower_case(unit).starts_with(micro)) return "um";
  }
  return unit.empty() || unit.starts_with("pixel") ? std::string(otherwise) : unit;
}

/// Reads the spacing that ImageJ or OME gives. In other files the resolution is meant for printing.
inline void read_stack_spacing(const TiffFile& tiff, VolumeGeometry& geometry) {
  const std::string_view words = tiff.description();
  if (is_imagej(words)) {
    geometry.unit = unit_after(words, "\nunit=", "");
    const auto step = [&](std::uint32_t tag) {
      const double resolution = tiff.field<float>(tag, 1);
      return std::isnormal(resolution) ? 1 / std::abs(resolution) : 1;
    };
    const auto factor = [&](std::string_view key) { return unit_factor(unit_after(words, key, ""), geometry.unit); };
    geometry.spacing = {positive_after(words, "\nspacing=").value_or(1) * factor("\nzunit="),
                        step(TIFFTAG_YRESOLUTION) * factor("\nyunit="), step(TIFFTAG_XRESOLUTION)};
  } else if (is_ome(words) && positive_after(words, "PhysicalSizeX=")) {
    geometry.unit = unit_after(words, "PhysicalSizeXUnit=", "um");
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::string key = text("PhysicalSize", std::string_view("ZYX")[axis]);
      geometry.spacing[axis] = positive_after(words, key + '=').value_or(1) *
                               unit_factor(unit_after(words, key + "Unit=", "um"), geometry.unit);
    }
  }
  geometry.has_spacing = !geometry.unit.empty() || geometry.spacing != VolumeGeometry().spacing;
  geometry.affine = scaling_affine(geometry.spacing);
}

inline Index extent_after(std::string_view words, std::string_view key) {
  return static_cast<Index>(std::clamp(positive_after(words, key).value_or(1), 1.0, 1e9));
}

inline StackAxes imagej_axes(std::string_view words, Index pages) {
  StackAxes axes{
      "TZC", {extent_after(words, "\nframes="), extent_after(words, "\nslices="), extent_after(words, "\nchannels=")}};
  axes.states_depth = positive_after(words, "\nslices=").has_value();
  if (axes.extents != std::vector<Index>{1, 1, 1}) return axes;
  return {"Z", {std::max(pages, extent_after(words, "\nimages="))}};
}

/// `samples` is the number of channels in one page.
inline StackAxes ome_axes(std::string_view xml, Index samples) {
  StackAxes axes{"TCZ"};
  const std::string_view order = text_after(xml, "DimensionOrder=").substr(0, 6);
  if (!order.empty())
    std::sort(axes.letters.begin(), axes.letters.end(), [&](char a, char b) { return order.find(a) > order.find(b); });
  for (const char letter : axes.letters)
    axes.extents.push_back(
        std::max<Index>(extent_after(xml, text("Size", letter, '=')) / (letter == 'C' ? samples : 1), 1));
  return axes;
}

/// The page of each plane, in the order of `axes`. OME's TiffData elements can put a plane on any page.
inline std::vector<Index> pages_of_planes(std::string_view words, const StackAxes& axes, Index planes) {
  std::vector<Index> pages = PageLayout::first(planes).pages;
  if (!is_ome(words)) return pages;
  std::string_view xml = words.substr(0, words.find("Pixels>"));
  for (xml = text_after(xml, "TiffData "); !xml.empty(); xml = text_after(xml, "TiffData ")) {
    const std::string_view element = xml.substr(0, xml.find_first_of("<>"));
    Index plane = 0;
    for (std::size_t i = 0; i < axes.letters.size(); ++i)
      plane = plane * axes.extents[i] + number_after(element, text("First", axes.letters[i], '=')).value_or(0);
    const Index page = number_after(element, "IFD=").value_or(0);
    const Index count = std::min(number_after(element, "PlaneCount=").value_or(1), planes - plane);
    for (Index i = 0; i < count; ++i) pages[to_size(plane + i)] = page + i;
  }
  return pages;
}

/// tifffile records an array's shape, and perhaps its axes. `page` is height x width x samples.
inline StackAxes tifffile_axes(std::string_view words, const Shape& page, Index pages) {
  std::vector<Index> extents = tifffile_shape(words);
  std::string letters(tifffile_letters(words));
  if (letters.size() != extents.size()) letters.clear();
  const std::size_t rank = extents.size();
  if (rank < 3 || rank > 8) return {"Z", {pages}};

  // Without being told, tifffile takes an axis of 3 or 4 for colours, and otherwise the last two axes for a page.
  const bool last_is_short =
      extents[rank - 1] <= 4 || extents[rank - 1] < std::min(extents[rank - 2], extents[rank - 3]);
  const bool ends_in_channels = letters.empty() ? last_is_short : letters.ends_with("YXC") || letters.ends_with("YXS");
  if (rank == 4 && ends_in_channels && page[2] == 1 && extents[3] > 1)
    return {"Z", {pages}, Shape{extents[0], extents[1], extents[2], extents[3]}};
  if (rank == 3 && page[2] > 1 && (letters.empty() || letters[0] == 'Z') &&
      extents == std::vector{page[2], page[0], page[1]})
    return {"Z", {pages}, Shape{extents[0], extents[1], extents[2], 1}};

  extents.resize(rank - (page[2] > 1 || (extents.back() == 1 && page[1] > 1) ? 3 : 2));
  if (extents.empty()) return {"Z", {pages}};
  letters.resize(extents.size(), 'Q');
  return {letters, extents};
}

/// The axes that the first page's description gives. Without one, each page is a slice.
inline StackAxes stack_axes(std::string_view words, const Shape& page, Index pages) {
  if (is_imagej(words)) return imagej_axes(words, pages);
  if (is_ome(words)) return ome_axes(words, std::max<Index>(page[2], 1));
  return is_tifffile(words) ? tifffile_axes(words, page, pages) : StackAxes{"Z", {pages}};
}

/// The axis that is the depth, or none. Programs often label the slices of a plain stack as frames or as channels.
inline std::size_t depth_axis(const StackAxes& axes, const std::filesystem::path& file) {
  std::vector<std::size_t> longer;  // than 1
  for (std::size_t i = 0; i < axes.letters.size(); ++i) {
    if (axes.letters[i] == 'Z' && (axes.extents[i] > 1 || axes.states_depth)) return i;
    if (axes.extents[i] > 1) longer.push_back(i);
  }
  if (longer.empty()) return std::string::npos;
  const std::size_t first = longer[0];
  const bool is_channels = axes.letters[first] == 'C' || axes.letters[first] == 'S';
  if (is_channels && axes.extents[first] <= 4) return longer.size() > 1 ? longer[1] : std::string::npos;
  if (is_channels || (axes.letters[first] == 'Q' && longer.size() > 1)) {
    warn_file("volume-axes", file, "it names no axis as the depth, and the one of ", axes.extents[first],
              " is taken for it; save it with axes such as ZYX or ZCYX");
  }
  return first;
}

}  // namespace millrace::detail
