// Trains on a folder of pictures with a subfolder for each class, and predicts classes by name.

#include "flags/classify_folder.hpp"

#include <filesystem>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>

#include "common/classifying.hpp"
#include "common/image_reading.hpp"
#include "common/picture_classifier.hpp"

namespace mr = millrace;

namespace {

/// A model that is built already, from `--weights`, trains on with its own size, classes and scaling.
template <class Model>
void train_classifier(Model& model, const Flags& flags) {
  const mr::Index side = model.is_built() ? model.input_shape()[0] : flags.size.value_or(32);
  if (flags.size && *flags.size != side)
    throw mr::FileError(flags.weights, "its model needs --size " + std::to_string(side));

  const example::LabelledFolder training = flags.training_folder();
  const mr::FileList files = mr::image_folder(training.path, training.options).files();
  const example::ImageReading reading = model.is_built() ? example::ImageReading::for_model(model, flags.images)
                                                         : example::ImageReading::for_files(files, flags.images, 3);

  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    const auto open = [&](const example::LabelledFolder& folder) {
      const auto pictures = mr::image_folder<Pixel>(folder.path, folder.options, reading.options);
      reading.check_types(pictures.files());
      return pictures | mr::resize(side, side);
    };
    const mr::AugmentOptions changes{.flip_x = flags.mirror, .rotation = 8, .scale = {0.95, 1.1}, .translation = 0.05};
    example::classify(example::read_folders(open, flags), changes, flags, [&](mr::ModelOptions options) {
      options.notes = reading.notes;
      return model.is_built() ? std::move(model) : Model(options, model.backend());
    });
  });
}

/// The steps that prepare a datastore prepare a single picture too.
void classify_pictures(auto& model, const Flags& flags) {
  const example::ImageReading reading = example::ImageReading::for_model(model, flags.images);
  const auto prepare = mr::resize(model.input_shape()[0], model.input_shape()[1]);
  reading.with_pixel_type([&]<class Pixel>(Pixel) {
    example::classify_files(model, flags, mr::image_extensions(),
                            [&](const std::filesystem::path& file) { return reading.read<Pixel>(file) | prepare; });
  });
}

void train_or_predict(const Flags& flags) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<example::PictureClassifier<Backend>>(device);
    flags.predicts() ? classify_pictures(model, flags) : train_classifier(model, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, train_or_predict>(count, arguments); }
