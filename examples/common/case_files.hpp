#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/volume.hpp>
#include <vector>

#include "output_files.hpp"
#include "segmenting_flags.hpp"

namespace example {

/// The files of each volume that follows `predict`, and the file for its mask.
struct CaseFiles {
  std::vector<std::vector<std::filesystem::path>> channels;
  std::vector<std::filesystem::path> masks;
};

inline CaseFiles case_files(const SegmentingFlags& flags, millrace::Index channels) {
  CaseFiles cases;
  std::vector<InputFile> named;
  for (std::size_t i = 1; i < flags.arguments.size(); ++i) {
    for (const millrace::VolumeCase& one : millrace::volume_cases(flags.arguments[i], channels)) {
      cases.channels.push_back(one.files);
      named.push_back({one.files[0], one.name});
    }
  }
  cases.masks = output_files(named, flags.output_folder());
  return cases;
}

}  // namespace example
