#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <millrace/data/sources/file_pairs.hpp>
#include <millrace/io/image/read_image.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// What a mask's pixel holds: a grey value or a palette index, such as `255`, or a colour, such as `{128, 64, 128}`.
struct MaskValue {
  /// One number is a grey value or an index, and three are a colour.
  MaskValue(std::int64_t value) : MaskValue(value, value, value) { is_color = false; }  // NOLINT(*-explicit-*)
  MaskValue(std::int64_t r, std::int64_t g, std::int64_t b)
      : red(static_cast<int>(r)), green(static_cast<int>(g)), blue(static_cast<int>(b)), given_{r, g, b} {}

  /// These three are the channels. A grey value or an index is in all of them.
  int red;
  int green;
  int blue;
  bool is_color = true;  ///< whether it was given as three numbers

  /// The three values in full, also where an `int` cannot hold them.
  std::array<std::int64_t, 3> channels() const {
    const auto full = [](int field, std::int64_t given) { return field == static_cast<int>(given) ? given : field; };
    return {full(red, given_[0]), full(green, given_[1]), full(blue, given_[2])};
  }

  /// A grey value compares equal to the colour that has that value in each channel.
  friend bool operator<(const MaskValue& a, const MaskValue& b) { return a.channels() < b.channels(); }

  /// Such as "255" or "the colour 128:64:128".
  friend std::string to_string(const MaskValue& value) {
    const auto [r, g, b] = value.channels();
    return r == g && r == b ? detail::digits(r) : detail::text("the colour ", r, ':', g, ':', b);
  }

 private:
  std::array<std::int64_t, 3> given_;
};

/// Says which class the pixels with one value belong to.
struct MaskClass {
  std::string name;  ///< Entries with the same name get the same label.
  MaskValue value;   ///< as the mask's file holds it
};

/// How the values in masks become labels, and how masks are paired with their images.
struct MaskOptions {
  /// In the order of their labels. A name may come again, with another value. With none, the values are the labels.
  std::vector<MaskClass> classes{};
  std::vector<MaskValue> ignore{};  ///< these become `no_label`. Nothing is ignored by default.
  Suffixes suffixes{};              ///< how the names of an image and of its mask differ
  /// Whether the values of a mask with a palette are its indices, or else its colours. By default they are the indices,
  /// unless a class is given by its colour, and palettes that disagree are a warning.
  std::optional<bool> indices{};
};

namespace detail {

/// The entries of an image's palette that its pixels use. The indices have 8 or 16 bits.
inline std::vector<std::size_t> used_indices(StoredImage& image) {
  std::vector<bool> is_used(image.type == PixelType::uint8 ? 256 : 65536);
  const auto mark = [&, step = to_size(image.channels())](const auto& indices) {
    for (std::size_t i = 0; i < indices.size(); i += step) is_used[indices[i]] = true;
  };
  image.type == PixelType::uint8 ? mark(image.values<std::uint8_t>()) : mark(image.values<std::uint16_t>());
  std::vector<std::size_t> used;
  for (std::size_t index = 0; index < image.palette.size(); ++index) {
    if (is_used[index]) used.push_back(index);
  }
  return used;
}

/// Remembers the colour of each palette index that a mask has used, and warns of a mask that gives it another.
class PaletteCheck {
 public:
  void add(std::size_t index, const MaskValue& colour, const std::filesystem::path& file) {
    std::unique_lock lock(mutex_);
    const auto& [first_colour, first_file] = seen_.try_emplace(index, colour, file).first->second;
    lock.unlock();  // An entry of the map never changes or moves.
    if (!(colour < first_colour) && !(first_colour < colour)) return;
    warn_file("mask-palettes", file, "the palettes disagree: index ", index, " is ", colour, " here, but ",
              first_colour, " in ", first_file, "; give the classes by their colours, or set indices if the indices ",
              "are right");
  }

 private:
  std::mutex mutex_;
  std::map<std::size_t, std::pair<MaskValue, std::filesystem::path>> seen_;
};

}  // namespace detail

