#pragma once

#include <filesystem>
#include <map>
#include <millrace/data.hpp>
#include <string>
#include <system_error>
#include <vector>

#include "predicting.hpp"

namespace example {

/// Where each file's result goes: at its relative path under `folder`, with `extension` if that is given. It makes the
/// folders, and refuses a place where a result could replace an image or another result.
inline std::vector<std::filesystem::path> output_files(const std::vector<InputFile>& files,
                                                       const std::filesystem::path& folder,
                                                       const std::string& extension = "") {
  namespace fs = std::filesystem;
  std::vector<fs::path> outputs;
  std::map<fs::path, fs::path> sources;
  for (const InputFile& file : files) {
    fs::path& output = outputs.emplace_back(folder / file.relative);
    if (!extension.empty()) output.replace_extension(extension);
    if (const auto [earlier, is_new] = sources.emplace(output, file.path); !is_new) {
      throw millrace::FileError(output, "it would be the result of both " + earlier->second.string() + " and " +
                                            file.path.string() + "; rename one of them");
    }
    if (std::error_code unknown; equivalent(absolute(file.path).parent_path(), output.parent_path(), unknown))
      throw millrace::FileError(output.parent_path(), "it holds the images; write the results to another folder");
  }
  for (const fs::path& output : outputs) create_directories(output.parent_path());
  return outputs;
}

}  // namespace example
