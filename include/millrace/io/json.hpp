#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/text.hpp>
#include <string>
#include <string_view>
#include <vector>

// The JSON in Millrace's files. nlohmann-json's event parser fills a plain tree, and only json.ipp includes that
// library. Its own tree and writer would add seconds to the compile time of every header-only program.
namespace millrace::detail {

struct Json {
  enum class Kind : std::uint8_t { other, number, string, array, object };

  /// The member of an object with that key, or null.
  const Json* find(std::string_view wanted) const {
    for (const Json& member : members) {
      if (kind == Kind::object && member.key == wanted) return &member;
    }
    return nullptr;
  }

  Kind kind = Kind::other;
  std::string key{};  ///< this value's key, if its parent is an object
  double number = 0;
  std::string string{};
  std::vector<Json> members{};  ///< of an array or an object
};

/// A `Json` takes about a hundred bytes for each value, where the text may take two.
inline constexpr std::size_t default_json_limit = std::size_t{1} << 20U;

/// Parses `source`, after checking that it has at most `most_values` values. An error names `file` and `part`, which is
/// a phrase such as "its header".
Json parse_json(std::string_view source, const std::filesystem::path& file, std::string_view part,
                std::size_t most_values = default_json_limit);

/// Quotes and escapes `value` as a JSON string.
std::string json_string(std::string_view value);

/// Writes a range of numbers or of strings as a JSON array.
template <class Range>
[[gnu::cold]] std::string json_array(const Range& items) {
  std::string out = "[";
  for (const auto& item : items) {
    if (out.size() > 1) out += ',';
    if constexpr (requires { json_string(item); }) {
      out += json_string(item);
    } else {
      append(out, item);
    }
  }
  return out + ']';
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/json.ipp>
#endif
