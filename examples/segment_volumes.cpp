// Trains a 3-D U-Net on patches of CT, MRI or microscope volumes, and segments whole volumes of any size.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <millrace/volume.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/mask_values.hpp"
#include "common/segmenting.hpp"
#include "common/training_flags.hpp"
#include "common/unused_flags.hpp"
#include "common/volume_flags.hpp"

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

constexpr int levels = 3;

template <class Backend>
using Segmenter = mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic, mr::dynamic>,
                            mr::UNet3d<levels, 16, mr::dynamic>, Backend>;

struct Settings {
  explicit Settings(example::CommandLine& command_line) : masks(command_line), volumes(command_line) {}

  example::MaskFlags masks;
  example::VolumeFlags volumes;
  std::vector<std::string> arguments;
  std::optional<int> test_last;
  int steps = 1000;
  int batch_size = 2;
  double learning_rate = 0.01;
  double warp = 0;
  std::string flip;
  std::string weights;
  std::string to;
};

/// A volume's labels on its own grid. The network sees it at the training's spacing, in tiles like its patches.
mr::Tensor<std::int16_t> segment(auto& model, mr::Volume<float> scan, const fs::path& file,
                                 const example::VolumeFlags& flags) {
  if (scan.shape[3] != model.input_shape().back()) {
    throw mr::FileError(file, "it has " + std::to_string(scan.shape[3]) + " channel(s), but the model takes " +
                                  std::to_string(model.input_shape().back()));
  }
  flags.check(scan, file);
  if (const auto spacing = flags.spacing())
    scan.voxels = std::move(scan.voxels) | mr::resample_spacing(scan.spacing, *spacing);
  const mr::Shape size = scan.voxels.shape();
  const mr::Shape patch = flags.patch();
  const auto padding = mr::center_crop(std::max(size[0], patch[0]), std::max(size[1], patch[1]),
                                       std::max(size[2], patch[2]), {.pad = true});
  scan.voxels = flags.scaling()(std::move(scan.voxels)) | padding;
  mr::Tensor<std::int16_t> labels = mr::predict_mask(model, scan.voxels, {.sides = patch});

  const mr::Shape& own = scan.shape;
  labels.reshape({labels.shape()[0], labels.shape()[1], labels.shape()[2], 1});
  labels = std::move(labels) | mr::center_crop(size[0], size[1], size[2]) |
           mr::resize(own[0], own[1], own[2], {mr::Interpolation::nearest});
  labels.reshape({own[0], own[1], own[2]});
  return labels;
}

/// Scores the cases from `first` on, and draws each one's truth beside its prediction.
void score(auto& model, const auto& cases, std::size_t first, const Settings& settings) {
  const fs::path overlays = settings.to.empty() ? "overlays" : settings.to;
  mr::CaseDice scores(cases.class_names());
  for (std::size_t i = first; i < cases.size(); ++i) {
    const mr::Volume<float> scan = cases.read_image(i);
    const auto truth = cases.read_mask(i).voxels;
    const auto predicted = segment(model, scan, cases.files()[i], settings.volumes);
    scores.add(cases.name(i), truth, predicted);
    const mr::SliceOptions slices{.spacing = scan.spacing, .through = mr::foreground_centre(truth), .size = 256};
    const fs::path picture = (overlays / cases.files().relative(i)).concat(".png");
    create_directories(picture.parent_path());
    mr::write_png(
        mr::side_by_side(mr::overlay(scan.voxels, truth, slices), mr::overlay(scan.voxels, predicted, slices)),
        picture);
  }
  std::cout << '\n'
            << scores << "\ntruth and prediction are side by side in " << mr::printable(overlays.string())
            << "\ncases=" << cases.size() - first << " mean_dice=" << scores.mean() << '\n';
}

