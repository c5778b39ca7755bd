#pragma once

#include <cstdint>
#include <filesystem>
#include <millrace/data/sources/file_folder.hpp>
#include <millrace/data/sources/file_table.hpp>
#include <millrace/io/image/read_image.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// `read_image` as a reader for `file_folder`.
template <Element T = std::uint8_t>
struct ImageReader {
  ImageOptions options{};

  Tensor<T> operator()(const std::filesystem::path& file) const { return read_image<T>(file, options); }

  Tensor<T> recycling(const std::filesystem::path& file, const ReadContext& context) const {
    return read_image<T>({{}, file, options, context.recycler});
  }

  Tensor<T> region(const std::filesystem::path& file, const ReadContext& context, ChooseRegion choose) const {
    return read_image<T>({{}, file, options, context.recycler, &choose});
  }
};

}  // namespace detail

/// The extensions of image files. They include some formats that cannot be read, so that such a picture is an error
/// that names it, and is not quietly left out.
inline Extensions image_extensions(const ImageOptions& options = {}) {
  std::vector<std::string> all{"png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp",  "dib",
                               "pbm", "pgm", "ppm",  "pnm", "npy",  "gif", "webp", "heic", "avif"};
  for (const ImageFormat& format : options.formats) all.push_back(format.extension);
  return all;
}

/// The images under `folder`, as height x width x channels of `T`, with their classes.
template <Element T = std::uint8_t>
detail::FileFolder<detail::ImageReader<T>> image_folder(const std::filesystem::path& folder,
                                                        const FolderOptions& options = {},
                                                        const ImageOptions& reading = {}) {
  return {folder, image_extensions(reading), detail::ImageReader<T>{reading}, options};
}

/// The images that a table's rows name, as height x width x channels of `T`.
template <Element T = std::uint8_t>
detail::TableFiles<detail::ImageReader<T>> table_images(const FileTable& table, const ImageOptions& reading = {}) {
  return table.files(detail::ImageReader<T>{reading});
}

}  // namespace millrace
