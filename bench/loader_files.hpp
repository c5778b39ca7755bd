#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>

#include "common/shapes.hpp"

// Files for the loading workloads, where a folder has none.
namespace files {

namespace mr = millrace;
namespace fs = std::filesystem;

/// Calls `write(path, random)` for each of `count` files in ten classes, unless the folder is there already.
inline fs::path ensure(const fs::path& folder, int count, const char* extension, const auto& write) {
  if (exists(folder)) return folder;
  const fs::path aside = folder.string() + ".partial";
  mr::Random random(0);
  for (int i = 0; i < count; ++i) {
    create_directories(aside / std::to_string(i % 10));
    write(aside / std::to_string(i % 10) / (std::to_string(i) + extension), random);
  }
  rename(aside, folder);
  return folder;
}

inline fs::path raw(const fs::path& folder) {
  return ensure(folder, 10'000, ".dat", [](const fs::path& file, mr::Random& random) {
    mr::Tensor<std::int16_t> values({4, 4096});
    for (std::int16_t& value : values) value = static_cast<std::int16_t>(random.integer(-3000, 3000));
    std::ofstream(file, std::ios::binary) << mr::detail::as_text(std::as_bytes(std::span(values)));
  });
}

inline fs::path png(const fs::path& folder, int count = 10'000) {
  return ensure(folder, count, ".png", [](const fs::path& file, mr::Random& random) {
    const auto image = example::generated_shapes(1, mr::Random(random.bits())).read(0).input;
    std::ofstream(file, std::ios::binary) << mr::detail::encode_png(image, file);
  });
}

/// Noise at every scale, weaker at the finer ones, compresses about as a photograph does.
inline fs::path jpeg(const fs::path& folder) {
  return ensure(folder, 2'000, ".jpg", [](const fs::path& file, mr::Random& random) {
    mr::Tensor<float> image({1, 1, 3}, 128);
    for (const int scale : {125, 25, 5, 2}) {
      image = std::move(image) | mr::resize(375 / scale, 500 / scale);
      for (float& value : image) value += static_cast<float>(std::log(8 * scale) * random.uniform(-8, 8));
    }
    mr::write_jpeg(std::move(image) | mr::resize(375, 500) | mr::cast<std::uint8_t>(1, {.clip = true}), file);
  });
}

}  // namespace files
