#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/data.hpp>
#include <optional>
#include <string>
#include <vector>

#include "bad_files.hpp"
#include "training_flags.hpp"

// What `--validate`, `--test` and `--patience` make of an example's data.
namespace example {

template <class D>
struct Parts {
  millrace::Selection<D> fit;
  millrace::Selection<D> validation;
  millrace::Selection<D> test;  ///< the samples behind the final score: the test set, or else the validation set
  std::size_t samples = 0;      ///< of the training data, with those that are held out
  std::size_t skipped = 0;
};

template <class D>
millrace::Selection<D> whole(const D& data) {
  return data | millrace::subset(0, data.size());
}

/// Returns `open(path)`, or nothing for a flag that was not given.
auto open_given(const std::string& path, const auto& open) {
  return path.empty() ? std::nullopt : std::optional(open(path));
}

void require_two_classes(const auto& data, const std::string& source) {
  if (data.class_names().size() < 2) throw millrace::DataError(source + " has only the class " + data.class_names()[0]);
}

/// Finds a class that the model will not know, which is better now than after the training.
inline void check_classes(const std::vector<std::string>& given, const std::vector<std::string>& known,
                          const char* flag) {
  for (const std::string& name : given) {
    if (std::ranges::find(known, name) == known.end())
      throw millrace::DataError(flag + (" has the class \"" + name) + "\", but the training data does not");
  }
}

/// Without a validation set, the test set shows the run's progress. But `--patience` must not choose a model by the
/// test set. Then, and also if there is no test set, `hold_out(all)` splits a validation set off the training data.
template <class D>
Parts<D> divide(const D& all, const std::optional<D>& validation, const std::optional<D>& test, const auto& hold_out,
                const TrainingFlags& flags) {
  using millrace::class_names_of;
  if (validation) check_classes(class_names_of(*validation), class_names_of(all), "--validate");
  if (test) check_classes(class_names_of(*test), class_names_of(all), "--test");
  if (validation) return {whole(all), whole(*validation), whole(test.value_or(*validation)), all.size()};
  if (test && !flags.patience) return {whole(all), whole(*test), whole(*test), all.size()};
  const auto [fit, held_out] = hold_out(all);
  if (fit.size() == 0 || held_out.size() == 0)
    throw millrace::DataError("there are too few samples to hold some out; give a validation set with --validate");
  return {fit, held_out, test ? whole(*test) : held_out, fit.size() + held_out.size()};
}

/// The same for a training whose score comes from elsewhere. It holds nothing out unless `--patience` needs that.
template <class D>
Parts<D> divide_if_asked(const D& all, const std::optional<D>& validation, const auto& hold_out,
                         const TrainingFlags& flags) {
  return divide(all, validation, std::optional(all), hold_out, flags);
}

/// `divide`, where `open(path)` gives the data that a flag names. It also looks for bad files in all three sets.
auto checked_parts(const auto& all, const auto& open, const auto& hold_out, bool skip_bad, const TrainingFlags& flags) {
  std::size_t skipped = 0;
  const auto usable = [&](const std::string& path) { return checked(open(path), skip_bad, skipped); };
  const auto good = checked(all, skip_bad, skipped);
  const auto validation = open_given(flags.validate, usable);
  auto parts = divide(good, validation, open_given(flags.test, usable), hold_out, flags);
  parts.skipped = skipped;
  return parts;
}

/// The `hold_out` of a classifier.
inline auto tenth_of_each_class(const TrainingFlags& flags) {
  return [seed = flags.seed](const auto& data) { return millrace::split_each_label(data, 0.9, seed); };
}

}  // namespace example
