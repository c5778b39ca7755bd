#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The layout of a pack file: see docs/file-formats.md. Every number is 8 little-endian bytes.
namespace millrace::detail {

inline constexpr std::string_view pack_signature = "MRPACK\r\n";
inline constexpr std::uint64_t pack_version = 1;

/// A sample's input or target.
struct PackedPart {
  Shape shape;
  Bytes values;
};

struct PackedSample {
  std::string_view name;
  std::uint64_t group = 0;
  PackedPart input;
  PackedPart target;
};

struct PackDescription {
  std::string input_type;  // such as "Tensor<uint8>"
  std::string target_type;
  std::vector<std::string> class_names;
};

/// Writes blocks, each followed by its checksum: the description, the samples, and where each sample starts.
class PackWriter {
 public:
  PackWriter(const std::filesystem::path& file, const PackDescription& description);

  void add(const PackedSample& sample);

  /// Finishes the file. An earlier file at the path is replaced only now.
  void commit();

 private:
  void write(Bytes bytes);

  void put(std::uint64_t number) { write(std::as_bytes(std::span(&number, 1))); }

  void put(std::string_view contents);

  void end_block();

  os::AtomicFile out_;
  std::vector<std::uint64_t> starts_;
  std::uint64_t written_ = 0;
  std::uint32_t crc_ = 0;
};

/// Opening reads only the two ends of the file. Each sample is checked when it is read.
class PackReader {
 public:
  /// The bytes and the path must outlive the reader.
  PackReader(Bytes bytes, const std::filesystem::path& file);

  std::size_t size() const { return size_; }
  const PackDescription& description() const { return description_; }

  /// Without `verify`, the checksum is skipped, so the memory pages that hold the sample's values are not read.
  PackedSample sample(std::size_t index, bool verify = true) const;

 private:
  struct Cursor;

  [[noreturn]] void damaged(const char* part) const { fail_file(file_, "it is damaged: ", part, " is wrong"); }
  std::uint64_t number_at(std::size_t at) const { return read_number<std::uint64_t>(&bytes_[at], std::endian::little); }
  std::uint64_t start_of(std::size_t index) const { return index < size_ ? number_at(table_ + 8 * index) : table_; }

  Bytes block(std::uint64_t begin, std::uint64_t end, bool verify) const;

  Bytes bytes_;
  const std::filesystem::path& file_;
  std::uint64_t table_ = 0;
  std::size_t size_ = 0;
  PackDescription description_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/pack_format.ipp>
#endif
