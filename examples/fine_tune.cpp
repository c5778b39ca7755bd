// Adapts a network that was trained on many photographs to a folder of your own pictures.
// The weights are timm's, by Ross Wightman, or those of DINOv2, by Meta. Both are under the Apache 2.0 licence.

#include <cstddef>
#include <filesystem>
#include <map>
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

struct Tuning {
  std::string network;
  int size = 224;
  double body_rate = 0;
  bool freeze = false;
  std::map<std::string, std::string> modules;
  std::string validation;
  std::string explanations;
};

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
Model pretrained(mr::ModelOptions options, const auto& device, const std::string& weights, const Tuning& tuning) {
  // Photographs of 8 bits are scaled as ImageNet's were. Other images keep the scaling that was measured on them.
  if (options.scaling.divisor == 255) options.scaling = mr::imagenet_scaling();
  options.notes["network"] = tuning.network;
  Model model(options, device);
  const std::string head = model.layers().back().path;
  mr::load_pytorch(model, weights, {.names = tuning.modules, .skip = {head}});
  model.set_layer_rates({{"", tuning.body_rate}, {head, 1}});
  return model;
}

auto square(mr::Index side) {
  return mr::resize_shorter_side(side, {mr::Interpolation::bicubic}) | mr::center_crop(side, side);
}

/// Writes a picture beside its Grad-CAM map and its occlusion map, for the class that the model predicts.
void explain(auto& model, const auto& picture, std::size_t number, const std::filesystem::path& file,
             const Tuning& tuning) {
  if (tuning.explanations.empty()) return;
  const auto sheet = mr::side_by_side(picture, mr::overlay(picture, mr::grad_cam(model, picture)),
                                      mr::overlay(picture, mr::occlusion_map(model, picture)));
  mr::write_png(sheet, std::filesystem::path(tuning.explanations) /
                           (std::to_string(number) + '_' + file.stem().string() + ".png"));
}

template <class Model>
void train_classifier(const auto& device, const example::ClassifyingFlags& flags,
                      const example::ImageFlags& image_flags, const Tuning& tuning) {
  const mr::FolderOptions labels{.label_list = flags.label_list()};
  const auto reading =
      example::ImageReading::for_files(mr::image_folder(flags.folder(), labels).files(), image_flags, 3);
  if (!tuning.validation.empty()) reading.check_types(mr::image_folder(tuning.validation).files());
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    const auto open = [&](const std::string& folder, const mr::FolderOptions& options) {
      return mr::image_folder<Pixel>(folder, options, reading.options) | square(tuning.size);
    };
    const auto all = open(flags.folder(), labels);
    const auto parts =
        tuning.validation.empty()
            ? example::split_parts(all, flags)
            : example::given_parts(all, open(tuning.validation, {.class_names = all.class_names()}), flags);

    // Without augmentation, the frozen layers see the same pictures in each epoch, and `train` runs them only once.
    const auto changes =
        tuning.freeze ? std::nullopt : std::optional(mr::AugmentOptions{.flip_x = true, .scale = {1, 1.2}});
    Model model = example::classify(parts, changes, flags, [&](mr::ModelOptions options) {
      options.notes = reading.notes;
      return pretrained<Model>(std::move(options), device, flags.weights, tuning);
    });
    for (std::size_t i = 0; i < parts.held_out.size(); i += parts.held_out.size() / 8 + 1)
      explain(model, parts.held_out.read(i).input, i, parts.held_out.name(i), tuning);
  });
}

template <class Model>
void classify_pictures(const auto& device, const example::ClassifyingFlags& flags,
                       const example::ImageFlags& image_flags, const Tuning& tuning) {
  auto model = flags.saved_model<Model>(device);
  const example::ImageReading reading = example::ImageReading::for_model(model, image_flags);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    std::size_t number = 0;
    example::predict_files(model, flags, [&](const std::string& file) {
      auto picture = reading.read<Pixel>(file) | square(model.input_shape()[0]);
      explain(model, picture, number++, file, tuning);
      return picture;
    });
  });
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: fine_tune FOLDER --weights FILE [FLAGS]\n       fine_tune predict IMAGE... --weights FILE\n"
      "Gives a pretrained network a new head, and trains it on the pictures under FOLDER, which has a subfolder for "
      "each class.\n"
      "FILE is the model.safetensors of timm/resnet18.a1_in1k, timm/resnet50.a1_in1k, timm/efficientnet_b0.ra_in1k or "
      "facebook/dinov2-small on Hugging Face: hf download timm/resnet18.a1_in1k model.safetensors");
  Tuning tuning;
  command_line.flag("--network", "NAME", tuning.network,
                    "resnet18 (default), resnet50, efficientnet_b0 or dinov2_small; predict finds it in FILE");
  command_line.flag("--size", "N", tuning.size, "the side that pictures are brought to (default: 224)");
  command_line.flag("--body-rate", "F", tuning.body_rate,
                    "the pretrained layers' share of the learning rate, such as 0.1 (default: 0, frozen)");
  command_line.toggle("--freeze", tuning.freeze,
                      "trains only the head, without augmentation, so that the rest runs once for each picture");
  command_line.flag("--validate", "FOLDER", tuning.validation,
                    "pictures to validate on, with a subfolder for each class (default: a tenth of each class)");
  command_line.flag("--explain", "DIR", tuning.explanations,
                    "writes Grad-CAM and occlusion maps there, of up to 8 validation pictures or of each IMAGE");
  command_line.flag("--names", "LAYER=MODULE", tuning.modules,
                    "pairs a layer with a module of FILE, such as 0=conv1; it can be repeated");
  example::ImageFlags image_flags(command_line);
  example::ClassifyingFlags flags(command_line, 5);
  if (!command_line.parse(count, arguments)) return;
  if (flags.weights.empty()) throw mr::Error("give the pretrained model as --weights FILE; see --help");
  if (tuning.freeze && tuning.body_rate != 0)
    throw mr::Error("--freeze leaves the pretrained layers alone, so it takes no --body-rate");
  if (image_flags.channels.value_or(3) != 3) throw mr::Error("the pretrained model takes RGB, so --channels must be 3");
  image_flags.channels = 3;
  flags.warn_of({count, arguments}, {"--size", "--body-rate", "--names", "--freeze", "--validate"});
  if (tuning.network.empty() && flags.predicts())
    tuning.network = mr::TensorFile(flags.weights).metadata("note.network");
  if (tuning.network.empty()) tuning.network = "resnet18";
  if (!tuning.explanations.empty()) std::filesystem::create_directories(tuning.explanations);

  flags.on_device([&]<class Backend>(const Backend& device) {
    with_network(tuning.network, [&]<class Net>(Net /*network*/) {
      using Model = Classifier<Net, Backend>;
      flags.predicts() ? classify_pictures<Model>(device, flags, image_flags, tuning)
                       : train_classifier<Model>(device, flags, image_flags, tuning);
    });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
