#pragma once

#include <cstddef>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "scaling_flags.hpp"
#include "table_flags.hpp"
#include "training_flags.hpp"
#include "unused_flags.hpp"

// What the examples that classify a folder share: all but the reader, the preparation and the network.
namespace example {

struct ClassifyingFlags : TrainingFlags {
  explicit ClassifyingFlags(CommandLine& command_line, int usual_epochs = 10)
      : TrainingFlags(command_line), scaling(command_line), epochs(usual_epochs) {
    command_line.positional(arguments);
    command_line.flag("--epochs", "N", epochs,
                      ("passes over the training part (default: " + std::to_string(epochs) + ')').c_str());
    command_line.flag("--batch-size", "N", batch_size, "samples in a step (default: 32)");
    command_line.flag("--labels", "CSV", labels, "a list of files and classes, in place of a subfolder for each class");
    add_label_list_flags(command_line, list);
    command_line.flag("--sheet", "PNG", sheet, "writes a contact sheet of some training samples");
    command_line.toggle("--skip-bad", skip_bad, "leaves out the files that cannot be read, and lists them");
    command_line.flag("--weights", "FILE", weights, "the model to predict with, or to start from");
  }

  bool predicts() const { return arguments.size() > 1 && arguments[0] == "predict"; }

  const std::string& folder() const {
    if (arguments.size() != 1) throw millrace::Error("give one FOLDER, or predict and some files; see --help");
    return arguments[0];
  }

  millrace::LabelList label_list() const {
    millrace::LabelList with_file = list;
    with_file.file = labels;
    return with_file;
  }

  /// `for_training` are the program's own flags that only a training reads.
  void warn_of(const UnusedFlags& unused, std::initializer_list<std::string_view> for_training) const {
    if (labels.empty() || predicts()) {
      unused.warn(predicts() ? "in predict" : "without --labels",
                  {"--file-column", "--label-column", "--encoding", "--delimiter", "--header-line", "--data-line",
                   "--row-names", "--skip-missing"});
    }
    if (!predicts()) return;
    unused.warn("in predict", for_training);
    unused.warn_outside_training(
        "in predict", {"--epochs", "--batch-size", "--labels", "--sheet", "--skip-bad", "--constant-channels"});
  }

  /// The model in the file that `--weights` names. Without that flag, a training gets one that is not built yet.
  template <class Model>
  Model saved_model(const auto& backend) const {
    if (predicts() && weights.empty()) throw millrace::Error("predict needs --weights FILE");
    Model model({.seed = seed}, backend);
    if (!weights.empty()) millrace::load(model, weights);
    return model;
  }

  ScalingFlags scaling;
  std::vector<std::string> arguments;
  int epochs;
  int batch_size = 32;
  std::string labels;
  millrace::LabelList list;
  std::string sheet;
  bool skip_bad = false;
  std::string weights;
};

/// Prints a file's likeliest class, and its probability.
void print_prediction(auto& model, const std::string& file, const auto& input) {
  const millrace::ClassPrediction best = millrace::predict_class(model, input);
  std::cout << millrace::printable(file + ": " + best.name) << " (" << best.probability << ")\n";
}

/// Reading everything once finds bad files before any training, and fills the cache.
auto checked(const auto& data, const ClassifyingFlags& flags) {
  const millrace::DatastoreReport report = millrace::check_datastore(data);
  if (!report && (!flags.skip_bad || report.bad.size() == report.samples)) {
    throw millrace::DataError(report.bad[0].message + " (bad files: " + std::to_string(report.bad.size()) +
                              "; --skip-bad lists them and goes on)");
  }
  if (!report) std::cerr << report;
  return data | millrace::without_bad(report);
}

/// Holds out a tenth of each class, trains on the rest, saves, and reports. `make_model` takes `ModelOptions`.
void classify(const auto& all, millrace::AugmentOptions changes, const ClassifyingFlags& flags,
              const auto& make_model) {
  namespace mr = millrace;
  if (all.class_names().size() < 2) throw mr::DataError(flags.folder() + " has only the class " + all.class_names()[0]);
  const auto good = checked(all | mr::cache(), flags);
  for (const mr::LabelCount& label : mr::count_each_label(good))
    std::cout << mr::printable(label.name) << ": " << label.count << '\n';
  const auto [fit, held_out] = mr::split_each_label(good, 0.9, flags.seed);
  if (held_out.size() == 0) throw mr::DataError("no class has a second sample to hold out");

  using Value = typename decltype(fit.read(0).input)::value_type;
  const mr::InputScaling scaling = mr::measure_scaling(fit, flags.scaling.applied_to({}));
  if (std::is_floating_point_v<Value>) changes.fill.value = scaling.mean[0];  // 0 may be far from all the values
  const auto augmentation = mr::augment(changes);
  if (!flags.sheet.empty()) mr::write_png(mr::contact_sheet(fit | augmentation), flags.sheet);

  auto model = make_model(mr::ModelOptions{
      .seed = flags.seed, .input = fit.read(0).input.shape(), .class_names = all.class_names(), .scaling = scaling});
  const mr::History history = mr::train(model, fit | augmentation, mr::CrossEntropy{}, mr::AdamW{.learning_rate = 3e-3},
                                        {.epochs = flags.epochs,
                                         .batch_size = flags.batch_size,
                                         .schedule = mr::cosine_schedule(),
                                         .loader_threads = flags.loader_threads,
                                         .keep_on_device = flags.keep_on_device},
                                        mr::validate_on(held_out), flags.callbacks(held_out), flags.parallel());
  flags.finish<Value>(model, history);

  const mr::Evaluation& result = history.validations.back().result;
  std::cout << '\n' << result << '\n';
  for (std::size_t i = 0; i < held_out.size(); i += held_out.size() / 4 + 1)
    print_prediction(model, held_out.name(i), held_out.read(i).input);
  std::cout << "classes=" << all.class_names().size() << " samples=" << good.size()
            << " skipped=" << all.size() - good.size() << " loss=" << result.loss
            << " accuracy=" << result.accuracy.value_or(0) << '\n';
}

/// `read(path)` gives a file as the model takes it.
void predict_files(auto& model, const ClassifyingFlags& flags, const auto& read) {
  for (std::size_t i = 1; i < flags.arguments.size(); ++i)
    print_prediction(model, flags.arguments[i], read(flags.arguments[i]));
  std::cout << "predicted=" << flags.arguments.size() - 1 << '\n';
}

}  // namespace example
