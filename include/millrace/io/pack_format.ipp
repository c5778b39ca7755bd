#pragma once

#include <algorithm>
#include <array>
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
  for (const auto* side : {&sample.inputs, &sample.targets}) {
    for (const PackedPart& part : *side) {
      put(to_size(part.shape.rank()));
      for (const Index extent : part.shape) put(to_size(extent));
      put(as_text(part.values));
    }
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

MILLRACE_API PackReader::PackReader(const os::RandomAccessFile& file) : file_(&file), path_(file.path()) {
  read_ends(file.size());
}

MILLRACE_API PackReader::PackReader(Bytes bytes, const std::filesystem::path& file) : bytes_(bytes), path_(file) {
  read_ends(bytes.size());
}

MILLRACE_API void PackReader::read_ends(std::size_t file_size) {
  const auto signature =
      read_number<std::uint64_t>(std::as_bytes(std::span(pack_signature)).data(), std::endian::little);
  if (file_size < 8 || number_at(0) != signature) fail_file(path_, "it is not a pack file");
  if (file_size < 64 || number_at(file_size - 8) != signature) fail_file(path_, "it is cut short");
  if (const std::uint64_t version = number_at(8); version != pack_version) {
    fail_file(path_, "its format version is ", version, ", and this Millrace reads version ", pack_version,
              "; use a newer release");
  }
  const std::size_t tail = file_size - 24;
  const std::uint64_t table = number_at(tail);
  const std::uint64_t samples = number_at(tail + 8);
  if (table > tail || (tail - table) % 8 != 0 || (tail - table) / 8 != samples) damaged("its table");
  starts_.assign(samples + 1, table);
  const Bytes entries = read(table, std::as_writable_bytes(std::span(starts_).first(samples)));
  for (std::size_t i = 0; i < samples; ++i)
    starts_[i] = read_number<std::uint64_t>(&entries[8 * i], std::endian::little);

  Tensor<std::uint8_t> memory;
  Cursor at{*this, block(16, starts_[0], true, memory, nullptr)};
  description_.input_type = as_text(at.bytes());
  description_.target_type = as_text(at.bytes());
  for (std::uint64_t count = at.number(); count > 0; --count)
    description_.class_names.emplace_back(as_text(at.bytes()));
}

MILLRACE_HOT_API PackedSample PackReader::sample(std::size_t index, bool verify, Recycler* recycler) const {
  PackedSample sample;
  Cursor at{*this, block(starts_[index], starts_[index + 1], verify, sample.memory, recycler)};
  sample.name = as_text(at.bytes());
  sample.group = at.number();
  sample.inputs = read_parts(at, description_.input_type);
  sample.targets = read_parts(at, description_.target_type);
  return sample;
}

MILLRACE_HOT_API Parts<PackedPart> PackReader::read_parts(Cursor& at, const std::string& type) const {
  const std::size_t count = 1 + to_size(std::count(type.begin(), type.end(), ','));
  if (count > most_parts) damaged("a type");
  Parts<PackedPart> parts;
  while (parts.size() < count) {
    Shape shape;
    for (std::uint64_t rank = at.number(); rank > 0; --rank) {
      const std::uint64_t extent = at.number();
      if (extent >> 40U != 0 || shape.rank() == Shape::max_rank) damaged("a shape");
      shape.push_back(to_index(extent));
    }
    parts.push_back({shape, at.bytes()});
  }
  return parts;
}

MILLRACE_HOT_API std::uint64_t PackReader::group(std::size_t index) const {
  const std::size_t size = block_size(starts_[index], starts_[index + 1], 24);
  const std::uint64_t name_length = number_at(starts_[index]);
  if (name_length > size - 24) damaged("a length");
  return number_at(starts_[index] + 8 + name_length);
}

MILLRACE_HOT_API Bytes PackReader::target_end(std::size_t index, std::span<std::byte> buffer) const {
  const std::size_t from_end = buffer.size() + 8;
  return read(starts_[index] + block_size(starts_[index], starts_[index + 1], from_end) - from_end, buffer);
}

MILLRACE_HOT_API Bytes PackReader::read(std::size_t offset, std::span<std::byte> buffer) const {
  return file_ != nullptr ? file_->read(offset, buffer) : bytes_.subspan(offset, buffer.size());
}

MILLRACE_HOT_API std::uint64_t PackReader::number_at(std::size_t offset) const {
  std::array<std::byte, 8> buffer{};
  return read_number<std::uint64_t>(read(offset, buffer).data(), std::endian::little);
}

MILLRACE_HOT_API std::size_t PackReader::block_size(std::uint64_t begin, std::uint64_t end, std::size_t least) const {
  if (end > starts_.back() || begin > end || end - begin < least) damaged("its table");
  return end - begin;
}

MILLRACE_HOT_API Bytes PackReader::block(std::uint64_t begin, std::uint64_t end, bool verify,
                                         Tensor<std::uint8_t>& memory, Recycler* recycler) const {
  memory = take_from<std::uint8_t>(recycler, {block_size(begin, end, 8)});
  const Bytes whole = read(begin, std::as_writable_bytes(std::span(memory)));
  const Bytes contents = whole.first(whole.size() - 8);
  if (verify && crc32c(contents) != read_number<std::uint64_t>(whole.last(8).data(), std::endian::little))
    damaged("a checksum");
  return contents;
}

}  // namespace millrace::detail
