#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <sstream>
#include <string>
#include <utility>

#include "image_flags.hpp"

// Images of any stored type as floats from 0 to 1, which is what a network that restores images takes and gives.
namespace example {

/// An image file, with the stored values that stand for black and white.
class UnitImage {
 public:
  UnitImage(std::filesystem::path file, const ImageFlags& flags)
      : file_(std::move(file)), options_(flags.options()), format_(read_pixel_format(file_, options_)) {
    if (!flags.channels) options_.channels = format_.channels >= 3 ? 3 : 1;
    if (!options_.window) options_.window = black_and_white();
  }

  millrace::Tensor<float> read() const { return millrace::read_image<float>(file_, options_); }

  /// The luma of an 8-bit file is rounded to 8 bits, as the literature's is.
  millrace::Tensor<float> luma() const {
    if (format_.type != millrace::PixelType::uint8) return read() | millrace::to_luma();
    return millrace::read_image(file_, options_) | millrace::to_luma() | millrace::cast<float>(1.0 / 255);
  }

  /// Writes an image that was made from this one, in this one's units if the output's format can hold them.
  void write_result(millrace::Tensor<float> image, const std::filesystem::path& file) const {
    using millrace::PixelType;
    const auto [black, white] = *options_.window;
    const bool is_deep_png = format_.type == PixelType::uint16 && file.extension() == ".png";
    if (is_deep_png || (format_.type != PixelType::uint8 && file.extension() == ".npy")) {
      for (float& value : image) value = static_cast<float>(black + value * (white - black));
      if (!is_deep_png) return millrace::write_npy(image, file);
      return millrace::write_png(std::move(image) | millrace::cast<std::uint16_t>(1, {.clip = true}), file);
    }
    if (is_stretched_) {
      std::ostringstream message;
      message << file.string() << ": it has 8 bits, with " << black << " as black and " << white
              << " as white; name it .npy to keep the values, or give --window";
      millrace::emit_warning({"image-levels", message.str()});
    }
    // A sharpened edge overshoots black and white a little.
    millrace::write_image(std::move(image) | millrace::cast<std::uint8_t>(255, {.clip = true}), file);
  }

 private:
  /// The type's own range if the image is meant to fill it, and otherwise the image's lowest and highest value.
  millrace::Range black_and_white() {
    using millrace::PixelType;
    if (format_.type == PixelType::uint8) return {0, 255};
    const auto values = millrace::read_image<double>(file_, options_);
    if (!std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); }))
      throw millrace::FileError(file_, "it holds a NaN or an infinity");
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    if (format_.type == PixelType::uint16 && *high >= 4096) return {0, 65535};
    if (*low >= 0 && *high <= 1) return {0, 1};
    is_stretched_ = true;
    return {*low, *high > *low ? *high : *low + std::max(1.0, std::abs(*low))};
  }

  std::filesystem::path file_;
  millrace::ImageOptions options_;
  millrace::PixelFormat format_;
  bool is_stretched_ = false;
};

}  // namespace example
