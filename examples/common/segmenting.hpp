#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <vector>

#include "bad_files.hpp"
#include "segmenting_flags.hpp"

// What the examples that segment images and volumes share.
namespace example {

/// The pixels or voxels of each class in a mask.
inline std::vector<double> class_sizes(const millrace::Tensor<std::int16_t>& mask, std::size_t classes) {
  std::vector<double> sizes(classes);
  for (const std::int16_t label : mask) {
    if (label >= 0) ++sizes[static_cast<std::size_t>(label)];
  }
  return sizes;
}

/// Some of a folder's pairs of an image and a mask.
template <class Folder>
struct Pairs {
  std::string images;
  std::string masks;
  Folder folder;
  std::vector<std::size_t> numbers;
  std::vector<std::vector<double>> sizes;  ///< the `class_sizes` of all the folder's masks

  std::size_t size() const { return numbers.size(); }
  auto samples() const { return folder | millrace::subset(numbers); }

  /// Takes the last pairs away, and returns them.
  Pairs take_last(std::size_t count) {
    Pairs last = *this;
    last.numbers.erase(last.numbers.begin(), last.numbers.end() - static_cast<std::ptrdiff_t>(count));
    numbers.resize(size() - count);
    return last;
  }

  /// Prints the size of each class in `unit`, warns of one that is empty, and returns the sizes.
  std::vector<millrace::LabelCount> print_classes(const std::string& unit) const {
    std::vector<millrace::LabelCount> counts;
    for (const std::string& name : folder.class_names()) {
      std::size_t count = 0;
      for (const std::size_t number : numbers) count += static_cast<std::size_t>(sizes[number][counts.size()]);
      counts.push_back({name, count});
      std::cout << millrace::printable(name) << ": " << count << ' ' << unit << '\n';
      if (count > 0) continue;
      std::string message = "the class " + name;
      message.append(" has no ").append(unit).append(" to learn from; check its value in --classes");
      millrace::emit_warning({"empty-class", message});
    }
    return counts;
  }
};

/// A datastore that notes the `class_sizes` of each mask that is read, which saves a pass over the files.
template <class Folder>
struct Counting {
  Pairs<Folder>* pairs;

  std::size_t size() const { return pairs->folder.size(); }
  std::string name(std::size_t index) const { return pairs->folder.name(index); }

  auto read(std::size_t index) const {
    auto sample = pairs->folder.read(index);
    pairs->sizes[index] = class_sizes(sample.target, pairs->folder.class_names().size());
    return sample;
  }
};

/// Lists the skipped files, and reads every pair, so that a bad one is found before the training.
auto usable_pairs(const auto& open, const std::string& images, const std::string& masks, bool skip_bad) {
  using Folder = decltype(open(images, masks));
  const Folder folder = open(images, masks);
  for (const millrace::SkippedFile& file : folder.skipped())
    std::cout << millrace::printable("skipped " + file.path.string() + ", as " + file.reason) << '\n';
  Pairs<Folder> pairs{images, masks, folder, {}, std::vector<std::vector<double>>(folder.size())};
  const millrace::DatastoreReport report = millrace::check_datastore(Counting<Folder>{&pairs});
  refuse_or_list(report, skip_bad);
  for (const auto& bad : report.bad) pairs.sizes[bad.index].clear();
  for (std::size_t i = 0; i < folder.size(); ++i) {
    if (!pairs.sizes[i].empty()) pairs.numbers.push_back(i);
  }
  return pairs;
}

/// The number of pairs that `--test-last` takes from the training.
inline std::size_t last_to_test(std::size_t pairs, const SegmentingFlags& flags) {
  const int count = static_cast<int>(pairs);
  const int taken = flags.test_last.value_or(flags.validate.empty() && flags.test.empty() ? std::max(count / 5, 1) : 0);
  if (taken < 0 || taken >= count)
    throw millrace::Error("there are " + std::to_string(count) + " images, so --test-last must be from 0 to one less");
  return static_cast<std::size_t>(taken);
}

template <class Folder>
struct PairParts {
  Pairs<Folder> fit;
  Pairs<Folder> validation;  ///< It is the same as `test`, unless a flag asks for validations.
  Pairs<Folder> test;        ///< the pairs behind the final score
};

/// Reads the folders that the flags name. `open(images, masks)` gives the pairs of two folders.
auto read_pairs(const auto& open, const SegmentingFlags& flags) {
  auto fit = usable_pairs(open, flags.arguments[0], flags.arguments[1], flags.skip_bad);
  const auto given_or_last = [&](const std::string& images, const std::string& masks, std::size_t last) {
    return images.empty() ? fit.take_last(last) : usable_pairs(open, images, masks, flags.skip_bad);
  };
  auto test = given_or_last(flags.test, flags.test_masks, last_to_test(fit.size(), flags));
  const auto validation =
      flags.validates() ? given_or_last(flags.validate, flags.validate_masks, (fit.size() + 9) / 10) : test;
  if (fit.size() == 0)
    throw millrace::DataError("there are too few images to hold some out; give a validation set with --validate");
  if (test.size() == 0) test = validation;
  if (test.size() == 0) {
    millrace::emit_warning(
        {"nothing-held-out", "the scores are on the training images; hold some out with --test-last"});
    test = fit;
  }
  return PairParts<decltype(fit.folder)>{fit, flags.validates() ? validation : test, test};
}

}  // namespace example
