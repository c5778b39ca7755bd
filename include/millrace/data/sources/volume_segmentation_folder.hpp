#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/data/sources/volume_masks.hpp>
#include <millrace/data/sources/volume_pairs.hpp>
#include <millrace/data/transforms/resize.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// How `volume_segmentation_folder` reads and resamples each case.
struct VolumeFolderOptions {
  std::optional<std::array<double, 3>> spacing{};  ///< resample each case to this, in the files' unit
  ResizeOptions resize{};                          ///< how to resample
  VolumeOptions reading{};                         ///< as for `read_volume`
};

namespace detail {

/// The datastore that `volume_segmentation_folder` returns.
template <Element T>
class PairedVolumes {
 public:
  /// Internal.
  PairedVolumes(const std::filesystem::path& images, const std::filesystem::path& masks, const MaskOptions& classes,
                const VolumeFolderOptions& options)
      : pairs_(std::make_shared<const VolumePairs>(images, masks, classes.suffixes)),
        classes_(classes),
        options_(options) {
    if (options.spacing) check_spacing("the spacing to resample to", *options.spacing);
    pairs_->compare_headers(options.reading);
  }

  std::size_t size() const { return files().size(); }

  Sample<Tensor<T>, Tensor<std::int16_t>> read(std::size_t index) const {
    Volume<T> image = read_image(index);
    Volume<std::int16_t> mask = read_mask(index);
    check_same_grid(image, files()[index], mask, mask_file(index));
    Sample sample{std::move(image.voxels), std::move(mask.voxels)};
    if (!options_.spacing) return sample;
    if (!image.has_spacing) {
      fail<DataError>(files()[index], ": it gives no spacing to resample from; save it as NIfTI, or use ",
                      "resample_spacing with the spacing that you know");
    }
    return std::move(sample) | resample_spacing(image.spacing, *options_.spacing, options_.resize);
  }

  std::string name(std::size_t index) const { return files().name(index); }
  std::vector<std::string> class_names() const { return classes_.class_names(); }

  /// A case's volume on its own grid, whatever `spacing` is.
  Volume<T> read_image(std::size_t index) const {
    return read_volume_channels<T>(image_files(index), options_.reading);
  }

  /// A case's labels on their own grid.
  Volume<std::int16_t> read_mask(std::size_t index) const {
    return read_volume_mask(mask_file(index), classes_, options_.reading);
  }

  /// The geometry of `read_image(index)`, from the headers alone.
  VolumeGeometry geometry(std::size_t index) const {
    const std::vector<std::filesystem::path> parts = image_files(index);
    VolumeGeometry whole = read_volume_geometry(parts[0], options_.reading);
    for (std::size_t i = 1; i < parts.size(); ++i)
      whole.shape[3] += read_volume_geometry(parts[i], options_.reading).shape[3];
    return whole;
  }

  /// The first file of each case, in natural order.
  const FileList& files() const { return pairs_->inputs(); }

  /// The files of a case's channels. There is one, unless they are numbered as nnU-Net's are.
  std::vector<std::filesystem::path> image_files(std::size_t index) const {
    check_index(index, size());
    return pairs_->image_files(index);
  }

  /// The file that `read_mask` reads.
  std::filesystem::path mask_file(std::size_t index) const {
    check_index(index, size());
    return pairs_->mask_file(index);
  }

  /// The entries of both folders that are in no case, each with the reason why it was left out.
  const std::vector<SkippedFile>& skipped() const { return pairs_->skipped(); }

 private:
  std::shared_ptr<const VolumePairs> pairs_;
  MaskReader classes_;
  VolumeFolderOptions options_;
};

}  // namespace detail

/// Volumes paired by name with masks, which become depth x height x width labels of `int16`. A volume and its mask must
/// agree in size, spacing and orientation.
template <Element T = float>
auto volume_segmentation_folder(const std::filesystem::path& images, const std::filesystem::path& masks,
                                const MaskOptions& classes = {}, const VolumeFolderOptions& options = {}) {
  return detail::PairedVolumes<T>(images, masks, classes, options);
}

}  // namespace millrace
