// Adapts a network that was trained on many photographs to a folder of your own pictures.
// The weights are timm's, by Ross Wightman, or those of DINOv2, by Meta. Both are under the Apache 2.0 licence.

#include "flags/fine_tune.hpp"

#include <cstddef>
#include <filesystem>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>

#include "common/classifying.hpp"
#include "common/image_reading.hpp"

namespace mr = millrace;

namespace {

template <class Net, class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, Net, Backend>;

/// A network is a type, so a choice at run time calls generic code with the chosen one.
void with_network(const std::string& name, const auto& program) {
  if (name == "resnet18") return program(mr::ResNet18<mr::dynamic>{});
  if (name == "resnet50") return program(mr::ResNet50<mr::dynamic>{});
  if (name == "efficientnet_b0") return program(mr::EfficientNetB0<mr::dynamic>{});
  if (name == "dinov2_small") return program(mr::DINOv2Small<mr::dynamic>{});
  throw mr::Error("there is no network named \"" + name +
                  "\"; there are resnet18, resnet50, efficientnet_b0 and dinov2_small");
}

/// All but the head comes from the file. The head learns at the full rate, and the rest at `body_rate` of it.
template <class Model>
Model pretrained(mr::ModelOptions options, const auto& device, const Flags& flags) {
  // Photographs of 8 bits are scaled as ImageNet's were. Other images keep the scaling that was measured on them.
  if (options.scaling.divisor == 255) options.scaling = mr::imagenet_scaling();
  options.notes["network"] = flags.network;
  Model model(options, device);
  const std::string head = model.layers().back().path;
  mr::load_pytorch(model, flags.weights, {.names = flags.modules, .skip = {head}});
  model.set_layer_rates({{"", flags.body_rate}, {head, 1}});
  return model;
}

auto square(mr::Index side) {
  return mr::resize_shorter_side(side, {mr::Interpolation::bicubic}) | mr::center_crop(side, side);
}

/// Writes a picture beside its Grad-CAM map and its occlusion map, for the class that the model predicts.
void explain(auto& model, const auto& picture, std::size_t number, const std::filesystem::path& file,
             const Flags& flags) {
  if (flags.explanations.empty()) return;
  const auto sheet = mr::side_by_side(picture, mr::overlay(picture, mr::grad_cam(model, picture)),
                                      mr::overlay(picture, mr::occlusion_map(model, picture)));
  mr::write_png(sheet, std::filesystem::path(flags.explanations) /
                           (std::to_string(number) + '_' + file.stem().string() + ".png"));
}

template <class Model>
void train_classifier(const auto& device, const Flags& flags) {
  const example::LabelledFolder training = flags.training_folder();
  const auto reading =
      example::ImageReading::for_files(mr::image_folder(training.path, training.options).files(), flags.images, 3);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    const auto open = [&](const example::LabelledFolder& folder) {
      const auto pictures = mr::image_folder<Pixel>(folder.path, folder.options, reading.options);
      reading.check_types(pictures.files());
      return pictures | square(flags.size);
    };
    const auto parts = example::read_folders(open, flags);

    // Without augmentation, the frozen layers see the same pictures in each epoch, and `train` runs them only once.
    const auto changes =
        flags.freeze ? std::nullopt : std::optional(mr::AugmentOptions{.flip_x = true, .scale = {1, 1.2}});
    Model model = example::classify(parts, changes, flags, [&](mr::ModelOptions options) {
      options.notes = reading.notes;
      return pretrained<Model>(std::move(options), device, flags);
    });
    for (std::size_t i = 0; i < parts.test.size(); i += parts.test.size() / 8 + 1)
      explain(model, parts.test.read(i).input, i, parts.test.name(i), flags);
  });
}

template <class Model>
void classify_pictures(const auto& device, const Flags& flags) {
  auto model = flags.saved_model<Model>(device);
  const example::ImageReading reading = example::ImageReading::for_model(model, flags.images);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    std::size_t number = 0;
    example::classify_files(model, flags, mr::image_extensions(), [&](const std::filesystem::path& file) {
      auto picture = reading.read<Pixel>(file) | square(model.input_shape()[0]);
      explain(model, picture, number++, file, flags);
      return picture;
    });
  });
}

void train_or_predict(const Flags& flags) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    with_network(flags.network, [&]<class Net>(Net /*network*/) {
      using Model = Classifier<Net, Backend>;
      flags.predicts() ? classify_pictures<Model>(device, flags) : train_classifier<Model>(device, flags);
    });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, train_or_predict>(count, arguments); }