/// Reads a mask of any integer type as height x width labels.
class MaskReader {
 public:
  /// A mask shares `upright`, `max_bytes`, `formats` and `page` with its image, so those are taken from `reading`.
  [[gnu::cold]] explicit MaskReader(const MaskOptions& options, const ImageOptions& reading = {})
      : reading_{.upright = reading.upright,
                 .indices = true,
                 .max_bytes = reading.max_bytes,
                 .formats = reading.formats,
                 .page = reading.page} {
    const auto add = [&](const MaskValue& value, Index label) {
      if (labels_.emplace(value, label).first->second != label)
        detail::fail("the mask value ", value, " is given two meanings");
      if (value.is_color) reading_.indices = false;
    };
    std::map<std::string, Index> numbers;
    for (const auto& [name, value] : options.classes) {
      const auto [known, is_new] = numbers.emplace(name, names_.size());
      if (is_new) names_.push_back(name);
      detail::check_option(known->second <= INT16_MAX, "the number of classes", names_.size(), "at most 32768");
      add(value, known->second);
    }
    for (const MaskValue& value : options.ignore) add(value, no_label);
    reading_.indices = options.indices.value_or(reading_.indices);
    if (!options.indices) palettes_ = std::make_shared<detail::PaletteCheck>();
  }

  /// The labels of a mask's file. A value that is neither a class nor ignored is a `DataError`.
  Tensor<std::int16_t> operator()(const std::filesystem::path& file) const {
    const detail::Decoding job{.bytes = {}, .file = file, .options = reading_, .is_target = true};
    detail::StoredImage image = detail::read_stored(job);
    const std::size_t channels = detail::to_size(image.channels());
    if (const std::size_t bands = channels - (image.has_alpha ? 1 : 0); bands != 1 && bands != 3) {
      detail::warn_file("image-bands", file, "a mask has one value or one colour in each pixel, so only the first ",
                        channels < 3 ? "one" : "three", " of its ", channels, " channels count; save it with fewer");
    }
    if (palettes_ != nullptr && !image.palette.empty()) check_palette(image, file);

    Tensor<std::int16_t> mask({image.shape()[0], image.shape()[1]});
    detail::with_pixel_type(image.type, [&]<class Stored>(Stored) {
      const Stored* pixel = image.values<Stored>().data();
      const auto value = [&](std::size_t channel) { return detail::exactly<std::int64_t>(pixel[channel], job); };
      for (std::size_t i = 0; i < mask.size(); ++i, pixel += channels) {
        const bool as_before = i > 0 && std::equal(pixel, pixel + channels, pixel - channels);
        mask[i] = as_before
                      ? mask[i - 1]
                      : label_of(channels < 3 ? MaskValue(value(0)) : MaskValue(value(0), value(1), value(2)), file);
      }
    });
    return mask;
  }

  /// The names in the order of their labels. There are none if the options list no classes.
  const std::vector<std::string>& class_names() const { return names_; }

  /// Whether a palette's indices are the values, and not its colours.
  bool reads_indices() const { return reading_.indices; }

  /// The label for a value of the mask in `file`. A value that has none is a `DataError`.
  std::int16_t label_of(const MaskValue& value, const std::filesystem::path& file) const {
    if (const auto known = labels_.find(value); known != labels_.end()) return known->second;
    const auto [r, g, b] = value.channels();
    if (names_.empty() && r == g && r == b && r >= 0 && r <= INT16_MAX) return static_cast<std::int16_t>(r);
    detail::fail<DataError>(
        file, " holds ", value, ", which is not ",
        names_.empty() ? "a label from 0 to 32767" : detail::text("one of the ", names_.size(), " classes"),
        "; map it to a class or mark it ignored",
        detail::lower_case(detail::utf8(file.extension())).starts_with(".jp")
            ? ". JPEG changes values, so save masks as PNG"
            : "");
  }

 private:
  /// Compares the palette with those of other masks. If a grey BMP's greys are all known values, they replace its
  /// indices.
  void check_palette(detail::StoredImage& image, const std::filesystem::path& file) const {
    const detail::Palette& palette = image.palette;
    const std::vector<std::size_t> used = detail::used_indices(image);
    const auto all_used = [&](const auto& holds) { return std::all_of(used.begin(), used.end(), holds); };

    if (!image.is_grey_bitmap || !all_used([&](std::size_t i) { return labels_.contains(palette[i][0]); })) {
      for (const std::size_t i : used) palettes_->add(i, {palette[i][0], palette[i][1], palette[i][2]}, file);
      return;
    }
    if (all_used([&](std::size_t i) { return labels_.contains(detail::to_index(i)); }) &&
        !all_used([&](std::size_t i) { return palette[i][0] == i; })) {
      detail::warn_file("mask-palettes", file, "both its indices and its greys are known mask values, and the greys ",
                        "are taken; set indices to say which are meant");
    }
    for (std::uint8_t& value : image.bytes) value = palette[value][0];
  }

  std::vector<std::string> names_;
  std::map<MaskValue, std::int16_t> labels_;
  ImageOptions reading_;
  std::shared_ptr<detail::PaletteCheck> palettes_;  // null if the options say what a palette means
};

}  // namespace millrace
