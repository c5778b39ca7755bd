// Adapts a ResNet-18 that was trained on ImageNet to a folder of your own pictures.
// The weights are timm's resnet18.a1_in1k, by Ross Wightman, under the Apache 2.0 licence.

#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>

#include "common/classifying.hpp"

namespace mr = millrace;

namespace {

template <class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, mr::ResNet18<mr::dynamic>, Backend>;

/// All but the head comes from the file. The head learns at the full rate, and the rest at `body_rate` of it.
template <class Backend>
Classifier<Backend> pretrained(mr::ModelOptions options, const Backend& device, const std::string& weights,
                               double body_rate) {
  options.scaling = {.mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}};  // as it was trained
  Classifier<Backend> model(options, device);
  const std::string head = model.layers().back().path;
  mr::load_pytorch(model, weights, {.skip = {head}});
  model.set_layer_rates({{"", body_rate}, {head, 1}});
  return model;
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: fine_tune FOLDER --weights FILE [FLAGS]\n       fine_tune predict IMAGE... --weights FILE\n"
      "Gives a pretrained ResNet-18 a new head, and trains it on the pictures under FOLDER, which has a subfolder for "
      "each class.\n"
      "FILE is the model.safetensors of timm/resnet18.a1_in1k on Hugging Face: hf download timm/resnet18.a1_in1k "
      "model.safetensors");
  int size = 224;
  double body_rate = 0;
  command_line.flag("--size", "N", size, "the side that pictures are brought to (default: 224)");
  command_line.flag("--body-rate", "F", body_rate,
                    "the pretrained layers' share of the learning rate, such as 0.1 (default: 0, frozen)");
  example::ClassifyingFlags flags(command_line, 5);
  if (!command_line.parse(count, arguments)) return;
  if (flags.weights.empty()) throw mr::Error("give the pretrained model as --weights FILE; see --help");

  const mr::ImageOptions reading{.channels = 3, .rescale = true};
  const auto square = [](mr::Index side) {
    return mr::resize_shorter_side(side, {mr::Interpolation::bicubic}) | mr::center_crop(side, side);
  };

  flags.on_device([&]<class Backend>(const Backend& device) {
    if (flags.predicts()) {
      Classifier<Backend> model({}, device);
      return example::predict_files(model, flags, [&](const std::string& file) {
        return mr::read_image(file, reading) | square(model.input_shape()[0]);
      });
    }
    example::classify(mr::image_folder(flags.folder(), {.label_list = flags.label_list()}, reading) | square(size),
                      mr::augment({.flip_x = true, .scale = {1, 1.2}}), flags, [&](const mr::ModelOptions& options) {
                        return pretrained(options, device, flags.weights, body_rate);
                      });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
