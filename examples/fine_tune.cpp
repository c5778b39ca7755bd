// Adapts a ResNet-18 that was trained on ImageNet to a folder of your own pictures.
// The weights are timm's resnet18.a1_in1k, by Ross Wightman, under the Apache 2.0 licence.

#include <map>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>

#include "common/classifying.hpp"
#include "common/image_reading.hpp"

namespace mr = millrace;

namespace {

template <class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, mr::ResNet18<mr::dynamic>, Backend>;

struct Tuning {
  int size = 224;
  double body_rate = 0;
  std::map<std::string, std::string> modules;
};

/// All but the head comes from the file. The head learns at the full rate, and the rest at `body_rate` of it.
template <class Backend>
Classifier<Backend> pretrained(mr::ModelOptions options, const Backend& device, const std::string& weights,
                               const Tuning& tuning) {
  // Photographs of 8 bits are scaled as ImageNet's were. Other images keep the scaling that was measured on them.
  if (options.scaling.divisor == 255)
    options.scaling = {.mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}};
  Classifier<Backend> model(options, device);
  const std::string head = model.layers().back().path;
  mr::load_pytorch(model, weights, {.names = tuning.modules, .skip = {head}});
  model.set_layer_rates({{"", tuning.body_rate}, {head, 1}});
  return model;
}

auto square(mr::Index side) {
  return mr::resize_shorter_side(side, {mr::Interpolation::bicubic}) | mr::center_crop(side, side);
}

void train_classifier(const auto& device, const example::ClassifyingFlags& flags,
                      const example::ImageFlags& image_flags, const Tuning& tuning) {
  const mr::FolderOptions labels{.label_list = flags.label_list()};
  const auto reading =
      example::ImageReading::for_files(mr::image_folder(flags.folder(), labels).files(), image_flags, 3);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    example::classify(mr::image_folder<Pixel>(flags.folder(), labels, reading.options) | square(tuning.size),
                      {.flip_x = true, .scale = {1, 1.2}}, flags, [&](mr::ModelOptions options) {
                        options.notes = reading.notes;
                        return pretrained(std::move(options), device, flags.weights, tuning);
                      });
  });
}

template <class Backend>
void classify_pictures(const Backend& device, const example::ClassifyingFlags& flags,
                       const example::ImageFlags& image_flags) {
  auto model = flags.saved_model<Classifier<Backend>>(device);
  const example::ImageReading reading = example::ImageReading::for_model(model, image_flags);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    example::predict_files(model, flags, [&](const std::string& file) {
      return reading.read<Pixel>(file) | square(model.input_shape()[0]);
    });
  });
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: fine_tune FOLDER --weights FILE [FLAGS]\n       fine_tune predict IMAGE... --weights FILE\n"
      "Gives a pretrained ResNet-18 a new head, and trains it on the pictures under FOLDER, which has a subfolder for "
      "each class.\n"
      "FILE is the model.safetensors of timm/resnet18.a1_in1k on Hugging Face: hf download timm/resnet18.a1_in1k "
      "model.safetensors");
  Tuning tuning;
  command_line.flag("--size", "N", tuning.size, "the side that pictures are brought to (default: 224)");
  command_line.flag("--body-rate", "F", tuning.body_rate,
                    "the pretrained layers' share of the learning rate, such as 0.1 (default: 0, frozen)");
  command_line.flag("--names", "LAYER=MODULE", tuning.modules,
                    "pairs a layer with a module of FILE, such as 0=conv1; it can be repeated");
  example::ImageFlags image_flags(command_line);
  example::ClassifyingFlags flags(command_line, 5);
  if (!command_line.parse(count, arguments)) return;
  if (flags.weights.empty()) throw mr::Error("give the pretrained model as --weights FILE; see --help");
  if (image_flags.channels.value_or(3) != 3) throw mr::Error("the pretrained model takes RGB, so --channels must be 3");
  image_flags.channels = 3;
  flags.warn_of({count, arguments}, {"--size", "--body-rate", "--names"});

  flags.on_device([&](const auto& device) {
    flags.predicts() ? classify_pictures(device, flags, image_flags)
                     : train_classifier(device, flags, image_flags, tuning);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
