#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <millrace/data/read_all.hpp>
#include <millrace/data/sources/file_list.hpp>
#include <millrace/io/image/read_image.hpp>
#include <vector>

namespace millrace {

/// The files of a list that store their pixels alike.
struct ImageGroup {
  PixelFormat format;               ///< as `read_pixel_format` gives it
  std::size_t count = 0;            ///< how many files have that format
  std::filesystem::path example{};  ///< the first of these files
};

/// Groups images by `read_pixel_format`, on all the cores, so that a program can choose how to read them. A file that
/// cannot be read is left out; `check_datastore` lists those.
inline std::vector<ImageGroup> survey_images(const FileList& files, const ImageOptions& options = {}) {
  std::vector<ImageGroup> groups;
  std::vector<PixelFormat> waiting(detail::prefetch_buffer_size);
  detail::prefetch_items(
      files.size(),
      [&](std::size_t index, std::size_t place) { waiting[place] = read_pixel_format(files[index], options); },
      [&](std::size_t index, std::size_t place) {
        auto group = std::find_if(groups.begin(), groups.end(),
                                  [&](const ImageGroup& known) { return known.format == waiting[place]; });
        if (group == groups.end()) group = groups.insert(group, {waiting[place], 0, files[index]});
        ++group->count;
      },
      [](std::size_t /*index*/) {});
  return groups;
}

}  // namespace millrace
