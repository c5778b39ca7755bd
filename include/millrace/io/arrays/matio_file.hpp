#pragma once

#include <matio.h>

#include <bit>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/mat_directory.hpp>
#include <millrace/io/arrays/matio_value.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A MAT file of version 4 to 7, which matio reads.
class MatioFile final : public MatFile {
 public:
  MatioFile(std::filesystem::path file, std::string_view start, std::size_t max_bytes)
      : file_(std::move(file)), in_(file_), is_v4_(mat_version(start) == MatVersion::v4), max_bytes_(max_bytes) {
    if (is_v4_ ? start[2] != 0 : start.ends_with("MI")) order_ = std::endian::big;
    entries_ = is_v4_ ? mat4_directory(in_, order_, max_bytes, file_) : mat5_directory(in_, order_, file_);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!entries_[i].name.empty()) named_.push_back(i);
    }
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    all.reserve(named_.size());
    for (const std::size_t entry : named_) all.push_back(entries_[entry].name);
    return all;
  }

  /// The file object must outlive the value.
  std::unique_ptr<MatValue> variable(std::size_t index, const std::filesystem::path& label) const override {
    const std::size_t wanted = named_[index];
    const auto found = std::make_shared<MatioVariable>();
    if (!is_v4_) {
      found->objects = MatFraming(in_, entries_[wanted].extent, order_, label).check(max_bytes_);
      if (found->objects.contains({})) return std::make_unique<MatioValue>(found, nullptr, MatPlace(), label);
      found->check_values = [this, wanted, label] {
        MatFraming(in_, entries_[wanted].extent, order_, label).check_values();
      };
      for (std::size_t i = 0; i < wanted; ++i) {  // matio parses each variable on its way to the wanted one.
        const std::filesystem::path earlier = array_label(file_, "variable", entries_[i].name);
        MatFraming(in_, entries_[i].extent, order_, earlier).check(max_bytes_);
      }
    }
    {
      const MatioCall call;
      found->file = Mat_Open(utf8(file_).c_str(), MAT_ACC_RDONLY);
      call.require(found->file != nullptr, file_);
      for (std::size_t i = 0; i < wanted; ++i) Mat_VarFree(Mat_VarReadNextInfo(found->file));
    }
    const MatioCall call;
    matvar_t* root = found->root = Mat_VarReadNextInfo(found->file);
    call.require(root != nullptr && root->name != nullptr && root->name == entries_[wanted].name, label);
    return std::make_unique<MatioValue>(found, root, MatPlace(), label);
  }

 private:
  std::filesystem::path file_;
  os::InputFile in_;
  bool is_v4_;
  std::size_t max_bytes_;
  std::endian order_ = std::endian::little;
  std::vector<MatEntry> entries_;
  std::vector<std::size_t> named_;
};

}  // namespace millrace::detail
