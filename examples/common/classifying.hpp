#pragma once

#include <cstddef>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "bad_files.hpp"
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

/// The samples to train on and those to validate on.
template <class D>
struct Parts {
  D fit;
  D held_out;
  std::size_t skipped;
};

/// Reads and caches a folder's samples, and prints their classes.
auto usable_samples(const auto& all, const ClassifyingFlags& flags) {
  if (all.class_names().size() < 2)
    throw millrace::DataError(flags.folder() + " has only the class " + all.class_names()[0]);
  auto good = checked(all | millrace::cache(), flags.skip_bad);
  for (const millrace::LabelCount& label : millrace::count_each_label(good))
    std::cout << millrace::printable(label.name) << ": " << label.count << '\n';
  return good;
}

/// Holds out a tenth of each class.
auto split_parts(const auto& all, const ClassifyingFlags& flags) {
  const auto good = usable_samples(all, flags);
  const auto [fit, held_out] = millrace::split_each_label(good, 0.9, flags.seed);
  if (held_out.size() == 0) throw millrace::DataError("no class has a second sample to hold out");
  return Parts<std::remove_const_t<decltype(fit)>>{fit, held_out, all.size() - good.size()};
}

/// Trains on all of one datastore, and validates on another of the same type and classes.
auto given_parts(const auto& all, const auto& validation, const ClassifyingFlags& flags) {
  const auto whole = [](const auto& data) { return data | millrace::subset(0, data.size()); };
  const auto fit = whole(usable_samples(all, flags));
  const auto held_out = whole(checked(validation | millrace::cache(), flags.skip_bad));
  return Parts<std::remove_const_t<decltype(fit)>>{fit, held_out,
                                                   all.size() + validation.size() - fit.size() - held_out.size()};
}

/// Trains, saves and reports, and returns the model. `make_model` takes `ModelOptions`. Without `changes`, the samples
/// are not augmented.
auto classify(const auto& parts, std::optional<millrace::AugmentOptions> changes, const ClassifyingFlags& flags,
              const auto& make_model) {
  namespace mr = millrace;
  const auto& fit = parts.fit;
  const auto& held_out = parts.held_out;
  using Value = typename decltype(fit.read(0).input)::value_type;
  const mr::InputScaling scaling = mr::measure_scaling(fit, flags.scaling.applied_to({}));
  if (changes && std::is_floating_point_v<Value>)
    changes->fill.value = scaling.mean[0];  // 0 may be far from all the values

  auto model = make_model(mr::ModelOptions{
      .seed = flags.seed, .input = fit.read(0).input.shape(), .class_names = fit.class_names(), .scaling = scaling});
  const auto train_on = [&](const auto& samples) {
    if (!flags.sheet.empty()) mr::write_png(mr::contact_sheet(samples), flags.sheet);
    return mr::train(model, samples, mr::CrossEntropy{}, mr::AdamW{.learning_rate = 3e-3},
                     {.epochs = flags.epochs,
                      .batch_size = flags.batch_size,
                      .schedule = mr::cosine_schedule(),
                      .loader_threads = flags.loader_threads,
                      .keep_on_device = flags.keep_on_device},
                     mr::validate_on(held_out), flags.callbacks(held_out), flags.parallel());
  };
  const mr::History history = changes ? train_on(fit | mr::augment(*changes)) : train_on(fit);
  flags.finish<Value>(model, history);

  const mr::Evaluation& result = history.validations.back().result;
  std::cout << '\n' << result << '\n';
  for (std::size_t i = 0; i < held_out.size(); i += held_out.size() / 4 + 1)
    print_prediction(model, held_out.name(i), held_out.read(i).input);
  std::cout << "classes=" << fit.class_names().size() << " samples=" << fit.size() + held_out.size()
            << " skipped=" << parts.skipped << " loss=" << result.loss << " accuracy=" << result.accuracy.value_or(0)
            << '\n';
  return model;
}

/// `read(path)` gives a file as the model takes it.
void predict_files(auto& model, const ClassifyingFlags& flags, const auto& read) {
  for (std::size_t i = 1; i < flags.arguments.size(); ++i)
    print_prediction(model, flags.arguments[i], read(flags.arguments[i]));
  std::cout << "predicted=" << flags.arguments.size() - 1 << '\n';
}

}  // namespace example
