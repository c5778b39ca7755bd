#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <millrace/io/json.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The handler for nlohmann-json's event parser.
class JsonBuilder {
 public:
  bool null() { return add(Json::Kind::other) != nullptr; }
  bool boolean(bool /*value*/) { return null(); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return null(); }
  bool number_integer(std::int64_t value) { return number_float(static_cast<double>(value), {}); }
  bool number_unsigned(std::uint64_t value) { return number_float(static_cast<double>(value), {}); }
  bool number_float(double value, const std::string& /*digits*/) {
    add(Json::Kind::number)->number = value;
    return true;
  }
  bool string(std::string& value) {
    add(Json::Kind::string)->string = value;
    return true;
  }
  bool key(std::string& value) {
    key_ = value;
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(Json::Kind::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::Kind::array); }
  bool end_array() { return end_object(); }
  bool end_object() {
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    problem = text("it is not valid JSON at byte ", position);
    return false;
  }

  Json root;
  std::string problem = "its JSON is nested too deeply";

 private:
  static constexpr std::size_t max_depth = 32;

  [[gnu::noinline]] Json* add(Json::Kind kind) {
    Json& value = open_.empty() ? root : open_.back()->members.emplace_back();
    value.kind = kind;
    value.key.swap(key_);
    return &value;
  }

  bool open(Json::Kind kind) {
    open_.push_back(add(kind));
    return open_.size() <= max_depth;
  }

  std::vector<Json*> open_;
  std::string key_;
};

/// Every value but the outermost comes after a comma or an opening bracket.
MILLRACE_HOT_API std::size_t count_json_values(std::string_view source) {
  std::size_t count = 1;
  bool in_string = false;
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] == '"') in_string = !in_string;
    if (!in_string && (source[i] == ',' || source[i] == '[' || source[i] == '{')) ++count;
    if (source[i] == '\\') ++i;
  }
  return count;
}

MILLRACE_API Json parse_json(std::string_view source, const std::filesystem::path& file, std::string_view part,
                             std::size_t most_values) {
  if (const std::size_t count = count_json_values(source); count > most_values)
    fail_file(file, part, " has ", count, " JSON values, which is over the limit of ", most_values);
  JsonBuilder builder;
  if (!nlohmann::json::sax_parse(source.data(), source.data() + source.size(), &builder)) {
    fail_file(file, part, " is damaged: ", builder.problem);
  }
  return std::move(builder.root);
}

MILLRACE_API std::string json_string(std::string_view value) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out = "\"";
  for (const char letter : value) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20) {
      out += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
    } else {
      out.append(letter == '"' || letter == '\\' ? 1 : 0, '\\');
      out += letter;
    }
  }
  return out + '"';
}

}  // namespace millrace::detail
