#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/io/safetensors.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

template <std::floating_point T>
Tensor<T> decode_reals(const StoredTensor& stored, const std::filesystem::path& file) {
  if (stored.type == "F32") return decode_numbers<T, float>(stored.bytes, stored.shape, std::endian::little, file);
  if (stored.type == "F64") return decode_numbers<T, double>(stored.bytes, stored.shape, std::endian::little, file);
  const bool is_half = stored.type == "F16";
  if (!is_half && stored.type != "BF16") {
    fail_file(file, "its tensor ", stored.name, " holds ", stored.type,
              ", and only F16, BF16, F32 and F64 can be read");
  }
  const auto bits = decode_numbers<std::uint16_t, std::uint16_t>(stored.bytes, stored.shape, std::endian::little, file);
  Tensor<T> values(stored.shape);
  for (std::size_t i = 0; i < bits.size(); ++i)
    values[i] = is_half ? from_half(bits[i]) : std::bit_cast<float>(std::uint32_t{bits[i]} << 16U);
  return values;
}

MILLRACE_HOT_API Tensor<float> decode_floats(const StoredTensor& stored, const std::filesystem::path& file) {
  return decode_reals<float>(stored, file);
}

MILLRACE_HOT_API Tensor<double> decode_doubles(const StoredTensor& stored, const std::filesystem::path& file) {
  return decode_reals<double>(stored, file);
}

MILLRACE_API void write_safetensors(const std::filesystem::path& file, const std::vector<StoredTensor>& tensors,
                                    const std::vector<MetadataEntry>& metadata) {
  std::string header = R"({"__metadata__":{)";
  for (const MetadataEntry& entry : metadata) {
    header += text(header.back() == '{' ? "" : ",", json_string(entry.key), ':', json_string(entry.value));
  }
  header += '}';
  std::size_t offset = 0;
  for (const StoredTensor& tensor : tensors) {
    header += text(',', json_string(tensor.name), R"(:{"dtype":)", json_string(tensor.type), R"(,"shape":)",
                   json_array(tensor.shape), R"(,"data_offsets":[)", offset, ',', offset + tensor.bytes.size(), "]}");
    offset += tensor.bytes.size();
  }
  header += '}';
  header.append((8 - header.size() % 8) % 8, ' ');  // so that the values are aligned in a mapped file
  if (!is_utf8(header)) fail_file(file, "it was not written, because a name in it is not UTF-8");

  const std::uint64_t length = header.size();
  os::AtomicFile out(file);
  out.write(std::as_bytes(std::span(&length, 1)));
  out.write(std::as_bytes(std::span(header)));
  for (const StoredTensor& tensor : tensors) out.write(tensor.bytes);
  out.commit();
}

MILLRACE_API SafetensorsFile::SafetensorsFile(std::vector<std::byte> contents, std::filesystem::path file)
    : file_(std::move(file)), contents_(std::move(contents)) {
  const Bytes all = contents_;
  if (all.size() < 9 || all[8] != std::byte{'{'}) fail_file(file_, "it is not a safetensors file");
  const auto length = read_number<std::uint64_t>(all.data(), std::endian::little);
  if (length > all.size() - 8) fail_file(file_, "it is cut short, inside its header");
  const Json header = parse_json({reinterpret_cast<const char*>(&all[8]), length}, file_, "its header");

  const Bytes values = all.subspan(8 + length);
  std::size_t used = 0;
  for (const Json& member : header.members) {
    if (member.key == "__metadata__") {
      for (const Json& entry : member.members) metadata_.push_back({entry.key, entry.string});
    } else {
      tensors_.push_back(tensor_from(member, values));
      used += tensors_.back().bytes.size();
    }
  }
  if (used != values.size())
    fail_file(file_, "it has ", values.size(), " bytes of values, but its header lists ", used);
}

MILLRACE_API const StoredTensor* SafetensorsFile::find(std::string_view name) const {
  for (const StoredTensor& stored : tensors_) {
    if (stored.name == name) return &stored;
  }
  return nullptr;
}

MILLRACE_API const StoredTensor& SafetensorsFile::at(std::string_view name) const {
  if (const StoredTensor* stored = find(name)) return *stored;
  fail_file(file_, "it has no tensor named ", name);
}

MILLRACE_API std::string_view SafetensorsFile::metadata(std::string_view key) const {
  for (const MetadataEntry& entry : metadata_) {
    if (entry.key == key) return entry.value;
  }
  return {};
}

MILLRACE_API std::vector<Index> SafetensorsFile::sizes(const Json* array, std::string_view what) const {
  std::vector<Index> values;
  bool valid = array != nullptr && array->kind == Json::Kind::array;
  for (std::size_t i = 0; valid && i < array->members.size(); ++i) {
    const Json& member = array->members[i];
    valid = member.kind == Json::Kind::number && member.number >= 0 && member.number < 0x1p53 &&
            can_hold<Index>(member.number);
    if (valid) values.push_back(static_cast<Index>(member.number));
  }
  if (!valid) fail_file(file_, "its header is damaged: ", what, " is not a list of sizes");
  return values;
}

MILLRACE_API Shape SafetensorsFile::shape(const Json* array, std::string_view what) const {
  Shape result;
  for (const Index extent : sizes(array, what)) {
    if (result.rank() == Shape::max_rank) fail_file(file_, what, " has more than ", Shape::max_rank, " axes");
    result.push_back(extent);
  }
  return result;
}

MILLRACE_API StoredTensor SafetensorsFile::tensor_from(const Json& entry, Bytes values) const {
  const std::vector<Index> offsets = sizes(entry.find("data_offsets"), "the place of " + entry.key);
  const Json* type = entry.find("dtype");
  if (type == nullptr || offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail_file(file_, "its header is damaged: the entry for ", entry.key, " has no type or no place");
  }
  if (to_size(offsets[1]) > values.size()) {
    fail_file(file_, "it is cut short: ", entry.key, " ends at byte ", offsets[1], " of its values, and there are ",
              values.size());
  }
  return {entry.key, type->string, shape(entry.find("shape"), "the shape of " + entry.key),
          values.subspan(to_size(offsets[0]), to_size(offsets[1] - offsets[0]))};
}

}  // namespace millrace::detail
