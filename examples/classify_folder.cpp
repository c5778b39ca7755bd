// Trains on a folder of pictures with a subfolder for each class, and predicts classes by name.

#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>

#include "common/classifying.hpp"
#include "common/image_reading.hpp"

namespace mr = millrace;

namespace {

template <int Filters>
using Block =
    mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias, mr::FanInUniform>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

// The picture's size and channels, and the number of classes, are found at run time.
using Net = mr::Sequential<Block<32>, Block<64>, Block<96>, mr::Flatten, mr::Dropout<0.2>,
                           mr::Dense<mr::dynamic, mr::FanInUniform>>;

template <class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic>, Net, Backend>;

/// A model that is built already, from `--weights`, trains on with its own size, classes and scaling.
template <class Model>
void train_classifier(Model& model, const example::ClassifyingFlags& flags, const example::ImageFlags& image_flags,
                      std::optional<int> size, bool mirror) {
  const mr::Index side = model.is_built() ? model.input_shape()[0] : size.value_or(32);
  if (size && *size != side) throw mr::FileError(flags.weights, "its model needs --size " + std::to_string(side));

  const mr::FolderOptions labels{.label_list = flags.label_list()};
  const mr::FileList files = mr::image_folder(flags.folder(), labels).files();
  const example::ImageReading reading = model.is_built() ? example::ImageReading::for_model(model, image_flags)
                                                         : example::ImageReading::for_files(files, image_flags, 3);
  if (model.is_built()) reading.check_types(files);

  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    const auto pictures = mr::image_folder<Pixel>(flags.folder(), labels, reading.options) | mr::resize(side, side);
    example::classify(example::split_parts(pictures, flags),
                      mr::AugmentOptions{.flip_x = mirror, .rotation = 8, .scale = {0.95, 1.1}, .translation = 0.05},
                      flags, [&](mr::ModelOptions options) {
                        options.notes = reading.notes;
                        return model.is_built() ? std::move(model) : Model(options, model.backend());
                      });
  });
}

/// The steps that prepare a datastore prepare a single picture too.
void classify_pictures(auto& model, const example::ClassifyingFlags& flags, const example::ImageFlags& image_flags) {
  const example::ImageReading reading = example::ImageReading::for_model(model, image_flags);
  const auto prepare = mr::resize(model.input_shape()[0], model.input_shape()[1]);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    example::predict_files(model, flags, [&](const std::string& file) { return reading.read<Pixel>(file) | prepare; });
  });
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: classify_folder FOLDER [FLAGS]\n       classify_folder predict IMAGE... --weights FILE\n"
      "Trains on the pictures under FOLDER, which has a subfolder for each class.");
  std::optional<int> size;
  bool mirror = false;
  command_line.flag("--size", "N", size, "the side that pictures are resized to, 8 or more (default: 32)");
  command_line.toggle("--mirror", mirror, "also trains on mirror images");
  example::ImageFlags image_flags(command_line);
  example::ClassifyingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  flags.warn_of({count, arguments}, {"--size", "--mirror"});

  flags.on_device([&](const auto& device) {
    auto model = flags.saved_model<Classifier<std::remove_cvref_t<decltype(device)>>>(device);
    flags.predicts() ? classify_pictures(model, flags, image_flags)
                     : train_classifier(model, flags, image_flags, size, mirror);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
