#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/checksum.hpp>
#include <millrace/io/pack_format.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail {

struct PackReader::Cursor {
  Bytes take(std::uint64_t count) {
    if (count > rest.size()) reader.damaged("a length");
    return std::exchange(rest, rest.subspan(count)).first(count);
  }

  std::uint64_t number() { return read_number<std::uint64_t>(take(8).data(), std::endian::little); }
  Bytes bytes() { return take(number()); }

  const PackReader& reader;
  Bytes rest;
};

MILLRACE_API PackWriter::PackWriter(const std::filesystem::path& file, const PackDescription& description)
    : out_(file) {
  write(std::as_bytes(std::span(pack_signature)));
  put(pack_version);
  crc_ = 0;
  put(description.input_type);
  put(description.target_type);
  put(description.class_names.size());
  for (const std::string& name : description.class_names) put(name);
  end_block();
}

MILLRACE_HOT_API void PackWriter::add(const PackedSample& sample) {
  starts_.push_back(written_);
  put(sample.name);
  put(sample.group);
  for (const PackedPart* part : {&sample.input, &sample.target}) {
    put(to_size(part->shape.rank()));
    for (const Index extent : part->shape) put(to_size(extent));
    put(as_text(part->values));
  }
  end_block();
}

MILLRACE_API void PackWriter::commit() {
  const std::uint64_t table = written_;
  write(std::as_bytes(std::span(starts_)));
  put(table);
  put(starts_.size());
  write(std::as_bytes(std::span(pack_signature)));
  out_.commit();
}

MILLRACE_HOT_API void PackWriter::write(Bytes bytes) {
  out_.write(bytes);
  crc_ = crc32c(bytes, crc_);
  written_ += bytes.size();
}

MILLRACE_HOT_API void PackWriter::put(std::string_view contents) {
  put(contents.size());
  write(std::as_bytes(std::span(contents)));
}

MILLRACE_HOT_API void PackWriter::end_block() {
  put(crc_);
  crc_ = 0;
}

MILLRACE_API PackReader::PackReader(Bytes bytes, const std::filesystem::path& file) : bytes_(bytes), file_(file) {
  if (!as_text(bytes).starts_with(pack_signature)) fail_file(file, "it is not a pack file");
  if (bytes.size() < 64 || !as_text(bytes).ends_with(pack_signature)) fail_file(file, "it is cut short");
  if (const std::uint64_t version = number_at(8); version != pack_version) {
    fail_file(file, "its format version is ", version, ", and this Millrace reads version ", pack_version,
              "; use a newer release");
  }
  const std::size_t tail = bytes.size() - 24;
  table_ = number_at(tail);
  size_ = number_at(tail + 8);
  if (table_ > tail || (tail - table_) % 8 != 0 || (tail - table_) / 8 != size_) damaged("its table");

  Cursor at{*this, block(16, start_of(0), true)};
  description_.input_type = as_text(at.bytes());
  description_.target_type = as_text(at.bytes());
  for (std::uint64_t count = at.number(); count > 0; --count)
    description_.class_names.emplace_back(as_text(at.bytes()));
}

MILLRACE_HOT_API PackedSample PackReader::sample(std::size_t index, bool verify) const {
  Cursor at{*this, block(start_of(index), start_of(index + 1), verify)};
  PackedSample sample{as_text(at.bytes()), at.number(), {}, {}};
  for (PackedPart* part : {&sample.input, &sample.target}) {
    for (std::uint64_t rank = at.number(); rank > 0; --rank) {
      const std::uint64_t extent = at.number();
      if (extent >> 40U != 0 || part->shape.rank() == Shape::max_rank) damaged("a shape");
      part->shape.push_back(to_index(extent));
    }
    part->values = at.bytes();
  }
  return sample;
}

MILLRACE_HOT_API Bytes PackReader::block(std::uint64_t begin, std::uint64_t end, bool verify) const {
  if (end > table_ || begin > end || end - begin < 8) damaged("its table");
  const Bytes contents = bytes_.subspan(begin, end - 8 - begin);
  if (verify && crc32c(contents) != number_at(end - 8)) damaged("a checksum");
  return contents;
}

}  // namespace millrace::detail
