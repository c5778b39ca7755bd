#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <millrace/image.hpp>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "command_line.hpp"

// Classes and mask values as they are typed on a command line, and masks that use them.
namespace example {

inline std::vector<std::string> parts_of(const std::string& list, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(list);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

/// "255", "-100", "128:64:128" or "#804080".
inline millrace::MaskValue mask_value(const std::string& typed) {
  const auto number = [&](const std::string& digits, int base = 10) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || end != digits.data() + digits.size()) {
      throw millrace::Error('"' + typed + "\" is not a mask value such as 255, 128:64:128 or #804080");
    }
    return value;
  };
  if (typed.size() == 7 && typed[0] == '#')
    return {number(typed.substr(1, 2), 16), number(typed.substr(3, 2), 16), number(typed.substr(5), 16)};
  const std::vector<std::string> channels = parts_of(typed, ':');
  if (channels.size() == 3) return {number(channels[0]), number(channels[1]), number(channels[2])};
  return number(typed);
}

/// From "name=value,..." and "value,...".
inline millrace::MaskOptions mask_options(const std::string& classes, const std::string& ignored) {
  millrace::MaskOptions options;
  for (const std::string& part : parts_of(classes, ',')) {
    const std::size_t equals = part.rfind('=');
    if (equals == std::string::npos || equals == 0)
      throw millrace::Error('"' + part + "\" is not a class such as road=7 or road=128:64:128");
    options.classes.push_back({part.substr(0, equals), mask_value(part.substr(equals + 1))});
  }
  for (const std::string& part : parts_of(ignored, ',')) options.ignore.push_back(mask_value(part));
  return options;
}

/// The flags that stand for `MaskOptions`.
struct MaskFlags {
  explicit MaskFlags(CommandLine& command_line) {
    command_line.flag("--classes", "LIST", classes, "each class's name and mask value; a name may come again");
    command_line.flag("--ignore", "LIST", ignore, "mask values that count for nothing");
    command_line.flag("--suffix", "TEXT", suffixes.target,
                      "what a mask's name has after its image's (default: found from the names)");
    command_line.flag("--input-suffix", "TEXT", suffixes.input, "the same for an image's name");
    command_line.flag("--indices", "yes|no", indices,
                      "whether a palette's indices are the mask values, or its colours");
  }

  millrace::MaskOptions options() const {
    millrace::MaskOptions result = mask_options(classes, ignore);
    if (result.classes.size() < 2)
      throw millrace::Error("name two classes or more, as in --classes membrane=0,cell=255");
    if (!indices.empty() && indices != "yes" && indices != "no") throw millrace::Error("--indices is yes or no");
    if (!indices.empty()) result.indices = indices == "yes";
    result.suffixes = suffixes;
    return result;
  }

  std::string classes;
  std::string ignore;
  millrace::Suffixes suffixes;
  std::string indices;
};

/// Writes each label as its class's first value, and returns the file's name. That ends in .npy, not .png, if a PNG
/// cannot hold the values.
inline std::filesystem::path write_mask(const millrace::Tensor<std::int16_t>& labels, std::filesystem::path file,
                                        const millrace::MaskOptions& options) {
  const millrace::MaskReader reader(options);
  std::vector<millrace::MaskValue> values;
  bool colour = false;
  bool deep = false;
  bool fits_png = true;
  for (const auto& [name, value] : options.classes) {
    if (values.size() < reader.class_names().size() && name == reader.class_names()[values.size()])
      values.push_back(value);
    colour = colour || value.is_color;
    const auto [low, high] = std::ranges::minmax(value.channels());
    deep = deep || high > 255;
    fits_png = fits_png && low >= 0 && high <= 65535;
  }
  const auto painted = [&]<class T>(T) {
    millrace::Tensor<T> mask({labels.shape()[0], labels.shape()[1], colour ? 3 : 1});
    T* to = mask.data();
    for (const std::int16_t label : labels) {
      const auto channels = values.at(static_cast<std::size_t>(label)).channels();
      for (std::size_t i = 0; i < (colour ? 3U : 1U); ++i) *to++ = static_cast<T>(channels.at(i));
    }
    return mask;
  };
  if (!fits_png) {
    millrace::write_npy(painted(std::int64_t{}), file.replace_extension(".npy"));
  } else {
    deep ? millrace::write_png(painted(std::uint16_t{}), file) : millrace::write_png(painted(std::uint8_t{}), file);
  }
  return file;
}

}  // namespace example
