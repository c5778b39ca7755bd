#pragma once

#include <filesystem>
#include <map>
#include <millrace/io/safetensors.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace test {

using StateDict = std::map<std::string, mr::Tensor<float>>;

inline std::filesystem::path write_state_dict(const std::filesystem::path& file, const StateDict& state) {
  std::vector<mr::detail::StoredTensor> tensors;
  for (const auto& [name, values] : state) tensors.push_back(mr::detail::stored_tensor(name, values));
  mr::detail::write_safetensors(file, tensors, {});
  return file;
}

/// The bytes of a safetensors file with any header.
inline std::string safetensors(const std::string& header, const std::string& values = "") {
  return little(header.size(), 8) + header + values;
}

}  // namespace test
