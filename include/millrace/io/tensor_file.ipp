#pragma once

#include <algorithm>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/io/tensor_file.hpp>
#include <string>
#include <vector>

namespace millrace {

MILLRACE_API TensorFile::TensorFile(const std::filesystem::path& path) : file_(path) {}

MILLRACE_API std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> all;
  all.reserve(file_.tensors().size());
  for (const detail::StoredTensor& tensor : file_.tensors()) all.push_back(tensor.name);
  std::sort(all.begin(), all.end(), detail::natural_less);
  return all;
}

}  // namespace millrace
