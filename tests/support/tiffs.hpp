#pragma once

#include <cstdint>
#include <map>
#include <millrace/image.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/files.hpp"

// Little-endian TIFF files of any type and any number of pages, written byte by byte.
namespace test {

template <class T = std::uint8_t>
mr::Tensor<T> decode(const std::string& contents, const mr::ImageOptions& options = {}) {
  return mr::decode_image<T>(bytes_of(contents), options);
}

struct TiffPage {
  template <class T>
  explicit TiffPage(const mr::Tensor<T>& image, const std::map<unsigned, std::vector<std::uint64_t>>& own_tags = {},
                    std::string words = "")
      : values(reinterpret_cast<const char*>(image.data()), image.size() * sizeof(T)),
        tags(own_tags),
        description(std::move(words)) {
    const auto extent = [&](Index axis) { return std::vector{static_cast<std::uint64_t>(image.shape()[axis])}; };
    const std::uint64_t integer_format = std::is_signed_v<T> ? 2 : 1;
    tags.insert({{256, extent(1)}, {257, extent(0)}, {258, {8 * sizeof(T)}}, {262, {1}}, {277, extent(2)}});
    tags.insert({339, {std::is_floating_point_v<T> ? 3 : integer_format}});
  }

  std::string values;
  std::map<unsigned, std::vector<std::uint64_t>> tags;
  std::string description;
};

/// With `as_child`, the last page is a SubIFD of the page before it.
inline std::string tiff(const std::vector<TiffPage>& pages, bool as_child = false) {
  std::string file("II*\0....", 8);
  std::size_t next = 0;
  const auto entry = [&](unsigned tag, unsigned type, std::size_t count, std::string data) {
    if (data.size() > 4) file += std::exchange(data, little(file.size(), 4));
    data.resize(4);
    return little(tag, 2) + little(type, 2) + little(count, 4) + data;
  };
  for (auto page = pages.rbegin(); page != pages.rend(); ++page) {
    auto tags = page->tags;
    tags.insert({{273, {file.size()}}, {279, {page->values.size()}}});
    if (as_child && page == pages.rbegin() + 1) tags[330] = {std::exchange(next, 0)};
    file += page->values;
    std::map<unsigned, std::string> entries;
    for (const auto& [tag, numbers] : tags) {
      std::string data;
      for (const std::uint64_t number : numbers) data += little(number, 4);
      entries[tag] = entry(tag, 4, numbers.size(), data);
    }
    if (!page->description.empty())
      entries[270] = entry(270, 2, page->description.size() + 1, page->description + '\0');
    const std::size_t start = file.size();
    file += little(entries.size(), 2);
    for (const auto& [tag, bytes] : entries) file += bytes;
    file += little(std::exchange(next, start), 4);
  }
  return file.replace(4, 4, little(next, 4));
}

template <class T>
std::string tiff(const mr::Tensor<T>& image, const std::map<unsigned, std::vector<std::uint64_t>>& tags = {}) {
  return tiff({TiffPage(image, tags)});
}

}  // namespace test
