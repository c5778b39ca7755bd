#pragma once

#include <cstring>
#include <filesystem>
#include <list>
#include <millrace/model/model_format.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The `Archive` of a checkpoint file: see docs/file-formats.md.
class CheckpointArchive final : public Archive {
 public:
  /// For saving.
  CheckpointArchive() : Archive(Use::saving) {}

  /// For checking, which changes nothing, or for restoring.
  CheckpointArchive(const SafetensorsFile& file, bool restores)
      : Archive(restores ? Use::restoring : Use::checking, file.path()), saved_(&file) {}

  bool has(std::string_view key) const override { return saved_ != nullptr && saved_->find(key) != nullptr; }
  std::string_view saved_text(std::string_view key) const override { return as_text(saved_->at(key).bytes); }
  Tensor<double> saved_tensor(std::string_view key) const override {
    return decode_doubles(saved_->at(key), saved_->path());
  }

  void write(const std::filesystem::path& path, std::vector<MetadataEntry> metadata = {}) const {
    write_versioned(path, checkpoint_format, checkpoint_format_version, tensors_, std::move(metadata));
  }

 private:
  void put(std::string_view key, const char* type, const Shape& shape, Bytes bytes) override {
    for (const StoredTensor& earlier : tensors_) {
      if (earlier.name == key) fail("two callbacks keep their state under one name, \"", key, '"');
    }
    const std::string& copy = copies_.emplace_back(as_text(bytes));
    tensors_.push_back({std::string(key), type, shape, std::as_bytes(std::span(copy))});
  }

  void serialize_number(std::string_view key, const char* type, void* eight_bytes) override {
    if (saving()) put(key, type, {}, {static_cast<const std::byte*>(eight_bytes), 8});
    if (!restoring() || !has(key)) return;
    const StoredTensor& stored = saved_->at(key);
    if (stored.type != type || stored.bytes.size() != 8) refuse(text("its \"", key, "\" is of another type"));
    std::memcpy(eight_bytes, stored.bytes.data(), 8);
  }

  const SafetensorsFile* saved_ = nullptr;
  std::vector<StoredTensor> tensors_;
  std::list<std::string> copies_;
};

}  // namespace millrace::detail
