#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/core/os/random_access_file.hpp>
#include <millrace/core/parts.hpp>
#include <millrace/io/element_type.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The layout of a pack file: see docs/file-formats.md. Every number is 8 little-endian bytes.
namespace millrace::detail {

inline constexpr std::string_view pack_signature = "MRPACK\r\n";
inline constexpr std::uint64_t pack_version = 1;

/// A sample's input or target, or one part of a tuple.
struct PackedPart {
  Shape shape;
  Bytes values;
};

struct PackedSample {
  std::string_view name;
  std::uint64_t group = 0;
  Parts<PackedPart> inputs;
  Parts<PackedPart> targets;
  Tensor<std::uint8_t> memory{};  // what the views above point into, if the sample was read from a file
};

struct PackDescription {
  std::string input_type;  // such as "Tensor<uint8>", or "tuple<Tensor<uint8>, float32>"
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
  /// The file must outlive the reader.
  explicit PackReader(const os::RandomAccessFile& file);

  /// Reads a pack that is in memory. The bytes and the path must outlive the reader, and samples point into the bytes.
  PackReader(Bytes bytes, const std::filesystem::path& file);

  std::size_t size() const { return starts_.size() - 1; }
  const PackDescription& description() const { return description_; }

  /// Without `verify`, the checksum is skipped.
  PackedSample sample(std::size_t index, bool verify = true, Recycler* recycler = nullptr) const;

  /// These two read only a few bytes, and so skip the checksum. `target_end` gives the last bytes of the target's
  /// values.
  std::uint64_t group(std::size_t index) const;
  Bytes target_end(std::size_t index, std::span<std::byte> buffer) const;

 private:
  struct Cursor;

  Parts<PackedPart> read_parts(Cursor& at, const std::string& type) const;

  [[noreturn]] void damaged(const char* part) const { fail_file(path_, "it is damaged: ", part, " is wrong"); }

  void read_ends(std::size_t file_size);
  Bytes read(std::size_t offset, std::span<std::byte> buffer) const;
  std::uint64_t number_at(std::size_t offset) const;

  /// The size of a block with its checksum, which must be `least` or more.
  std::size_t block_size(std::uint64_t begin, std::uint64_t end, std::size_t least) const;

  /// Reads a block into `memory`, and gives its contents.
  Bytes block(std::uint64_t begin, std::uint64_t end, bool verify, Tensor<std::uint8_t>& memory,
              Recycler* recycler) const;

  const os::RandomAccessFile* file_ = nullptr;  // null if the pack is in `bytes_`
  Bytes bytes_;
  const std::filesystem::path& path_;
  std::vector<std::uint64_t> starts_;  // of each sample's block, and then of the table
  PackDescription description_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/pack_format.ipp>
#endif
