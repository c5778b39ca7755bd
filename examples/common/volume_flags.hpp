#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <millrace/millrace.hpp>
#include <millrace/volume.hpp>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "mask_values.hpp"

// How volumes are prepared for a network. A model keeps that in its notes, so that a prediction does the same.
namespace example {

using Triple = std::array<double, 3>;

/// Parses a flag's value, such as "2.5,0.8,0.8".
template <std::size_t Count>
std::array<double, Count> numbers_in(const char* flag, const std::string& typed) {
  const std::vector<std::string> parts = parts_of(typed, ',');
  std::array<double, Count> numbers{};
  for (std::size_t i = 0; i < Count; ++i) {
    if (parts.size() != Count || !parse_number(parts[i], numbers[i]) || !std::isfinite(numbers[i]))
      throw millrace::Error(flag + (" takes " + std::to_string(Count)) + " numbers with commas, not \"" + typed + '"');
  }
  return numbers;
}

inline std::string as_typed(const Triple& numbers) {
  std::ostringstream out;
  out << numbers[0] << ',' << numbers[1] << ',' << numbers[2];
  return out.str();
}

/// The median of `measure(case)` along each axis.
Triple median_of(const std::vector<millrace::VolumeGeometry>& cases, const auto& measure) {
  Triple median{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    std::vector<double> values;
    values.reserve(cases.size());
    for (const millrace::VolumeGeometry& geometry : cases) values.push_back(measure(geometry, axis));
    std::ranges::sort(values);
    median[axis] = values[values.size() / 2];
  }
  return median;
}

class VolumeFlags {
 public:
  explicit VolumeFlags(CommandLine& command_line) {
    command_line.group("Volume");
    command_line.flag("--spacing", "D,H,W", notes["spacing"], "resamples to this (default: the median), or none");
    command_line.flag("--window", "LOW,HIGH", notes["window"],
                      "the intensities to keep, as for CT (default: each volume is standardised)");
    command_line.flag("--patch", "D,H,W", notes["patch"],
                      "a patch's sides (default: the median volume, cut down to about 64,64,64)");
  }

  /// Works out what the flags left open, from the training cases. The patch's sides become multiples of `multiple`.
  void complete(const auto& training, double multiple) {
    std::vector<millrace::VolumeGeometry> cases;
    cases.reserve(training.size());
    for (const std::size_t number : training.numbers) cases.push_back(training.folder.geometry(number));
    notes.insert({{"unit", cases[0].unit}, {"orientation", cases[0].orientation}});
    if (notes["spacing"].empty()) {
      const bool is_known = std::ranges::all_of(cases, &millrace::VolumeGeometry::has_spacing);
      const auto own = [](const auto& geometry, std::size_t axis) { return geometry.spacing[axis]; };
      notes["spacing"] = is_known ? as_typed(median_of(cases, own)) : "none";
    }
    if (!notes["patch"].empty()) return;
    Triple sides = median_of(cases, [&](const auto& geometry, std::size_t axis) {
      const double scale = geometry.spacing[axis] / spacing().value_or(geometry.spacing)[axis];
      return multiple * std::ceil(std::round(static_cast<double>(geometry.shape[axis]) * scale) / multiple);
    });
    while (sides[0] * sides[1] * sides[2] > 64 * 64 * 64) *std::ranges::max_element(sides) -= multiple;
    notes["patch"] = as_typed(sides);
  }

  /// Takes a saved model's preparation. A flag that was given must agree with it.
  void adopt(const std::map<std::string, std::string>& saved, const std::string& file) {
    for (const auto& [name, value] : notes) {
      if (!saved.contains(name)) throw millrace::FileError(file, "segment_volumes did not save it");
      if (value.empty() || value == saved.at(name)) continue;
      std::string message = "its model was trained with --" + name;
      throw millrace::FileError(file, message.append(" \"").append(saved.at(name)).append("\"; leave the flag out"));
    }
    notes = saved;
  }

  /// Refuses a volume that cannot be prepared as the training's were, and warns of one that lies another way.
  void check(const millrace::VolumeGeometry& scan, millrace::Index channels, const std::filesystem::path& file) const {
    if (scan.shape[3] != channels) {
      throw millrace::FileError(file, "it has " + std::to_string(scan.shape[3]) + " channel(s), but the model takes " +
                                          std::to_string(channels));
    }
    const auto differs = [&](const char* name, const std::string& own) {
      return !own.empty() && !notes.at(name).empty() && own != notes.at(name);
    };
    if (spacing() && !scan.has_spacing)
      throw millrace::FileError(file, "it gives no spacing, but the model was trained at a fixed one");
    if (spacing() && differs("unit", scan.unit))
      throw millrace::FileError(file, "its spacing is in " + scan.unit + ", but the model's is in " + notes.at("unit") +
                                          "; save it in that unit");
    if (differs("orientation", scan.orientation)) {
      millrace::emit_warning({"volume-orientation", file.string() + ": its axes point " + scan.orientation +
                                                        ", but the model was trained on " + notes.at("orientation") +
                                                        "; reorient it"});
    }
  }

  /// The same for cases that the model will be scored on, which is better before the training than after it.
  void check_cases(const auto& cases, millrace::Index channels) const {
    for (const std::size_t number : cases.numbers)
      check(cases.folder.geometry(number), channels, cases.folder.files()[number]);
  }

  std::optional<Triple> spacing() const {
    if (notes.at("spacing") == "none") return std::nullopt;
    return numbers_in<3>("--spacing", notes.at("spacing"));
  }

  millrace::Shape patch() const {
    millrace::Shape sides;
    for (const double side : numbers_in<3>("--patch", notes.at("patch"))) {
      if (side < 1 || side > 4096 || side != std::floor(side))
        throw millrace::Error("the sides of --patch must be whole numbers from 1 to 4096");
      sides.push_back(std::lround(side));
    }
    return sides;
  }

  /// Returns the function that scales a volume's intensities.
  auto scaling() const {
    const std::string& typed = notes.at("window");
    const auto window = typed.empty() ? std::nullopt : std::optional(numbers_in<2>("--window", typed));
    return [window](millrace::Tensor<float> voxels) {
      return window ? std::move(voxels) | millrace::intensity_window((*window)[0], (*window)[1])
                    : std::move(voxels) | millrace::standardize();
    };
  }

  std::map<std::string, std::string> notes;  ///< the flags' values as typed, and the cases' unit and orientation
};

}  // namespace example
