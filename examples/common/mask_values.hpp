#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <map>
#include <millrace/image.hpp>
#include <optional>
#include <string>
#include <vector>

#include "command_line.hpp"

// Classes and mask values as they are typed on a command line, and masks that use them.
namespace example {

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
    command_line.group("Mask");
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

  /// A model that is trained further must keep its classes.
  void check_against(const std::map<std::string, std::string>& notes, const std::string& file) const {
    if (notes.at("classes") != classes)
      throw millrace::FileError(file, "its model needs --classes " + notes.at("classes"));
  }

  std::string classes;
  std::string ignore;
  millrace::Suffixes suffixes;
  std::string indices;
};

/// Calls `write(mask)` with each label as its class's first value, in the narrowest type that holds them all. The mask
/// has a last axis for one channel, or three for colours.
void with_class_values(const millrace::Tensor<std::int16_t>& labels, const millrace::MaskOptions& options,
                       const auto& write) {
  const millrace::MaskReader reader(options);
  std::vector<millrace::MaskValue> values;
  bool colour = false;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (const auto& [name, value] : options.classes) {
    if (values.size() < reader.class_names().size() && name == reader.class_names()[values.size()])
      values.push_back(value);
    colour = colour || value.is_color;
    lowest = std::min<std::int64_t>(lowest, std::ranges::min(value.channels()));
    highest = std::max<std::int64_t>(highest, std::ranges::max(value.channels()));
  }
  const auto painted = [&]<class T>(T) {
    millrace::Shape shape = labels.shape();
    shape.push_back(colour ? 3 : 1);
    millrace::Tensor<T> mask(shape);
    T* to = mask.data();
    for (const std::int16_t label : labels) {
      const auto channels = values.at(static_cast<std::size_t>(label)).channels();
      for (std::size_t i = 0; i < (colour ? 3U : 1U); ++i) *to++ = static_cast<T>(channels.at(i));
    }
    return mask;
  };
  if (lowest < 0 || highest > 65535) return write(painted(std::int64_t{}));
  highest > 255 ? write(painted(std::uint16_t{})) : write(painted(std::uint8_t{}));
}

/// Writes an image's mask, and returns the file's name. That ends in .npy, not .png, if a PNG cannot hold the values.
inline std::filesystem::path write_mask(const millrace::Tensor<std::int16_t>& labels, std::filesystem::path file,
                                        const millrace::MaskOptions& options) {
  with_class_values(labels, options, [&]<class T>(const millrace::Tensor<T>& mask) {
    if constexpr (sizeof(T) > 2) {
      millrace::write_npy(mask, file.replace_extension(".npy"));
    } else {
      millrace::write_png(mask, file);
    }
  });
  return file;
}

}  // namespace example
