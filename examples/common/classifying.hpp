#pragma once

#include <cstddef>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <type_traits>

#include "classifying_flags.hpp"
#include "parts.hpp"

// What the examples that classify a folder share: all but the reader, the preparation and the network.
namespace example {

void print_class_sizes(const auto& data) {
  for (const millrace::LabelCount& label : millrace::count_each_label(data))
    std::cout << millrace::printable(label.name) << ": " << label.count << " to train on\n";
}

/// Reads and caches the folders that the flags name. `open` takes a `LabelledFolder`, and gives its samples.
auto read_folders(const auto& open, const ClassifyingFlags& flags) {
  const auto all = open(flags.training_folder()) | millrace::cache();
  require_two_classes(all, flags.arguments[0]);
  const auto other = [&](const std::string& path) { return open(flags.folder_at(path)) | millrace::cache(); };
  return checked_parts(all, other, tenth_of_each_class(flags), flags.skip_bad, flags);
}

/// Trains, saves and scores a classifier, and returns it. `make_model` takes `ModelOptions`. Without `changes`, the
/// samples are not augmented.
auto classify(const auto& parts, std::optional<millrace::AugmentOptions> changes, const ClassifyingFlags& flags,
              const auto& make_model) {
  namespace mr = millrace;
  const auto& fit = parts.fit;
  print_class_sizes(fit);
  using Value = typename decltype(fit.read(0).input)::value_type;
  const mr::InputScaling scaling = mr::measure_scaling(fit, flags.scaling.applied_to({}));
  if (changes && std::is_floating_point_v<Value>)
    changes->fill.value = scaling.mean[0];  // 0 may be far from all the values

  auto model = make_model(mr::ModelOptions{
      .seed = flags.seed, .input = fit.read(0).input.shape(), .class_names = fit.class_names(), .scaling = scaling});
  const auto train_on = [&](const auto& samples) {
    if (!flags.sheet.empty()) mr::write_png(mr::contact_sheet(samples), flags.sheet);
    return mr::train(
        model, samples, mr::CrossEntropy{}, mr::AdamW{.learning_rate = flags.learning_rate},
        flags.with_loading({.epochs = flags.epochs, .batch_size = flags.batch_size, .schedule = mr::cosine_schedule()}),
        mr::validate_on(parts.validation), flags.callbacks(parts.validation), flags.parallel());
  };
  const mr::History history = changes ? train_on(fit | mr::augment(*changes)) : train_on(fit);
  flags.finish<Value>(model, history);
  print_scores(model, parts, flags.batch_size, flags);
  return model;
}

}  // namespace example
