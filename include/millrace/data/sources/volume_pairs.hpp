#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <millrace/data/sources/file_pairs.hpp>
#include <millrace/io/volume/read_volume.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace millrace::detail {

/// An .img file is left out, because its .hdr file stands for it.
inline Extensions volume_extensions() { return {".nii", ".nii.gz", ".hdr", ".hdr.gz", ".tif", ".tiff", ".npy"}; }

/// nnU-Net keeps a case's channels in "x_0000.nii.gz", "x_0001.nii.gz" and so on. This gives the file of a channel from
/// that of the first. It is empty for any other name.
inline std::filesystem::path channel_file(const std::filesystem::path& first, std::size_t channel) {
  std::string name = utf8(first);
  const std::size_t end = name.size() - volume_extensions().ending_of(name);
  if (!name.substr(0, end).ends_with("_0000")) return {};
  const std::string number = digits(channel);
  return path_of(name.replace(end - number.size(), number.size(), number));
}

/// The number of files that hold the channels of the case whose first file is `first`.
inline std::size_t count_channel_files(const std::filesystem::path& first) {
  std::error_code error;
  std::size_t count = 1;
  while (count < 10000 && exists(channel_file(first, count), error)) ++count;
  return count;
}

/// Volumes paired by name with masks. A case's channels may be in several files.
class VolumePairs {
 public:
  VolumePairs(const std::filesystem::path& images, const std::filesystem::path& masks, const Suffixes& suffixes)
      : files_per_case_(suffixes.input ? 1 : files_per_case(images, masks)),
        pairs_(images, masks, volume_extensions(),
               files_per_case_ > 1 ? Suffixes{suffixes.target, "_0000"} : suffixes) {
    std::set<std::filesystem::path> used;
    for (std::size_t i = 0; i < inputs().size(); ++i) {
      if (files_per_case_ > 1 && count_channel_files(inputs()[i]) != files_per_case_) {
        fail<DataError>(inputs()[i], ": its case has ", count_channel_files(inputs()[i]),
                        " file(s) of channels, but that of ", inputs()[0], " has ", files_per_case_);
      }
      for (const std::filesystem::path& file : image_files(i)) used.insert({file, other_half(file, "hdr", "img")});
      used.insert(other_half(mask_file(i), "hdr", "img"));
    }
    std::erase_if(pairs_.skipped, [&](const SkippedFile& file) { return used.contains(file.path); });
  }

  const FileList& inputs() const { return pairs_.inputs; }
  const std::vector<SkippedFile>& skipped() const { return pairs_.skipped; }
  std::filesystem::path mask_file(std::size_t index) const { return pairs_.target(index); }

  std::vector<std::filesystem::path> image_files(std::size_t index) const {
    std::vector files{inputs()[index]};
    while (files.size() < files_per_case_) files.push_back(channel_file(files[0], files.size()));
    return files;
  }

  /// Warns if the cases differ in orientation or unit. A file that cannot be read is reported when its case is read.
  void compare_headers(const VolumeOptions& options) const {
    First orientation;
    First unit;
    for (std::size_t i = 0; i < inputs().size(); ++i) {
      const std::optional<VolumeGeometry> geometry = readable_geometry(inputs()[i], options);
      if (!geometry) continue;
      if (orientation.is_contradicted(geometry->orientation, i)) {
        warn_file("volume-orientation", inputs()[i], "its axes point ", geometry->orientation, ", but those of ",
                  inputs()[orientation.index], " point ", orientation.value, ", and voxels are read as they are ",
                  "stored; reorient the cases alike, as nibabel's as_closest_canonical does");
      }
      if (unit.is_contradicted(geometry->unit, i)) {
        warn_file("volume-spacing", inputs()[i], "its spacing is in ", geometry->unit, ", but that of ",
                  inputs()[unit.index], " is in ", unit.value, "; save all the cases with one unit");
      }
    }
  }

 private:
  /// The first case that states a property.
  struct First {
    std::string value;
    std::size_t index = 0;
    std::set<std::string> seen;

    /// Whether a case is the first to state some other value.
    bool is_contradicted(const std::string& stated, std::size_t by) {
      if (stated.empty() || !seen.insert(stated).second) return false;
      if (seen.size() > 1) return true;
      value = stated;
      index = by;
      return false;
    }
  };

  static std::optional<VolumeGeometry> readable_geometry(const std::filesystem::path& file,
                                                         const VolumeOptions& options) {
    try {
      return read_volume_geometry(file, options);
    } catch (const FileError&) {
      return std::nullopt;
    }
  }

  /// "case_0000" and "case_0001" may also be two cases, but then there are about as many masks as images.
  static std::size_t files_per_case(const std::filesystem::path& images, const std::filesystem::path& masks) {
    const FileList inputs(images, volume_extensions());
    const FileList targets(masks, volume_extensions());
    return 2 * inputs.size() > 3 * targets.size() && !equivalent(images, masks) ? count_channel_files(inputs[0]) : 1;
  }

  std::size_t files_per_case_;
  FilePairs pairs_;
};

}  // namespace millrace::detail
