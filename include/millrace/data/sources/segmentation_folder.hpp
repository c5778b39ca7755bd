#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <millrace/data/sources/image_pairs.hpp>
#include <string>
#include <vector>

namespace millrace {

/// What a mask's pixel holds: a grey value or a palette index, such as `255`, or a colour, such as `{128, 64, 128}`.
struct MaskValue {
  MaskValue(int value) : red(value), green(value), blue(value) {}  // NOLINT(*-explicit-*)
  MaskValue(int r, int g, int b) : red(r), green(g), blue(b), is_color(true) {}

  int red;
  int green;
  int blue;
  bool is_color = false;

  /// A grey value compares equal to the colour that has that value in each channel.
  friend bool operator<(const MaskValue& a, const MaskValue& b) {
    return std::tie(a.red, a.green, a.blue) < std::tie(b.red, b.green, b.blue);
  }

  friend std::string to_string(const MaskValue& value) {
    return value.red == value.green && value.red == value.blue
               ? detail::digits(value.red)
               : detail::text("the colour ", value.red, ':', value.green, ':', value.blue);
  }
};

struct MaskClass {
  std::string name;
  MaskValue value;
};

struct MaskOptions {
  /// In the order of their labels. A name may come again, with another value. With none, the values are the labels.
  std::vector<MaskClass> classes{};
  std::vector<MaskValue> ignore{};  ///< these become `no_label`. Nothing is ignored by default.
  Suffixes suffixes{};
};

/// Reads a mask as height x width labels. A palette's indices are its values, unless a class is given by its colour.
class MaskReader {
 public:
  /// Only `upright`, `max_bytes` and `formats` are taken from `reading`, because a mask shares those with its image.
  [[gnu::cold]] explicit MaskReader(const MaskOptions& options, const ImageOptions& reading = {})
      : reading_{
            .upright = reading.upright, .indices = true, .max_bytes = reading.max_bytes, .formats = reading.formats} {
    const auto add = [&](const MaskValue& value, Index label) {
      if (labels_.emplace(value, label).first->second != label)
        detail::fail("the mask value ", value, " is given two meanings");
      if (value.is_color) reading_.indices = false;
    };
    for (const auto& [name, value] : options.classes) {
      if (std::find(names_.begin(), names_.end(), name) == names_.end()) names_.push_back(name);
      add(value, std::find(names_.begin(), names_.end(), name) - names_.begin());
    }
    for (const MaskValue& value : options.ignore) add(value, no_label);
  }

  Tensor<std::int16_t> operator()(const std::filesystem::path& file) const {
    const auto stored = read_image<std::uint16_t>(file, reading_);
    const std::size_t channels = detail::to_size(stored.shape()[2]);
    Tensor<std::int16_t> mask({stored.shape()[0], stored.shape()[1]});
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const std::uint16_t* pixel = &stored[i * channels];
      const bool as_before = i > 0 && std::equal(pixel, pixel + channels, pixel - channels);
      mask[i] = as_before
                    ? mask[i - 1]
                    : label_of(channels < 3 ? MaskValue(pixel[0]) : MaskValue(pixel[0], pixel[1], pixel[2]), file);
    }
    return mask;
  }

  const std::vector<std::string>& class_names() const { return names_; }

 private:
  std::int16_t label_of(const MaskValue& value, const std::filesystem::path& file) const {
    if (const auto known = labels_.find(value); known != labels_.end()) return known->second;
    if (names_.empty() && value.red == value.green && value.red == value.blue && value.red <= INT16_MAX)
      return static_cast<std::int16_t>(value.red);
    detail::fail<DataError>(file, " holds ", value, ", which is not one of the ", names_.size(),
                            " classes; map it to a class or mark it ignored",
                            detail::lower_case(detail::utf8(file.extension())).starts_with(".jp")
                                ? ". JPEG changes values, so save masks as PNG"
                                : "");
  }

  std::vector<std::string> names_;
  std::map<MaskValue, std::int16_t> labels_;
  ImageOptions reading_;
};

/// Images paired by name with masks, which become height x width labels of `int16`.
template <Element T = std::uint8_t>
auto segmentation_folder(const std::filesystem::path& images, const std::filesystem::path& masks,
                         const MaskOptions& options = {}, const ImageOptions& reading = {}) {
  return detail::PairedImages<T, MaskReader>(images, masks, options.suffixes, reading, MaskReader(options, reading));
}

}  // namespace millrace
