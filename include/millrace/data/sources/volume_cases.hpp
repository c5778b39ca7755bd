#pragma once

#include <filesystem>
#include <millrace/data/sources/volume_pairs.hpp>
#include <set>
#include <string>
#include <vector>

namespace millrace {

/// The files of one volume, for `read_volume_channels`.
struct VolumeCase {
  std::vector<std::filesystem::path> files;  ///< in the order of their channels
  std::filesystem::path name;                ///< the first file's path from the folder, as its mask would be named
};

/// The volumes under a folder, or in one file, for a model that takes `channels` channels. Where nnU-Net's
/// "x_0000.nii.gz" holds fewer than that, "x_0001.nii.gz" and so on belong to it.
inline std::vector<VolumeCase> volume_cases(const std::filesystem::path& source, Index channels = 1) {
  std::vector<VolumeCase> cases;
  std::set<std::filesystem::path> taken;
  const auto add = [&](const std::filesystem::path& file, std::string name) {
    if (taken.contains(file)) return;
    std::vector files{file};
    const std::size_t count = detail::count_channel_files(file);
    if (count > 1 && read_volume_geometry(file).shape[3] < channels) {
      while (files.size() < count) taken.insert(files.emplace_back(detail::channel_file(file, files.size())));
      name.erase(name.rfind("_0000"), 5);
    }
    if (detail::lower_case(name).ends_with(".hdr") || detail::lower_case(name).ends_with(".img"))
      name.replace(name.size() - 3, 3, "nii");
    cases.push_back({files, detail::path_of(name)});
  };
  if (is_regular_file(source)) {
    add(source, detail::utf8(source.filename()));
  } else {
    const FileList files(source, detail::volume_extensions());
    for (std::size_t i = 0; i < files.size(); ++i) add(files[i], std::string(files.relative(i)));
  }
  return cases;
}

}  // namespace millrace