/// Trains `model` if it is built already, and otherwise a new one.
template <class Model>
void train_segmenter(Model& model, Settings& settings, const example::TrainingFlags& flags) {
  const auto open = [&](const mr::VolumeFolderOptions& options) {
    return mr::volume_segmentation_folder(settings.arguments[0], settings.arguments[1], settings.masks.options(),
                                          options);
  };
  const auto stored = open({});
  example::check_pairs(stored);
  const auto kept = static_cast<std::size_t>(example::training_count(stored.size(), settings.test_last, "cases"));

  example::VolumeFlags& volumes = settings.volumes;
  std::vector<mr::VolumeGeometry> geometries;
  geometries.reserve(kept);
  for (std::size_t i = 0; i < kept; ++i) geometries.push_back(stored.geometry(i));
  volumes.complete(geometries, 1 << levels);
  const mr::Shape patch = volumes.patch();
  std::cout << "patches of " << patch << ", at the spacing " << mr::printable(volumes.notes["spacing"]) << '\n';
  if (!model.is_built()) {
    auto notes = volumes.notes;
    notes["classes"] = settings.masks.classes;
    model = Model({.seed = flags.seed,
                   .input = {patch[0], patch[1], patch[2], geometries[0].shape[3]},
                   .class_names = stored.class_names(),
                   .notes = notes},
                  model.backend());
  }

  const auto fit = open({.spacing = volumes.spacing()}) | mr::subset(0, kept);
  example::print_class_counts(mr::count_pixels(stored | mr::subset(0, kept)), "voxels");
  const auto flips = [&](char axis) { return settings.flip.find(axis) != std::string::npos; };
  const double zoom = settings.warp / 100;
  const auto patches =
      fit | mr::transform_input(volumes.scaling()) |
      mr::random_patches(patch[0], patch[1], patch[2],
                         {.per_image = mr::Index{settings.steps} * settings.batch_size / mr::Index(kept) + 1,
                          .pad = true,
                          .foreground = 0.33}) |
      mr::augment({.flip_x = flips('x'),
                   .flip_y = flips('y'),
                   .rotation = settings.warp,
                   .scale = {1 - zoom, 1 + zoom},
                   .translation = zoom / 2,
                   .spacing = volumes.spacing().value_or(example::Triple{1, 1, 1}),
                   .flip_z = flips('z'),
                   .warp_share = 0.5});

  const mr::History history =
      mr::train(model, patches, mr::CrossEntropy{} + mr::Dice{}, mr::Adam{.learning_rate = settings.learning_rate},
                {.batch_size = settings.batch_size,
                 .schedule = mr::warm_up_schedule(settings.steps / 30, mr::cosine_schedule()),
                 .max_steps = settings.steps,
                 .loader_threads = flags.loader_threads,
                 .keep_on_device = flags.keep_on_device},
                flags.callbacks(patches), flags.parallel());
  flags.finish<float>(model, history);
  score(model, stored, kept % stored.size(), settings);
}

/// Writes each mask under its volume's name, with its volume's geometry, and with the classes' own values.
void write_masks(auto& model, const Settings& settings) {
  const mr::MaskOptions classes = example::mask_options(model.options().notes.at("classes"), "");
  const fs::path folder = settings.to.empty() ? "predicted" : settings.to;
  const std::vector<mr::VolumeCase> cases = mr::volume_cases(settings.arguments[1], model.input_shape().back());
  for (const mr::VolumeCase& one : cases) {
    const fs::path file = folder / one.name;
    example::prepare_mask_folder(file, one.files[0]);
    mr::Volume<float> scan = mr::read_volume_channels(one.files);
    const mr::VolumeGeometry geometry = static_cast<const mr::VolumeGeometry&>(scan);
    example::with_class_values(segment(model, std::move(scan), one.files[0], settings.volumes), classes,
                               [&](const auto& mask) { mr::write_volume(mask, file, geometry); });
    std::cout << mr::printable(file.string()) << '\n';
  }
  std::cout << "masks=" << cases.size() << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: segment_volumes IMAGES LABELS --classes name=value,... [FLAGS]\n"
      "       segment_volumes predict IMAGES --weights FILE [--to DIR]\n"
      "Trains a 3-D U-Net on volumes and masks of the same names: NIfTI files, TIFF stacks or .npy arrays. The first "
      "class is the background.");
  Settings settings(command_line);
  command_line.positional(settings.arguments);
  command_line.flag("--test-last", "N", settings.test_last,
                    "the cases to hold out, last in natural order (default: a fifth)");
  command_line.flag("--steps", "N", settings.steps, "training steps (default: 1000)");
  command_line.flag("--batch-size", "B", settings.batch_size, "patches in a step (default: 2)");
  command_line.flag("--learning-rate", "R", settings.learning_rate, "Adam's highest rate (default: 0.01)");
  command_line.flag("--warp", "N", settings.warp,
                    "turns half of the patches by up to N degrees, and zooms them by up to N percent (default: 0)");
  command_line.flag("--flip", "AXES", settings.flip, "also trains on mirror images: any of x (the width), y and z");
  command_line.flag("--weights", "FILE", settings.weights, "the model to predict with, or to start from");
  command_line.flag("--to", "DIR", settings.to, "where to write pictures or masks (default: overlays, or predicted)");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  if (settings.arguments.size() != 2) throw mr::Error("give IMAGES and LABELS, or predict and IMAGES; see --help");
  if (settings.steps < 1 || settings.batch_size < 1) throw mr::Error("--steps and --batch-size must be positive");
  if (settings.warp < 0 || settings.warp > 50) throw mr::Error("--warp must be from 0 to 50");
  if (settings.flip.find_first_not_of("xyz") != std::string::npos) throw mr::Error("--flip takes x, y and z, as in xy");
  const bool predicts = settings.arguments[0] == "predict";
  if (predicts && settings.weights.empty()) throw mr::Error("predict needs --weights FILE");
  if (predicts) {
    example::UnusedFlags(count, arguments)
        .warn_outside_training(
            "in predict", {"--classes", "--ignore", "--suffix", "--input-suffix", "--indices", "--test-last", "--steps",
                           "--batch-size", "--learning-rate", "--warp", "--flip"});
  }
  flags.on_device([&]<class Backend>(const Backend& device) {
    Segmenter<Backend> model({.seed = flags.seed}, device);
    if (!settings.weights.empty()) {
      mr::load(model, settings.weights);
      settings.volumes.adopt(model.options().notes, settings.weights);
      if (!predicts) settings.masks.check_against(model.options().notes, settings.weights);
    }
    predicts ? write_masks(model, settings) : train_segmenter(model, settings, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
