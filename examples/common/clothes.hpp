#pragma once

#include <iostream>
#include <millrace/gzip.hpp>
#include <millrace/millrace.hpp>

#include "shapes.hpp"

// Fashion-MNIST is by Zalando Research, under the MIT licence.
namespace example {

inline auto read_clothes_part(const std::filesystem::path& folder, const std::string& part) {
  const auto file = [&](const std::string& name) {
    return exists(folder / name) ? folder / name : folder / (name + ".gz");
  };
  return millrace::idx_files(
      file(part + "-images-idx3-ubyte"), file(part + "-labels-idx1-ubyte"),
      {.reader = millrace::read_gzip,
       .class_names = {"top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"}});
}

/// Opens the two files of a prefix such as "data/val".
inline auto read_clothes_at(const std::filesystem::path& prefix) {
  return read_clothes_part(prefix.parent_path(), prefix.filename().string());
}

/// The training set and the test set.
inline auto read_clothes(std::string folder) {
  const std::string debian_folder = "/usr/share/datasets/fashion-mnist";
  if (folder.empty() && std::filesystem::exists(debian_folder)) folder = debian_folder;
  if (!folder.empty()) {
    auto fit = read_clothes_part(folder, "train");
    return std::pair(std::move(fit), read_clothes_part(folder, "t10k"));
  }
  std::cout << "Fashion-MNIST is not installed, so this run is on generated shapes; --data DIR names a copy of it.\n";
  return std::pair(generated_shapes(20'000, millrace::Random(1)), generated_shapes(2'000, millrace::Random(2)));
}

}  // namespace example
