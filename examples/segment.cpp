// Trains a U-Net on images and masks, on patches, and segments whole images of any size.

#include <filesystem>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>
#include <vector>

#include "common/image_reading.hpp"
#include "common/mask_values.hpp"
#include "common/scaling_flags.hpp"
#include "common/segmenting.hpp"
#include "common/training_flags.hpp"
#include "common/unused_flags.hpp"

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

template <class Backend>
using Segmenter =
    mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic>, mr::UNet<3, 16, mr::dynamic, mr::BatchNorm>, Backend>;

struct Settings {
  explicit Settings(example::CommandLine& command_line)
      : masks(command_line), images(command_line), scaling(command_line) {}

  example::MaskFlags masks;
  example::ImageFlags images;
  example::ScalingFlags scaling;
  std::vector<std::string> arguments;
  std::optional<int> test_last;
  int steps = 600;
  int patch = 128;
  int batch_size = 4;
  bool turn = false;
  std::string weights;
  std::string to;
};

/// An image's path under another folder, as a PNG.
fs::path output_for(const fs::path& folder, std::string_view relative) {
  fs::path file = (folder / relative).replace_extension(".png");
  create_directories(file.parent_path());
  return file;
}

/// Rare classes count for more, though not by so much that they spill over their edges.
std::vector<double> weigh_classes(const auto& fit) {
  const std::vector<mr::LabelCount> counts = mr::count_pixels(fit);
  example::print_class_counts(counts, "pixels");
  return mr::class_weights(counts, 0.25);
}

/// Trains `model` if it is built already, and otherwise a new one.
template <class Pixel, class Model>
void train_on(Model& model, const example::ImageReading& reading, const Settings& settings,
              const example::TrainingFlags& flags) {
  const auto all = mr::segmentation_folder<Pixel>(settings.arguments[0], settings.arguments[1],
                                                  settings.masks.options(), reading.options);
  const mr::DatastoreReport found = example::check_pairs(all);
  const int kept = example::training_count(all.size(), settings.test_last, "images");
  const auto fit = all | mr::subset(0, kept);

  if (!model.is_built()) {
    auto notes = reading.notes;
    notes["classes"] = settings.masks.classes;
    model = Model({.seed = flags.seed,
                   .input = {settings.patch, settings.patch, found.shapes[0].shape[2]},
                   .class_names = all.class_names(),
                   .scaling = mr::measure_scaling(fit, settings.scaling.applied_to({.samples = 100})),
                   .notes = notes},
                  model.backend());
  }

  // Only in bytes is 0 sure to be black. Other images are padded with their mean, and keep their brightness.
  constexpr bool is_bytes = std::is_integral_v<Pixel>;
  const mr::Border fill{is_bytes ? 0 : model.options().scaling.mean.at(0)};
  // These are ordinary datastores: they can be shuffled, split and partitioned like any other.
  const auto patches =
      fit |
      mr::random_patches(
          settings.patch, settings.patch,
          {.per_image = mr::Index{settings.steps} * settings.batch_size / kept + 1, .pad = true, .fill = fill}) |
      mr::augment({.flip_x = true,
                   .quarter_turns = settings.turn,
                   .brightness = is_bytes ? 0.1 : 0,
                   .contrast = 0.1,
                   .alpha = false});

  const mr::History history =
      mr::train(model, patches, mr::CrossEntropy{weigh_classes(fit)} + mr::Dice{}, mr::Adam{.learning_rate = 3e-3},
                {.batch_size = settings.batch_size,
                 .schedule = mr::warm_up_schedule(settings.steps / 30, mr::cosine_schedule()),
                 .max_steps = settings.steps,
                 .loader_threads = flags.loader_threads,
                 .keep_on_device = flags.keep_on_device},
                flags.callbacks(patches), flags.parallel());
  flags.finish<Pixel>(model, history);

  const fs::path overlays = settings.to.empty() ? "overlays" : settings.to;
  mr::ConfusionMatrix confusion(model.output_shape().back(), all.class_names());
  for (std::size_t i = static_cast<std::size_t>(kept) % all.size(); i < all.size(); ++i) {
    const auto [image, truth] = all.read(i);
    const auto predicted = mr::predict_mask(model, image);
    confusion.add(truth, predicted);
    mr::write_png(mr::side_by_side(image, mr::overlay(image, truth), mr::overlay(image, predicted)),
                  output_for(overlays, all.files().relative(i)));
  }
  std::cout << '\n'
            << confusion << '\n'
            << confusion.per_class_table() << "\nimage, truth and prediction are side by side in "
            << mr::printable(overlays.string()) << "\naccuracy=" << confusion.accuracy()
            << " weighted_iou=" << confusion.weighted_iou() << " mean_iou=" << confusion.mean_iou() << '\n';
}

