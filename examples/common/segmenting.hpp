#pragma once

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <vector>

// What the examples that segment images and volumes share.
namespace example {

/// Lists the skipped files, and reads every pair, so that a bad one is found before the training.
millrace::DatastoreReport check_pairs(const auto& pairs) {
  for (const millrace::SkippedFile& file : pairs.skipped())
    std::cout << millrace::printable("skipped " + file.path.string() + ", as " + file.reason) << '\n';
  millrace::DatastoreReport found = millrace::check_datastore(pairs);
  if (!found)
    throw millrace::DataError(found.bad[0].message + " (bad pairs: " + std::to_string(found.bad.size()) + ')');
  return found;
}

/// The number of pairs that `--test-last` leaves for the training. `what` names them in messages.
inline int training_count(std::size_t pairs, std::optional<int> test_last, const std::string& what) {
  const int count = static_cast<int>(pairs);
  const int kept = count - test_last.value_or(std::max(count / 5, 1));
  if (kept < 1 || kept > count)
    throw millrace::Error("there are " + std::to_string(count) + ' ' + what +
                          ", so --test-last must be from 0 to one less");
  if (kept == count)
    millrace::emit_warning(
        {"nothing-held-out", "the scores are on the training " + what + "; hold some out with --test-last"});
  return kept;
}

/// Prints the size of each class in `unit`, and warns of one that is empty.
inline void print_class_counts(const std::vector<millrace::LabelCount>& counts, const std::string& unit) {
  for (const auto& [name, count] : counts) {
    std::cout << millrace::printable(name) << ": " << count << ' ' << unit << '\n';
    if (count > 0) continue;
    std::string message = "the class " + name;
    millrace::emit_warning(
        {"empty-class",
         message.append(" has no ").append(unit).append(" to learn from; check its value in --classes")});
  }
}

/// Makes the folder for a predicted mask, which must not be that of its image.
inline void prepare_mask_folder(const std::filesystem::path& mask, const std::filesystem::path& image) {
  const std::filesystem::path folder = absolute(mask).parent_path();
  create_directories(folder);
  if (equivalent(absolute(image).parent_path(), folder))
    throw millrace::FileError(mask.parent_path(), "it holds the images; give --to another folder");
}

}  // namespace example
