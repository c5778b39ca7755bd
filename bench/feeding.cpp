// Times epochs of the `cnn` workload on random bytes, for each way in which augmented samples can reach a GPU.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/devices.hpp"
#include "workloads.hpp"

namespace mr = millrace;

namespace {

auto random_images(int count) {
  mr::Random random(0);
  mr::Tensor<std::uint8_t> images({count, 28, 28, 1});
  for (std::uint8_t& value : images) value = static_cast<std::uint8_t>(random.bits());
  std::vector<int> labels(static_cast<std::size_t>(count));
  for (int& label : labels) label = static_cast<int>(random.integer(0, 9));
  return mr::arrays(std::move(images), std::move(labels));
}

/// The first epoch plans and captures, so the shortest of the later ones counts.
template <class Backend>
double epoch_seconds(const Backend& device, const auto& data, mr::TrainOptions options) {
  mr::Model<mr::Input<28, 28, 1>, workloads::Cnn, Backend> model({}, device);
  options.epochs = 4;
  options.batch_size = 128;
  options.progress = mr::Progress::silent;
  const std::vector<mr::EpochRecord> epochs = mr::train(model, data, mr::CrossEntropy{}, mr::Adam{}, options).epochs;
  return std::min({epochs[1].seconds, epochs[2].seconds, epochs[3].seconds});
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "Times augmented epochs of the cnn workload, beside an epoch without augmentation.");
  std::string request = "auto";
  std::string precision = "auto";
  int samples = 60'000;
  command_line.flag("--device", "D", request, "auto (default), cpu, gpu or gpu:N");
  command_line.flag("--precision", "P", precision, "auto (default), fp32, tf32, bf16 or bf16-storage");
  command_line.flag("--samples", "N", samples, "in an epoch (default: 60000)");
  if (!command_line.parse(count, arguments)) return;
  if (samples < 1) throw mr::Error("--samples must be positive");

  const auto plain = random_images(samples);
  const auto augmented = plain | mr::pad(2) | mr::random_crop(28, 28) |
                         mr::augment({.flip_x = true, .rotation = 10, .translation = 0.1, .brightness = 0.2});
  example::with_any_device(request, {mr::precision_named(precision)}, [&](const auto& device) {
    const double unaugmented = epoch_seconds(device, plain, {.keep_on_device = true});
    const auto print = [&](const char* feed, double seconds) {
      std::cout << R"({"feed": ")" << feed << R"(", "seconds": )" << mr::detail::fixed(seconds, 4) << R"(, "ratio": )"
                << mr::detail::fixed(seconds / unaugmented, 2) << "}\n"
                << std::flush;
    };
    print("keep_on_device, unaugmented", unaugmented);
    print("keep_on_device", epoch_seconds(device, augmented, {.keep_on_device = true}));
    print("augment_on_device", epoch_seconds(device, augmented, {.augment_on_device = true}));
    print("loader", epoch_seconds(device, augmented, {}));
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
