#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <millrace/core/names.hpp>
#include <millrace/core/shape.hpp>
#include <millrace/core/text.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ImageJ, OME and tifffile spread one image over a TIFF's pages, and say how in the first page's description.
namespace millrace::detail {

/// The pages that make up one image.
struct PageLayout {
  std::vector<Index> pages{0};  // in order, each with some of the channels
  bool pages_are_rows = false;  // each page is instead one row, as width x channels
  Index described = 1;          // the number of pages that the description speaks of

  static PageLayout first(Index count) {
    PageLayout layout{std::vector<Index>(to_size(count))};
    std::iota(layout.pages.begin(), layout.pages.end(), 0);
    return layout;
  }
};

/// The text after the first `key`, which is empty if there is none.
inline std::string_view text_after(std::string_view words, std::string_view key) {
  const std::size_t at = words.find(key);
  return at == std::string_view::npos ? std::string_view() : words.substr(at + key.size());
}

/// The number after `key`, perhaps in quotes. It has at most 16 bits, so a product of three cannot overflow.
inline std::optional<Index> number_after(std::string_view words, std::string_view key) {
  words = text_after(words, key);
  if (words.starts_with('"') || words.starts_with('\'')) words.remove_prefix(1);
  std::uint16_t value = 0;
  if (std::from_chars(words.data(), words.data() + words.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

/// In ImageJ's files the channel varies fastest, and then the slice and the frame.
inline PageLayout imagej_layout(std::string_view description) {
  PageLayout layout = PageLayout::first(std::max<Index>(number_after(description, "\nchannels=").value_or(1), 1));
  layout.described = number_after(description, "\nimages=").value_or(1);
  return layout;
}

/// The channels of the first slice and time. `samples` is the number of channels in one page.
inline PageLayout ome_layout(std::string_view xml, Index samples) {
  xml = xml.substr(0, xml.find("Pixels>"));
  const auto size = [&](char axis) {
    return std::max<Index>(number_after(xml, text("Size", axis, '=')).value_or(1), 1);
  };
  PageLayout layout = PageLayout::first(std::max<Index>(size('C') / samples, 1));
  layout.described = std::ssize(layout.pages) * size('Z') * size('T');

  Index stride = 1;
  const std::string_view order = text_after(xml, "DimensionOrder=").substr(0, 6);
  for (const char axis : {'Z', 'T'}) stride *= order.find(axis) < order.find('C') ? size(axis) : 1;
  for (Index& page : layout.pages) page *= stride;

  // A TiffData element can put a channel on any page.
  for (xml = text_after(xml, "TiffData "); !xml.empty(); xml = text_after(xml, "TiffData ")) {
    const std::string_view element = xml.substr(0, xml.find_first_of("<>"));
    xml.remove_prefix(element.size());
    const auto value = [&](std::string_view key) { return number_after(element, key).value_or(0); };
    if (value("FirstZ=") == 0 && value("FirstT=") == 0 && value("FirstC=") < std::ssize(layout.pages))
      layout.pages[to_size(value("FirstC="))] = value("IFD=");
  }
  return layout;
}

inline std::vector<Index> tifffile_shape(std::string_view description) {
  std::string_view list = text_after(description, "shape");
  list = list.substr(0, list.find_first_of("])"));
  std::vector<Index> extents;
  for (const char* at = list.data(); at != list.data() + list.size();) {
    if (is_digit(*at)) {
      at = std::from_chars(at, list.data() + list.size(), extents.emplace_back()).ptr;
    } else {
      ++at;
    }
  }
  return extents;
}

/// The names of the array's axes, such as "ZYX". They may be absent.
inline std::string_view tifffile_letters(std::string_view description) {
  const std::string_view axes = text_after(description, R"("axes": ")");
  return axes.substr(0, axes.find('"'));
}

/// tifffile records an array's shape, and perhaps its axes, and cuts the array into pages of its last two axes.
/// `page` is the first page's height x width x samples. Unless the array seems to be one image, it gives the first
/// page.
inline PageLayout tifffile_layout(std::string_view description, const Shape& page, Index page_count) {
  const std::string_view axes = tifffile_letters(description);
  std::vector<Index> extents = tifffile_shape(description);
  while (extents.size() > 3 && extents.front() == 1) extents.erase(extents.begin());
  while (extents.size() > 3 && extents.back() == 1 && axes.empty()) extents.pop_back();
  if (page[2] != 1 || extents.size() != 3 || extents[1] != page[0] || extents[2] != page[1]) return {};
  if (extents[0] != page_count) return {.described = extents[0]};

  PageLayout layout = PageLayout::first(page_count);
  if (axes.ends_with("CYX") || axes.ends_with("SYX")) return layout;
  const bool last_is_shortest = page[1] < std::min(page_count, page[0]);
  layout.pages_are_rows = axes.empty() ? last_is_shortest : axes.ends_with("YXC") || axes.ends_with("YXS");
  return layout.pages_are_rows ? layout : PageLayout{};
}

inline bool is_imagej(std::string_view description) {
  return description.starts_with("ImageJ=") || description.starts_with("SCIFIO=");
}

inline bool is_ome(std::string_view description) {
  return description.find("OME") != std::string_view::npos && description.find("SizeC=") != std::string_view::npos;
}

inline bool is_tifffile(std::string_view description) {
  return description.starts_with('{') || description.starts_with("shape=");
}

/// The layout that a description gives, which may name pages that the file lacks. By default it is the first page.
inline PageLayout described_layout(std::string_view description, const Shape& page, Index page_count) {
  if (is_imagej(description)) return imagej_layout(description);
  if (is_ome(description)) return ome_layout(description, std::max<Index>(page[2], 1));
  if (is_tifffile(description)) return tifffile_layout(description, page, page_count);
  return {};
}

}  // namespace millrace::detail
