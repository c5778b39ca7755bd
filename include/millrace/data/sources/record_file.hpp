#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/core/host_memory.hpp>
#include <millrace/core/os/random_access_file.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// Where the records of a `record_file` start, and what their classes are called.
struct RecordOptions {
  std::size_t offset = 0;                  ///< the bytes before the first record
  std::vector<std::string> class_names{};  ///< in the order of the labels that `parse` gives
};

namespace detail {

/// One file of records of one size: see `record_file`.
template <class Parse>
class RecordFile {
 public:
  RecordFile(const std::filesystem::path& file, Index record_size, Parse parse, RecordOptions options)
      : file_(std::make_shared<const os::RandomAccessFile>(file)),
        record_size_(to_size(record_size)),
        parse_(std::move(parse)),
        options_(std::move(options)) {
    check_option(record_size > 0, "a record's size", record_size, "positive");
    const std::size_t bytes = file_->size();
    if (bytes < options_.offset || (bytes - options_.offset) % record_size_ != 0) {
      fail_file(file, "its ", bytes, " bytes are not a header of ", options_.offset, " and whole records of ",
                record_size_);
    }
  }

  std::size_t size() const { return (file_->size() - options_.offset) / record_size_; }

  auto read(std::size_t index) const {
    check_index(index, size());
    const HostMemory buffer(record_size_);
    return parse_(
        file_->read(options_.offset + index * record_size_, {static_cast<std::byte*>(buffer.data()), record_size_}));
  }

  std::string name(std::size_t index) const { return text("record ", index, " of ", file_->path()); }
  const std::vector<std::string>& class_names() const { return options_.class_names; }

 private:
  std::shared_ptr<const os::RandomAccessFile> file_;
  std::size_t record_size_;
  Parse parse_;
  RecordOptions options_;
};

}  // namespace detail

/// Records of `record_size` bytes in a file of any size, which are read on demand. `parse` turns a
/// `std::span<const std::byte>`, which lasts for that call, into a `Sample`; `decode_raw` helps.
template <class Parse>
detail::RecordFile<Parse> record_file(const std::filesystem::path& file, Extent record_size, Parse parse,
                                      RecordOptions options = {}) {
  return {file, record_size, std::move(parse), std::move(options)};
}

}  // namespace millrace