void train_segmenter(auto& model, const Settings& settings, const example::TrainingFlags& flags) {
  if (model.is_built()) settings.masks.check_against(model.options().notes, settings.weights);
  const mr::FileList files =
      mr::segmentation_folder(settings.arguments[0], settings.arguments[1], settings.masks.options()).files();
  const example::ImageReading reading = model.is_built() ? example::ImageReading::for_model(model, settings.images)
                                                         : example::ImageReading::for_files(files, settings.images, 1);
  if (model.is_built()) reading.check_types(files);
  reading.with_pixel_type([&]<class Pixel>(Pixel) { train_on<Pixel>(model, reading, settings, flags); });
}

void write_masks(auto& model, const Settings& settings) {
  if (settings.weights.empty()) throw mr::Error("predict needs --weights FILE");
  const mr::MaskOptions masks = example::mask_options(model.options().notes.at("classes"), "");
  const example::ImageReading reading = example::ImageReading::for_model(model, settings.images);

  const fs::path source = settings.arguments[1];
  const fs::path folder = settings.to.empty() ? "predicted" : settings.to;
  std::vector<std::pair<fs::path, fs::path>> jobs;
  if (is_regular_file(source)) {
    jobs.emplace_back(source, output_for(folder, source.filename().string()));
  } else {
    const mr::FileList files(source, mr::image_extensions());
    for (std::size_t i = 0; i < files.size(); ++i) jobs.emplace_back(files[i], output_for(folder, files.relative(i)));
  }
  for (const auto& job : jobs) {
    const fs::path& image = job.first;
    const fs::path& mask = job.second;
    example::prepare_mask_folder(mask, image);
    reading.with_pixel_type([&]<class Pixel>(Pixel) {
      const fs::path written = example::write_mask(mr::predict_mask(model, reading.read<Pixel>(image)), mask, masks);
      std::cout << mr::printable(written.string()) << '\n';
    });
  }
  std::cout << "masks=" << jobs.size() << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: segment IMAGES MASKS --classes name=value,... [FLAGS]\n       segment predict IMAGES --weights FILE "
      "[--to DIR]\n"
      "Trains a U-Net on images and masks of the same names. A value is a grey or a palette index, or a colour as "
      "R:G:B or #RRGGBB.");
  Settings settings(command_line);
  command_line.positional(settings.arguments);
  command_line.flag("--test-last", "N", settings.test_last,
                    "the images to hold out, last in natural order (default: a fifth)");
  command_line.flag("--steps", "N", settings.steps, "training steps (default: 600)");
  command_line.flag("--patch", "P", settings.patch, "a patch's side, 8 or more (default: 128)");
  command_line.flag("--batch-size", "B", settings.batch_size, "patches in a step (default: 4)");
  command_line.toggle("--turn", settings.turn, "also trains on quarter turns, for images that have no up");
  command_line.flag("--weights", "FILE", settings.weights, "the model to predict with, or to start from");
  command_line.flag("--to", "DIR", settings.to, "where to write pictures (default: overlays, or predicted)");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  if (settings.arguments.size() != 2) throw mr::Error("give IMAGES and MASKS, or predict and IMAGES; see --help");
  if (settings.steps < 1 || settings.batch_size < 1) throw mr::Error("--steps and --batch-size must be positive");
  const bool predicts = settings.arguments[0] == "predict";
  if (predicts) {
    example::UnusedFlags(count, arguments)
        .warn_outside_training(
            "in predict", {"--classes", "--ignore", "--suffix", "--input-suffix", "--indices", "--test-last", "--steps",
                           "--patch", "--batch-size", "--turn", "--constant-channels"});
  }
  flags.on_device([&]<class Backend>(const Backend& device) {
    Segmenter<Backend> model({.seed = flags.seed}, device);
    if (!settings.weights.empty()) mr::load(model, settings.weights);
    if (model.is_built() && !model.options().notes.contains("classes"))
      throw mr::FileError(settings.weights, "segment did not save it");
    predicts ? write_masks(model, settings) : train_segmenter(model, settings, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
