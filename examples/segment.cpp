// Trains a U-Net on images and masks, on patches, and segments whole images of any size.

#include "flags/segment.hpp"

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>
#include <vector>

#include "common/image_reading.hpp"
#include "common/output_files.hpp"
#include "common/segmenting.hpp"

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

template <class Backend>
using Segmenter =
    mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic>, mr::UNet<3, 16, mr::dynamic, mr::BatchNorm>, Backend>;

/// Scores whole images, and draws each one's truth beside its prediction.
void score(auto& model, const auto& test, const Flags& flags) {
  const std::vector<std::string>& classes = model.class_names();
  mr::ConfusionMatrix confusion(std::ssize(classes), classes);
  example::PredictionTable table(flags, classes);
  for (const std::size_t i : test.numbers) {
    const auto [image, truth] = test.folder.read(i);
    const auto predicted = mr::predict_mask(model, image);
    confusion.add(truth, predicted);
    table.add(test.folder.name(i), example::class_sizes(predicted, classes.size()), test.sizes[i]);
    const fs::path picture = (flags.output_folder() / test.folder.files().relative(i)).replace_extension(".png");
    create_directories(picture.parent_path());
    mr::write_png(mr::side_by_side(image, mr::overlay(image, truth), mr::overlay(image, predicted)), picture);
  }
  table.write();
  std::cout << '\n'
            << confusion << '\n'
            << confusion.per_class_table() << "\nimage, truth and prediction are side by side in "
            << mr::printable(flags.output_folder().string()) << "\naccuracy=" << confusion.accuracy()
            << " weighted_iou=" << confusion.weighted_iou() << " mean_iou=" << confusion.mean_iou() << '\n';
}

/// Trains `model` if it is built already, and otherwise a new one.
template <class Pixel, class Model>
void train_on(Model& model, const example::ImageReading& reading, const Flags& flags) {
  const auto open = [&](const std::string& images, const std::string& masks) {
    auto pairs = mr::segmentation_folder<Pixel>(images, masks, flags.masks.options(), reading.options);
    reading.check_types(pairs.files());
    return pairs;
  };
  const auto data = example::read_pairs(open, flags);
  const auto fit = data.fit.samples();

  if (!model.is_built()) {
    auto notes = reading.notes;
    notes["classes"] = flags.masks.classes;
    model = Model({.seed = flags.seed,
                   .input = {flags.patch, flags.patch, fit.read(0).input.shape()[2]},
                   .class_names = fit.class_names(),
                   .scaling = mr::measure_scaling(fit, flags.scaling.applied_to({.samples = 100})),
                   .notes = notes},
                  model.backend());
  }

  // Only in bytes is 0 sure to be black. Other images are padded with their mean, and keep their brightness.
  constexpr bool is_bytes = std::is_integral_v<Pixel>;
  const mr::Border fill{is_bytes ? 0 : model.options().scaling.mean.at(0)};
  // Patches are ordinary datastores: they can be shuffled, split and partitioned like any other.
  const auto patches_of = [&](const auto& images, int batches) {
    const mr::Index each = flags.patches_per_image(batches, images.size());
    return images | mr::random_patches(flags.patch, flags.patch, {.per_image = each, .pad = true, .fill = fill});
  };
  const auto patches = patches_of(fit, flags.steps) | mr::augment({.flip_x = true,
                                                                   .quarter_turns = flags.turn,
                                                                   .brightness = is_bytes ? 0.1 : 0,
                                                                   .contrast = 0.1,
                                                                   .alpha = false});
  // Each validation sees the same patches.
  const int period = example::twentieth_of(flags.steps);
  const auto validation = mr::validate_on(patches_of(data.validation.samples(), period), {.every_steps = period});

  // Rare classes count for more, though not by so much that they spill over their edges.
  const mr::CrossEntropy weighted{mr::class_weights(data.fit.print_classes("pixels"), 0.25)};
  const mr::History history =
      mr::train(model, patches, weighted + mr::Dice{}, mr::Adam{.learning_rate = flags.learning_rate},
                flags.with_loading({.batch_size = flags.batch_size,
                                    .schedule = mr::warm_up_schedule(flags.steps / 30, mr::cosine_schedule()),
                                    .max_steps = flags.steps}),
                example::when(flags.validates(), validation), flags.callbacks(patches), flags.parallel());
  flags.finish<Pixel>(model, history);
  score(model, data.test, flags);
}

void train_segmenter(auto& model, const Flags& flags) {
  if (model.is_built()) flags.masks.check_against(model.options().notes, flags.weights);
  const mr::FileList files =
      mr::segmentation_folder(flags.arguments[0], flags.arguments[1], flags.masks.options()).files();
  const example::ImageReading reading = model.is_built() ? example::ImageReading::for_model(model, flags.images)
                                                         : example::ImageReading::for_files(files, flags.images, 1);
  reading.with_pixel_type([&]<class Pixel>(Pixel) { train_on<Pixel>(model, reading, flags); });
}

void write_masks(auto& model, const Flags& flags) {
  const mr::MaskOptions classes = example::mask_options(model.options().notes.at("classes"), "");
  const example::ImageReading reading = example::ImageReading::for_model(model, flags.images);
  const std::vector<example::InputFile> images = flags.files(mr::image_extensions());
  const std::vector<fs::path> masks = example::output_files(images, flags.output_folder(), ".png");
  example::PredictionTable table(flags, model.class_names());
  for (std::size_t i = 0; i < images.size(); ++i) {
    const fs::path& image = images[i].path;
    mr::Tensor<std::int16_t> labels;
    const auto predict = [&]<class Pixel>(Pixel) { labels = mr::predict_mask(model, reading.read<Pixel>(image)); };
    if (!table.attempt(image.string(), [&] { reading.with_pixel_type(predict); })) continue;
    std::cout << mr::printable(example::write_mask(labels, masks[i], classes).string()) << '\n';
    table.add(image.string(), example::class_sizes(labels, model.class_names().size()));
  }
  table.finish("masks");
}

void train_or_predict(const Flags& flags) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<Segmenter<Backend>>(device);
    if (model.is_built() && !model.options().notes.contains("classes"))
      throw mr::FileError(flags.weights, "segment did not save it");
    flags.predicts() ? write_masks(model, flags) : train_segmenter(model, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, train_or_predict>(count, arguments); }
