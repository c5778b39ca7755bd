// Trains a 3-D U-Net on patches of CT, MRI or microscope volumes, and segments whole volumes of any size.

#include "flags/segment_volumes.hpp"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <millrace/volume.hpp>
#include <string>
#include <utility>
#include <vector>

#include "common/case_files.hpp"
#include "common/segmenting.hpp"

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

constexpr int levels = 3;

template <class Backend>
using Segmenter = mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic, mr::dynamic>,
                            mr::UNet3d<levels, 16, mr::dynamic>, Backend>;

/// A volume's labels on its own grid. The network sees it at the training's spacing, in tiles like its patches.
mr::Tensor<std::int16_t> segment(auto& model, mr::Volume<float> scan, const fs::path& file,
                                 const example::VolumeFlags& volumes) {
  volumes.check(scan, model.input_shape().back(), file);
  if (const auto spacing = volumes.spacing())
    scan.voxels = std::move(scan.voxels) | mr::resample_spacing(scan.spacing, *spacing);
  const mr::Shape size = scan.voxels.shape();
  const mr::Shape patch = volumes.patch();
  const auto padding = mr::center_crop(std::max(size[0], patch[0]), std::max(size[1], patch[1]),
                                       std::max(size[2], patch[2]), {.pad = true});
  scan.voxels = volumes.scaling()(std::move(scan.voxels)) | padding;
  mr::Tensor<std::int16_t> labels = mr::predict_mask(model, scan.voxels, {.sides = patch});

  const mr::Shape& own = scan.shape;
  labels.reshape({labels.shape()[0], labels.shape()[1], labels.shape()[2], 1});
  labels = std::move(labels) | mr::center_crop(size[0], size[1], size[2]) |
           mr::resize(own[0], own[1], own[2], {mr::Interpolation::nearest});
  labels.reshape({own[0], own[1], own[2]});
  return labels;
}

/// Scores whole cases, and draws each one's truth beside its prediction.
void score(auto& model, const auto& test, const example::VolumeFlags& volumes, const Flags& flags) {
  mr::CaseDice scores(model.class_names());
  example::PredictionTable table(flags, model.class_names());
  for (const std::size_t i : test.numbers) {
    const mr::Volume<float> scan = test.folder.read_image(i);
    const auto truth = test.folder.read_mask(i).voxels;
    const auto predicted = segment(model, scan, test.folder.files()[i], volumes);
    scores.add(test.folder.name(i), truth, predicted);
    table.add(test.folder.name(i), example::class_sizes(predicted, model.class_names().size()), test.sizes[i]);
    const mr::SliceOptions slices{.spacing = scan.spacing, .through = mr::foreground_center(truth), .size = 256};
    const fs::path picture = (flags.output_folder() / test.folder.files().relative(i)).concat(".png");
    create_directories(picture.parent_path());
    mr::write_png(
        mr::side_by_side(mr::overlay(scan.voxels, truth, slices), mr::overlay(scan.voxels, predicted, slices)),
        picture);
  }
  table.write();
  std::cout << '\n'
            << scores << "\ntruth and prediction are side by side in " << mr::printable(flags.output_folder().string())
            << "\ncases=" << test.size() << " mean_dice=" << scores.mean() << '\n';
}

/// Trains `model` if it is built already, and otherwise a new one.
template <class Model>
void train_segmenter(Model& model, example::VolumeFlags volumes, const Flags& flags) {
  if (model.is_built()) flags.masks.check_against(model.options().notes, flags.weights);
  const auto open = [&](const std::string& images, const std::string& masks) {
    return mr::volume_segmentation_folder(images, masks, flags.masks.options());
  };
  const auto data = example::read_pairs(open, flags);
  data.fit.print_classes("voxels");

  volumes.complete(data.fit, 1 << levels);
  const mr::Shape patch = volumes.patch();
  std::cout << "patches of " << patch << ", at the spacing " << mr::printable(volumes.notes["spacing"]) << '\n';
  if (!model.is_built()) {
    auto notes = volumes.notes;
    notes["classes"] = flags.masks.classes;
    model = Model({.seed = flags.seed,
                   .input = {patch[0], patch[1], patch[2], data.fit.folder.geometry(data.fit.numbers[0]).shape[3]},
                   .class_names = data.fit.folder.class_names(),
                   .notes = notes},
                  model.backend());
  }
  volumes.check_cases(data.validation, model.input_shape().back());
  volumes.check_cases(data.test, model.input_shape().back());

  // The cases are resampled as they are read. A third of the patches are centred on a class, which may be rare.
  const auto patches_of = [&](const auto& cases, int batches) {
    const mr::Index each = flags.patches_per_image(batches, cases.size());
    return mr::volume_segmentation_folder(cases.images, cases.masks, flags.masks.options(), {volumes.spacing()}) |
           mr::subset(cases.numbers) | mr::transform_input(volumes.scaling()) |
           mr::random_patches(patch[0], patch[1], patch[2], {.per_image = each, .pad = true, .foreground = 0.33});
  };
  const auto patches = patches_of(data.fit, flags.steps) | mr::augment(flags.changes(volumes.spacing()));
  const int period = example::twentieth_of(flags.steps);  // Each validation sees the same patches.
  const auto validation = mr::validate_on(patches_of(data.validation, period), {.every_steps = period});

  const mr::History history =
      mr::train(model, patches, mr::CrossEntropy{} + mr::Dice{}, mr::Adam{.learning_rate = flags.learning_rate},
                flags.with_loading({.batch_size = flags.batch_size,
                                    .schedule = mr::warm_up_schedule(flags.steps / 30, mr::cosine_schedule()),
                                    .max_steps = flags.steps}),
                example::when(flags.validates(), validation), flags.callbacks(patches), flags.parallel());
  flags.finish<float>(model, history);
  score(model, data.test, volumes, flags);
}

/// Writes each mask under its volume's name, with its volume's geometry, and with the classes' own values.
void write_masks(auto& model, const example::VolumeFlags& volumes, const Flags& flags) {
  const mr::MaskOptions classes = example::mask_options(model.options().notes.at("classes"), "");
  const example::CaseFiles cases = example::case_files(flags, model.input_shape().back());
  example::PredictionTable table(flags, model.class_names());
  for (std::size_t i = 0; i < cases.masks.size(); ++i) {
    const fs::path& file = cases.channels[i][0];
    mr::VolumeGeometry geometry;
    mr::Tensor<std::int16_t> labels;
    const auto predict = [&] {
      mr::Volume<float> scan = mr::read_volume_channels(cases.channels[i]);
      geometry = static_cast<const mr::VolumeGeometry&>(scan);
      labels = segment(model, std::move(scan), file, volumes);
    };
    if (!table.attempt(file.string(), predict)) continue;
    example::with_class_values(labels, classes,
                               [&](const auto& mask) { mr::write_volume(mask, cases.masks[i], geometry); });
    std::cout << mr::printable(cases.masks[i].string()) << '\n';
    table.add(file.string(), example::class_sizes(labels, model.class_names().size()));
  }
  table.finish("masks");
}

void train_or_predict(const Flags& flags) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<Segmenter<Backend>>(device);
    example::VolumeFlags volumes = flags.volumes;
    if (model.is_built()) volumes.adopt(model.options().notes, flags.weights);
    flags.predicts() ? write_masks(model, volumes, flags) : train_segmenter(model, volumes, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, train_or_predict>(count, arguments); }
