#pragma once

#include <charconv>
#include <cstddef>
#include <millrace/image.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "command_line.hpp"

namespace example {

/// The flags that stand for `ImageOptions`.
struct ImageFlags {
  explicit ImageFlags(CommandLine& command_line) {
    command_line.group("Image");
    command_line.flag("--window", "LOW:HIGH", window, "the stored values of black and white; others are clipped");
    command_line.flag("--page", "N", page, "the page to read of each TIFF, from 0");
    command_line.toggle("--all-pages", all_pages, "reads the pages of each TIFF as its channels");
    command_line.flag("--channels", "N", channels, "1 for grey, 3 for RGB, 0 for all (default: chosen from the files)");
    command_line.flag("--max-bytes", "N", max_bytes, "the size of the largest image, decoded (default: 1 GiB)");
  }

  millrace::ImageOptions options() const {
    millrace::ImageOptions result{.channels = channels.value_or(0), .page = page, .all_pages = all_pages};
    if (max_bytes) result.max_bytes = *max_bytes;
    if (window.empty()) return result;
    const std::size_t colon = window.find(':');
    result.window = {end_of_window(window.substr(0, colon)),
                     end_of_window(colon == std::string::npos ? "" : window.substr(colon + 1))};
    return result;
  }

  std::string window;
  std::optional<int> page;
  bool all_pages = false;
  std::optional<int> channels;
  std::optional<std::size_t> max_bytes;

 private:
  double end_of_window(std::string_view digits) const {
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size())
      throw millrace::Error('"' + window + "\" is not a window such as -1000:400");
    return value;
  }
};

}  // namespace example
