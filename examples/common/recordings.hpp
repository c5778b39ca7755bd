#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iostream>
#include <limits>
#include <millrace/data.hpp>
#include <optional>
#include <string>
#include <vector>

#include "classifying.hpp"

// Samples from recordings that may be few and long, as those from a test rig are.
namespace example {

/// If no file is in a subfolder, and there is no list of labels, each file is a class.
auto recording_folder(const ClassifyingFlags& flags, const std::string& extension, const auto& read) {
  namespace fs = std::filesystem;
  millrace::FolderOptions options{.label_list = flags.label_list()};
  if (flags.labels.empty()) {
    bool flat = true;
    const auto by_file = [](const fs::path& file) { return file.stem().string(); };
    const auto all = millrace::file_folder(flags.folder(), extension, read, {.label = by_file});
    for (std::size_t i = 0; i < all.size(); ++i)
      flat = flat && equivalent(all.files()[i].parent_path(), flags.folder());
    if (flat) std::cout << "each file is a class, since none is in a subfolder\n";
    if (flat) options.label = by_file;
  }
  return millrace::file_folder(flags.folder(), extension, read, options);
}

/// Holds out a tenth of each class's recordings. If a class has only one, it holds out the end of every recording
/// instead. No step is on both sides.
auto recording_parts(const auto& all, std::optional<int> window, const ClassifyingFlags& flags) {
  namespace mr = millrace;
  const auto recordings = usable_samples(all, flags);
  const auto counts = mr::count_each_label(recordings);
  const bool by_time = std::any_of(counts.begin(), counts.end(), [](const auto& label) { return label.count == 1; });
  const mr::Index length = window.value_or(by_time ? 1024 : std::numeric_limits<int>::max());
  const auto windows = recordings | mr::sliding_windows(length);

  std::vector<std::vector<std::size_t>> windows_of(recordings.size());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const auto& place = windows.place(i);
    if (place.first_step % length == 0) windows_of[place.recording].push_back(i);  // The last may overlap another.
  }
  std::vector<std::size_t> fit;
  std::vector<std::size_t> held_out;
  const auto add = [](std::vector<std::size_t>& side, auto first, auto last) { side.insert(side.end(), first, last); };
  if (by_time) {
    for (std::size_t k = 0; k < recordings.size(); ++k) {
      const std::vector<std::size_t>& own = windows_of[k];
      if (own.size() < 2) {
        throw mr::DataError(recordings.name(k) + " is too short to give a window of " + std::to_string(length) +
                            " steps to train on and another to hold out; give a smaller --window");
      }
      const auto cut = own.end() - (std::ssize(own) + 9) / 10;
      add(fit, own.begin(), cut);
      add(held_out, cut, own.end());
    }
    std::cout << "a class has only one recording, so the last tenth of each is held out, in windows of " << length
              << " steps\n";
  } else {
    std::vector<std::size_t> numbers(recordings.size());
    std::vector<int> labels(recordings.size());
    for (std::size_t k = 0; k < recordings.size(); ++k) {
      numbers[k] = k;
      labels[k] = static_cast<int>(mr::sample_label(recordings, k));
    }
    const auto sides = mr::split_each_label(mr::arrays(numbers, labels), 0.9, flags.seed);
    const auto take = [&](std::vector<std::size_t>& side, const auto& chosen) {
      for (std::size_t i = 0; i < chosen.size(); ++i) {
        const std::vector<std::size_t>& own = windows_of[chosen.read(i).input];
        add(side, own.begin(), own.end());
      }
    };
    take(fit, sides.first);
    take(held_out, sides.second);
  }
  using Side = decltype(windows | mr::subset(fit));
  return Parts<Side>{windows | mr::subset(fit), windows | mr::subset(held_out), all.size() - recordings.size()};
}

}  // namespace example
