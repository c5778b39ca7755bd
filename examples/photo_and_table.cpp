// Predicts some columns of a table from each row's photo, and perhaps from some of its other columns.

#include <cstddef>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <set>
#include <string>
#include <vector>

#include "common/bad_files.hpp"
#include "common/image_flags.hpp"
#include "common/scaling_flags.hpp"
#include "common/table_flags.hpp"
#include "common/training_flags.hpp"

namespace mr = millrace;

namespace {

template <int Filters>
using Block = mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

// One branch sums up what is in the photo, and the other keeps where it is.
using Tower = mr::Sequential<Block<16>, Block<32>, Block<48>, mr::Conv2d<64, 3>, mr::ReLU,
                             mr::Concat<mr::GlobalAveragePool, mr::Sequential<mr::Conv2d<4, 1>, mr::Flatten>>,
                             mr::Dense<32, mr::FanInUniform>>;

// `Rescale` gives the outputs in the targets' own units.
using Head =
    mr::Sequential<mr::Dense<128, mr::FanInUniform>, mr::SiLU, mr::Dense<mr::dynamic, mr::FanInUniform>, mr::Rescale>;

using Photo = mr::Input<mr::dynamic, mr::dynamic, mr::dynamic>;

template <class Backend>
using FromPhoto = mr::Model<Photo, mr::Sequential<Tower, Head>, Backend>;

// `Each` gives the photo to the tower and leaves the numbers as they are, and `Join` puts the two results together.
template <class Backend>
using FromBoth = mr::Model<mr::Inputs<Photo, mr::Input<mr::dynamic>>,
                           mr::Sequential<mr::Each<Tower, mr::Identity>, mr::Join, Head>, Backend>;

struct Settings {
  explicit Settings(example::CommandLine& command_line)
      : images(command_line), scaling(command_line), training(command_line) {}

  std::vector<std::string> tables;
  std::string files;
  std::string inputs;
  std::string targets;
  std::string folder;
  std::string predictions;
  std::string missing;
  int size = 64;
  int epochs = 30;
  int batch_size = 32;
  bool skip_bad = false;
  mr::CsvOptions csv;
  example::ImageFlags images;
  example::ScalingFlags scaling;
  example::TrainingFlags training;
};

/// Divides each target's error by its variance, so that the target with the largest units does not drown the others.
mr::WeightedMSE even_loss(const auto& model) {
  mr::WeightedMSE loss;
  for (const double deviation : model.parameters().read(model.layers().back().path + ".scale"))
    loss.weights.push_back(1 / (deviation * deviation));
  return loss;
}

/// `Stored` are the types of the model's inputs.
template <class Model, class... Stored>
void train_and_test(const auto& all, const auto& device, const Settings& settings) {
  const example::TrainingFlags& flags = settings.training;
  const std::vector<std::string> targets = example::names_in(settings.targets);
  const auto [fit, held_out] = mr::split(example::checked(all | mr::cache(), settings.skip_bad), 0.8, flags.seed);

  Model model({.seed = flags.seed, .widths = {targets.size()}}, device);
  mr::fit_scaling(model, fit, settings.scaling.applied_to({}));
  const mr::History history =
      mr::train(model, fit, even_loss(model), mr::AdamW{.learning_rate = 3e-3},
                {.epochs = settings.epochs,
                 .batch_size = settings.batch_size,
                 .schedule = mr::cosine_schedule(),
                 .loader_threads = flags.loader_threads,
                 .keep_on_device = flags.keep_on_device},
                mr::validate_on(held_out, {.metrics = {mr::mae(), mr::r_squared(), mr::rmse()}}),
                flags.callbacks(held_out), flags.parallel());
  flags.finish<Stored...>(model, history);

  if (!settings.predictions.empty()) {
    mr::Predictions predictions = mr::predict_all(model, held_out);
    predictions.outputs[0].names = targets;
    mr::write_csv(predictions, settings.predictions);
  }
  const mr::Evaluation& result = history.validations.back().result;
  std::cout << "samples=" << fit.size() + held_out.size() << " mae=" << result.measure("mae")
            << " r2=" << result.measure("r2") << " rmse=" << result.measure("rmse") << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: photo_and_table CSV --files COLUMN [--inputs A,B] --targets C,D [FLAGS]\n"
      "Learns the targets from each row's photo and inputs, and measures the error on a fifth of the rows.");
  Settings settings(command_line);
  command_line.positional(settings.tables);
  command_line.flag("--files", "COLUMN", settings.files, "the column that names each row's photo");
  command_line.flag("--inputs", "A,B", settings.inputs, "columns of numbers to give the network beside the photo");
  command_line.flag("--targets", "C,D", settings.targets, "the columns of numbers to predict");
  command_line.flag("--folder", "DIR", settings.folder,
                    "where the photos are (default: the table's folder, or below it)");
  command_line.flag("--predictions", "CSV", settings.predictions, "writes the prediction for each held-out row");
  command_line.flag("--size", "N", settings.size, "the side that photos are brought to (default: 64)");
  command_line.flag("--epochs", "N", settings.epochs, "passes over the training part (default: 30)");
  command_line.flag("--batch-size", "N", settings.batch_size, "samples in a step (default: 32)");
  command_line.toggle("--skip-bad", settings.skip_bad, "leaves out the photos that cannot be read, and lists them");
  example::add_table_flags(command_line, settings.csv, settings.missing);
  if (!command_line.parse(count, arguments)) return;
  if (settings.tables.size() != 1 || settings.files.empty() || settings.targets.empty())
    throw mr::Error("give one CSV file, --files COLUMN and --targets C,D; see --help");

  std::set<std::string> columns;
  for (const std::string& name : example::names_in(settings.targets + ',' + settings.inputs)) {
    if (!columns.insert(name).second) throw mr::Error("--inputs and --targets name the column \"" + name + "\" twice");
  }

  // The table joins each row to its photo by name, so the order of the rows and of the files does not matter.
  settings.csv.missing = example::names_in(settings.missing);
  const mr::FileTable table(settings.tables[0], settings.files,
                            {settings.folder, mr::image_extensions(), settings.csv});
  mr::ImageOptions reading = settings.images.options();
  reading.channels = settings.images.channels.value_or(3);
  reading.rescale = true;
  const auto photos = mr::table_images<float>(table, reading) | mr::resize(settings.size, settings.size);
  const auto targets = table.numbers(example::names_in(settings.targets));

  settings.training.on_device([&]<class Backend>(const Backend& device) {
    if (settings.inputs.empty())
      return train_and_test<FromPhoto<Backend>, float>(mr::combine(photos, targets), device, settings);
    const auto numbers = table.numbers<double>(example::names_in(settings.inputs));
    train_and_test<FromBoth<Backend>, float, double>(mr::combine(mr::zip(photos, numbers), targets), device, settings);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
