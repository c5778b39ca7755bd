#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/tensor_file.hpp>
#include <string>
#include <vector>

namespace millrace {

MILLRACE_API TensorFile::TensorFile(const std::filesystem::path& path) : file_(contents_of(path), path) {}

MILLRACE_API std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> all;
  all.reserve(file_.tensors().size());
  for (const detail::StoredTensor& tensor : file_.tensors()) all.push_back(tensor.name);
  std::sort(all.begin(), all.end(), detail::natural_less);
  return all;
}

MILLRACE_API std::vector<std::byte> TensorFile::contents_of(const std::filesystem::path& path) {
  std::vector<std::byte> bytes = detail::os::read_file(path);
  if (detail::as_text(bytes).starts_with("PK\3\4")) {
    detail::fail_file(
        path, "it is an archive such as torch.save writes; use safetensors.torch.save_file(model.state_dict(), path)");
  }
  return bytes;
}

}  // namespace millrace
