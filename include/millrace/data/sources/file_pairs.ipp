#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <millrace/core/names.hpp>
#include <millrace/data/sources/file_pairs.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// A path without its extension, which for a packed NIfTI file has two parts.
MILLRACE_API std::string path_stem(std::string_view path) {
  const std::string lower = lower_case(path);
  if (lower.ends_with(".nii.gz") || lower.ends_with(".hdr.gz")) path.remove_suffix(3);
  return as_utf8(path.substr(0, path.rfind('.')));
}

/// Partners have equal keys. A name that lacks the suffix gets a key that matches no other.
MILLRACE_API std::string pairing_key(std::string_view path, const std::string& suffix) {
  const std::string stem = path_stem(path);
  return stem.ends_with(suffix) ? stem.substr(0, stem.size() - suffix.size()) : '/' + suffix + '/' + stem;
}

MILLRACE_API std::map<std::string, std::size_t> by_pairing_key(const FileList& files, const std::string& suffix) {
  std::map<std::string, std::size_t> keyed;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto [known, is_new] = keyed.emplace(pairing_key(files.relative(i), suffix), i);
    if (!is_new)
      fail<DataError>("cannot pair by name, because ", files[known->second], " and ", files[i],
                      " differ only in their extensions");
  }
  return keyed;
}

MILLRACE_API std::vector<std::string> candidate_suffixes(const FileList& files,
                                                         const std::optional<std::string>& given) {
  if (given) return {*given};
  std::vector<std::string> all{""};
  const std::string stem = path_stem(files.relative(0));
  for (std::size_t at = std::max<std::size_t>(stem.size(), 1) - 1; at > 0 && stem[at] != '/'; --at) {
    if (std::string_view("_-. ").find(stem[at]) != std::string_view::npos) all.push_back(stem.substr(at));
  }
  return all;
}

MILLRACE_API void keep_with_suffix(FileList& files, const std::string& suffix) {
  files.keep_if([&](std::size_t i) { return path_stem(files.relative(i)).ends_with(suffix); }, "it lacks the suffix");
  if (files.size() == 0) fail<DataError>(files.folder(), ": none of its files has the suffix \"", suffix, '"');
}

MILLRACE_API FilePairs::FilePairs(const std::filesystem::path& input_folder, const std::filesystem::path& target_folder,
                                  const Extensions& extensions, Suffixes suffixes)
    : inputs(input_folder, extensions), targets_(target_folder, extensions) {
  const bool share_folder = equivalent(input_folder, target_folder);
  if (share_folder) separate(suffixes.target.value_or(""));
  if (suffixes.input) keep_with_suffix(inputs, *suffixes.input);
  if (suffixes.target) keep_with_suffix(targets_, *suffixes.target);
  list_skipped(share_folder);
  choose(suffixes);
  std::map<std::string, std::size_t> unpaired = by_pairing_key(targets_, *suffixes.target);
  const std::map<std::string, std::size_t> keyed = by_pairing_key(inputs, *suffixes.input);
  partners_.resize(inputs.size());
  std::vector<std::string> orphans;
  for (const auto& [key, index] : keyed) {
    if (const auto partner = unpaired.extract(key)) {
      partners_[index] = partner.mapped();
    } else {
      orphans.push_back(inputs.name(index));
    }
  }
  for (const auto& [key, index] : unpaired) orphans.push_back(targets_.name(index));
  if (orphans.empty()) return;
  fail<DataError>(orphans.size(), " file(s) have no partner of the same name",
                  suffixes.target->empty() ? "" : text(" and the suffix \"", *suffixes.target, '"'), ": ",
                  abridged(orphans, 8), "; to skip files of other kinds, give the suffix of the targets or the inputs");
}

MILLRACE_HOT_API void FilePairs::check_same_size(std::size_t index, const Shape& input, const Shape& target_shape,
                                                 bool may_be_multiple) const {
  const Index scale = may_be_multiple ? std::max<Index>(target_shape[0] / input[0], 1) : 1;
  if (target_shape[0] == scale * input[0] && target_shape[1] == scale * input[1]) return;
  fail<DataError>(inputs[index], ": it is ", Shape{input[0], input[1]}, ", but ", target(index), " is ",
                  Shape{target_shape[0], target_shape[1]});
}

MILLRACE_API void FilePairs::separate(const std::string& suffix) {
  if (suffix.empty())
    fail_file(inputs.folder(), "it holds both the inputs and the targets, so give the targets' suffix");
  inputs.keep_if([&](std::size_t i) { return !path_stem(inputs.relative(i)).ends_with(suffix); }, "it is a target");
  targets_.keep_if([&](std::size_t i) { return path_stem(targets_.relative(i)).ends_with(suffix); }, "it is an input");
  if (inputs.size() == 0 || targets_.size() == 0)
    fail_file(inputs.folder(), "all of its files, or none, have the suffix \"", suffix, '"');
}

MILLRACE_API void FilePairs::list_skipped(bool share_folder) {
  std::set<std::filesystem::path> targets;
  for (std::size_t i = 0; share_folder && i < targets_.size(); ++i)
    targets.insert(inputs.folder() / path_of(targets_.relative(i)));
  skipped = inputs.skipped();
  std::erase_if(skipped, [&](const SkippedFile& file) { return targets.contains(file.path); });
  if (!share_folder) skipped.insert(skipped.end(), targets_.skipped().begin(), targets_.skipped().end());
}

MILLRACE_API void FilePairs::choose(Suffixes& suffixes) const {
  const Suffixes given = suffixes;
  Index most = -1;
  for (const std::string& input : candidate_suffixes(inputs, given.input)) {
    std::set<std::string> keys;
    for (std::size_t i = 0; i < inputs.size(); ++i) keys.insert(pairing_key(inputs.relative(i), input));
    for (const std::string& target : candidate_suffixes(targets_, given.target)) {
      Index paired = 0;
      for (std::size_t i = 0; i < targets_.size(); ++i)
        paired += to_index(keys.count(pairing_key(targets_.relative(i), target)));
      if (paired <= most) continue;
      most = paired;
      suffixes = {target, input};
    }
  }
}

}  // namespace millrace::detail
