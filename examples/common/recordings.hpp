#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iostream>
#include <limits>
#include <millrace/data.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "classifying.hpp"

// Samples from recordings that may be few and long, as those from a test rig are.
namespace example {

/// If no file is in a subfolder, and there is no list of labels, each file is a class.
auto recording_folder(LabelledFolder folder, const std::string& extension, const auto& read) {
  namespace fs = std::filesystem;
  if (folder.options.label_list.file.empty()) {
    bool flat = true;
    const millrace::FileList files(folder.path, extension);
    for (std::size_t i = 0; i < files.size(); ++i) flat = flat && equivalent(files[i].parent_path(), folder.path);
    if (flat)
      std::cout << "each file of " << millrace::printable(folder.path) << " is a class, since none is in a subfolder\n";
    if (flat) folder.options.label = [](const fs::path& file) { return file.stem().string(); };
  }
  return millrace::file_folder(folder.path, extension, read, folder.options);
}

/// The numbers of each recording's windows. The last window is left out if it overlaps another.
using WindowLists = std::vector<std::vector<std::size_t>>;

/// The windows to train on, and those to hold out.
struct WindowSides {
  std::vector<std::size_t> fit;
  std::vector<std::size_t> held_out;
};

WindowSides split_by_time(const auto& recordings, const WindowLists& windows, millrace::Index length) {
  WindowSides sides;
  for (std::size_t k = 0; k < windows.size(); ++k) {
    const std::vector<std::size_t>& own = windows[k];
    if (own.size() < 2) {
      throw millrace::DataError(recordings.name(k) + " is too short to give a window of " + std::to_string(length) +
                                " steps to train on and another to hold out; give a smaller --window");
    }
    const auto cut = own.end() - (std::ssize(own) + 9) / 10;
    sides.fit.insert(sides.fit.end(), own.begin(), cut);
    sides.held_out.insert(sides.held_out.end(), cut, own.end());
  }
  std::cout << "a class has only one recording, so the last tenth of each is held out, in windows of " << length
            << " steps\n";
  return sides;
}

WindowSides split_by_recording(const auto& recordings, const WindowLists& windows, const TrainingFlags& flags) {
  const auto windows_in = [&](const auto& chosen) {
    std::vector<std::size_t> side;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const std::vector<std::size_t>& own = windows[chosen.source_index(i)];
      side.insert(side.end(), own.begin(), own.end());
    }
    return side;
  };
  const auto sides = tenth_of_each_class(flags)(recordings);
  return {windows_in(sides.first), windows_in(sides.second)};
}

/// Cuts the recordings into windows. If some must be held out, it takes a tenth of each class's recordings. If a class
/// has only one, it takes the end of every recording instead. No step is on both sides.
auto read_recordings(const auto& open, std::optional<int> window, const ClassifyingFlags& flags) {
  namespace mr = millrace;
  std::size_t skipped = 0;
  const auto usable = [&](const LabelledFolder& folder) {
    return checked(open(folder) | mr::cache(), flags.skip_bad, skipped);
  };
  const auto recordings = usable(flags.training_folder());
  require_two_classes(recordings, flags.arguments[0]);
  const auto counts = mr::count_each_label(recordings);
  const bool by_time = std::any_of(counts.begin(), counts.end(), [](const auto& label) { return label.count == 1; });
  const mr::Index length = window.value_or(by_time ? 1024 : std::numeric_limits<int>::max());

  const auto hold_out = [&](const auto& windows) {
    WindowLists lists(recordings.size());
    for (std::size_t i = 0; i < windows.size(); ++i) {
      if (windows.place(i).first_step % length == 0) lists[windows.place(i).recording].push_back(i);
    }
    const WindowSides sides =
        by_time ? split_by_time(recordings, lists, length) : split_by_recording(recordings, lists, flags);
    return std::pair(windows | mr::subset(sides.fit), windows | mr::subset(sides.held_out));
  };
  const auto other = [&](const std::string& path) {
    return usable(flags.folder_at(path)) | mr::sliding_windows(length);
  };
  const auto validation = open_given(flags.validate, other);
  auto parts =
      divide(recordings | mr::sliding_windows(length), validation, open_given(flags.test, other), hold_out, flags);
  parts.skipped = skipped;
  return parts;
}

}  // namespace example
