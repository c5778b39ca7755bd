#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <millrace/image.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "image_flags.hpp"

namespace example {

/// How a model's images are read. It is chosen from the training files and saved in the model's notes, so that
/// prediction reads images in the same way.
///
/// Files of 8 bits stay bytes, which take the least memory. All others become floats, whose scaling the model measures.
class ImageReading {
 public:
  using Notes = std::map<std::string, std::string>;

  /// Chooses how to read `files`. With `least_channels` of 3, grey images become RGB too.
  static ImageReading for_files(const millrace::FileList& files, ImageFlags flags, int least_channels) {
    const std::vector<millrace::ImageGroup> groups = millrace::survey_images(files, flags.options());
    Notes notes;
    note_types(groups, flags, notes);
    const int usual =
        std::max(least_channels, any_of(groups, [](auto format) { return format.channels >= 3; }) ? 3 : 1);
    if (!flags.channels && has_bands(groups)) flags.channels = 0;
    note_flags(flags, notes);
    return {std::move(notes), flags, usual};
  }

  /// Reads as the flags say, and by default as RGB, without a look at the files.
  static ImageReading for_flags(const ImageFlags& flags) {
    Notes notes;
    note_flags(flags, notes);
    return {std::move(notes), flags, 3};
  }

  /// Reads as the model's training did, except where a flag says otherwise.
  static ImageReading for_model(const auto& model, const ImageFlags& flags) {
    return {model.options().notes, flags, static_cast<int>(model.input_shape().back())};
  }

  /// Makes even 8-bit files floats, for a program that is compiled for only one type.
  ImageReading as_floats() && {
    notes.emplace("pixel_types", to_string(millrace::PixelType::uint8));
    return std::move(*this);
  }

  /// Calls `function` with a zero of the type to read images as.
  void with_pixel_type(const auto& function) const {
    notes.contains("pixel_types") ? function(float{}) : function(std::uint8_t{});
  }

  /// Warns if a file's values may be in other units than those that the model learnt from.
  void check_type(millrace::PixelType type, const std::filesystem::path& file) const {
    if (!notes.contains("pixel_types") || options.window || (options.rescale && fills_its_range(type))) return;
    const std::string& known = notes.at("pixel_types");
    if ((' ' + known).find(' ' + to_string(type)) != std::string::npos) return;
    millrace::emit_warning({"image-types", file.string() + ": it holds " + to_string(type) +
                                               " values, but the model learnt from " + known +
                                               "; convert it, unless its units are the same"});
  }

  /// The same for all the files that a model is about to learn from, or to be scored on.
  void check_types(const millrace::FileList& files) const {
    if (!notes.contains("pixel_types")) return;
    for (const millrace::ImageGroup& group : survey_images(files, options))
      check_type(group.format.type, group.example);
  }

  template <class Pixel>
  millrace::Tensor<Pixel> read(const std::filesystem::path& file) const {
    check_type(read_pixel_format(file, options).type, file);
    return millrace::read_image<Pixel>(file, options);
  }

  Notes notes;  ///< for `ModelOptions`
  millrace::ImageOptions options;

 private:
  ImageReading(Notes saved, ImageFlags flags, int usual_channels) : notes(std::move(saved)) {
    if (!flags.window.empty() && notes.contains("pixel_values") && !notes.contains("window"))
      throw millrace::Error("the model learnt from the files' own values, so it cannot take a --window of them");
    if (flags.window.empty() && notes.contains("window")) flags.window = notes["window"];
    if (!flags.page && !flags.all_pages && notes.contains("page")) {
      flags.all_pages = notes["page"] == "all";
      if (!flags.all_pages) flags.page = std::stoi(notes["page"]);
    }
    options = flags.options();
    options.channels = flags.channels.value_or(notes.contains("channels") ? 0 : usual_channels);
    options.rescale = !notes.contains("pixel_values");
  }

  static void note_flags(const ImageFlags& flags, Notes& notes) {
    if (flags.channels == 0) notes["channels"] = "all";
    if (!flags.window.empty()) notes["window"] = flags.window;
    if (flags.page) notes["page"] = std::to_string(*flags.page);
    if (flags.all_pages) notes["page"] = "all";
  }

  static bool any_of(const std::vector<millrace::ImageGroup>& groups, const auto& holds) {
    return std::any_of(groups.begin(), groups.end(), [&](const auto& group) { return holds(group.format); });
  }

  /// Whether all the files have the same channels, and those are not just grey or RGB. Some programs mark any fourth
  /// band as alpha, so only an 8-bit file is believed.
  static bool has_bands(const std::vector<millrace::ImageGroup>& groups) {
    return !groups.empty() && !any_of(groups, [&](const millrace::PixelFormat& format) {
      return format.channels != groups[0].format.channels || format.channels == 1 || format.channels == 3 ||
             (format.has_alpha && format.type == millrace::PixelType::uint8 && format.channels <= 4);
    });
  }

  /// Files of 8 and 16 bits are rescaled to run from 0 to 1, so they can be mixed. Other types keep their values.
  static void note_types(const std::vector<millrace::ImageGroup>& groups, const ImageFlags& flags, Notes& notes) {
    using millrace::PixelFormat, millrace::PixelType;
    if (!any_of(groups, [](PixelFormat format) { return format.type != PixelType::uint8; })) return;
    std::set<PixelType> types;
    for (const millrace::ImageGroup& group : groups) types.insert(group.format.type);
    for (const PixelType type : types) notes["pixel_types"] += (type == *types.begin() ? "" : ", ") + to_string(type);

    const auto is_other_integer = [](PixelFormat f) {
      return !fills_its_range(f.type) && f.type != PixelType::float32 && f.type != PixelType::float64;
    };
    if (any_of(groups, is_other_integer) || !fills_its_range(*types.begin())) notes["pixel_values"] = "stored";
    if (types.size() == 1 || fills_its_range(*types.rbegin()) || !flags.window.empty()) return;
    std::string examples;
    for (const millrace::ImageGroup& group : groups)
      examples += to_string(group.format.type) + " in " + group.example.string() + "; ";
    millrace::emit_warning({"image-types", "the images are of several types, whose units may differ: " + examples +
                                               "convert them, or give one --window for all"});
  }
};

}  // namespace example
