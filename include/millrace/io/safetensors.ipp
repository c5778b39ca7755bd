#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/os/files.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/io/safetensors.hpp>
#include <millrace/io/safetensors_limits.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

MILLRACE_API void require_reals(const StoredTensor& stored, const std::filesystem::path& file) {
  if (stored.type == "F32" || stored.type == "F64" || stored.type == "F16" || stored.type == "BF16") return;
  fail_file(file, "its tensor ", stored.name, " holds ", stored.type,
            ", and only F16, BF16, F32 and F64 can be read as real numbers");
}

template <std::floating_point T>
Tensor<T> decode_reals(const StoredTensor& stored, const std::filesystem::path& file) {
  require_reals(stored, file);
  if (stored.type == "F32") return decode_numbers<T, float>(stored.bytes, stored.shape, std::endian::little, file);
  if (stored.type == "F64") return decode_numbers<T, double>(stored.bytes, stored.shape, std::endian::little, file);
  const bool is_half = stored.type == "F16";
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

MILLRACE_API std::string fault_at_start(const std::filesystem::path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return {};  // a pipe can be read only once
  const os::InputFile input(file);
  std::array<std::byte, signature_bytes> start{};
  return fault_in_start(std::span(start).first(input.read(start)), input.size());
}

inline std::vector<std::byte> read_unless_refused(const std::filesystem::path& file) {
  if (const std::string fault = fault_at_start(file); !fault.empty()) fail_file(file, fault);
  return os::read_file(file);
}

MILLRACE_API SafetensorsFile::SafetensorsFile(const std::filesystem::path& file)
    : SafetensorsFile(read_unless_refused(file), file) {}

MILLRACE_API SafetensorsFile::SafetensorsFile(std::vector<std::byte> contents, std::filesystem::path file)
    : file_(std::move(file)), contents_(std::move(contents)) {
  const Bytes all = contents_;
  if (const std::string fault = fault_in_start(all, all.size()); !fault.empty()) fail_file(file_, fault);
  const auto length = read_number<std::uint64_t>(all.data(), std::endian::little);
  values_ = all.subspan(8 + length);
  const Json header = parse(as_text(all.subspan(8, length)), "its header");
  for (const Json& member : header.members) {
    if (member.key == "__metadata__") {
      for (const Json& entry : member.members) metadata_.push_back({entry.key, entry.string});
    } else {
      tensors_.push_back(tensor_from(member));
    }
  }
  check_places();
  for (const StoredTensor& tensor : tensors_) {
    if (!by_name_.emplace(tensor.name, &tensor).second) fail_file(file_, "it has two tensors named ", tensor.name);
  }
}

MILLRACE_API Json SafetensorsFile::parse(std::string_view json, std::string_view part) const {
  return parse_json(json, file_, part, default_json_limit + values_.size() / sizeof(float));
}

MILLRACE_API const StoredTensor* SafetensorsFile::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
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

MILLRACE_API StoredTensor SafetensorsFile::tensor_from(const Json& entry) const {
  const std::vector<Index> offsets = sizes(entry.find("data_offsets"), "the place of " + entry.key);
  const Json* type = entry.find("dtype");
  if (type == nullptr || offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail_file(file_, "its header is damaged: the entry for ", entry.key, " has no type or no place");
  }
  if (to_size(offsets[1]) > values_.size()) {
    fail_file(file_, "it is cut short: ", entry.key, " ends at byte ", offsets[1], " of its values, and there are ",
              values_.size());
  }
  StoredTensor tensor{entry.key, type->string, shape(entry.find("shape"), "the shape of " + entry.key),
                      values_.subspan(to_size(offsets[0]), to_size(offsets[1] - offsets[0]))};
  const std::size_t element_size = bytes_in_type(tensor.type);
  if (element_size > 0 && stored_size(tensor.shape, element_size) != tensor.bytes.size()) {
    fail_file(file_, "its header is damaged: it claims ", tensor.shape, " values of ", tensor.type, " for ",
              tensor.name, ", but the file holds ", tensor.bytes.size(), " bytes for them");
  }
  return tensor;
}

MILLRACE_API void SafetensorsFile::check_places() const {
  std::map<const std::byte*, const StoredTensor*> by_place;
  std::size_t used = 0;
  for (const StoredTensor& tensor : tensors_) {
    used += tensor.bytes.size();
    if (!tensor.bytes.empty()) by_place.emplace(tensor.bytes.data(), &tensor);
  }
  if (used != values_.size())
    fail_file(file_, "it has ", values_.size(), " bytes of values, but its header lists ", used);
  std::size_t covered = 0;
  for (const auto& [start, tensor] : by_place) {
    if (start == values_.data() + covered) covered += tensor->bytes.size();
  }
  if (covered != used) fail_file(file_, "its header is damaged: some of its tensors overlap");
}

}  // namespace millrace::detail
