#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/shape.hpp>
#include <millrace/data/sources/file_list.hpp>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// What follows the shared part of two files' names, before their extensions: "_L" pairs "7.png" with "7_L.png".
/// By default, whatever pairs the most files among the endings that start at a "_", "-", "." or space. Where
/// a suffix is given, the files that lack it are skipped.
struct Suffixes {
  std::optional<std::string> target{};  ///< of the masks or the target images
  std::optional<std::string> input{};   ///< of the images that the model gets
};

namespace detail {

/// Pairs the files of two folders by their paths, without extensions and suffixes. Every file must find one partner.
class FilePairs {
 public:
  FilePairs(const std::filesystem::path& input_folder, const std::filesystem::path& target_folder,
            const Extensions& extensions, Suffixes suffixes);

  std::filesystem::path target(std::size_t index) const { return targets_[partners_[index]]; }

  void check_same_size(std::size_t index, const Shape& input, const Shape& target_shape,
                       bool may_be_multiple = false) const;

  FileList inputs;
  std::vector<SkippedFile> skipped;

 private:
  /// Splits one folder that holds both the inputs and the targets.
  void separate(const std::string& suffix);

  void list_skipped(bool share_folder);

  /// Fills in the suffixes that were not given, with those that pair the most files.
  void choose(Suffixes& suffixes) const;

  FileList targets_;
  std::vector<std::size_t> partners_;
};

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/file_pairs.ipp>
#endif
