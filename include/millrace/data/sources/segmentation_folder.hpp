#pragma once

#include <cstdint>
#include <filesystem>
#include <millrace/data/sources/image_pairs.hpp>
#include <millrace/data/sources/mask_reader.hpp>

namespace millrace {

/// Images paired by name with masks, which become height x width labels of `int16`.
template <Element T = std::uint8_t>
auto segmentation_folder(const std::filesystem::path& images, const std::filesystem::path& masks,
                         const MaskOptions& options = {}, const ImageOptions& reading = {}) {
  return detail::PairedImages<T, MaskReader>(images, masks, options.suffixes, reading, MaskReader(options, reading));
}

}  // namespace millrace
