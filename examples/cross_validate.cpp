// Chooses a learning rate and a picture size by k-fold cross-validation, and then trains with the best pair.

#include "flags/cross_validate.hpp"

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/image_reading.hpp"
#include "common/parts.hpp"
#include "common/picture_classifier.hpp"

namespace mr = millrace;

namespace {

/// One point of the search, with its means over the folds.
struct Candidate {
  double learning_rate;
  int size;
  double loss = 0;
  double accuracy = 0;
};

/// Trains a new model. Nothing may be learnt from the fold that scores it. So the scaling is measured here, and
/// `--patience` watches the validation set, or else a part of `pictures`.
template <class D>
mr::History fit(auto& model, const D& pictures, const std::optional<D>& validation, double learning_rate,
                mr::Progress progress, const Flags& flags) {
  const auto data = example::divide_if_asked(pictures, validation, example::tenth_of_each_class(flags), flags);
  mr::fit_scaling(model, data.fit);
  return mr::train(model, data.fit, mr::CrossEntropy{}, mr::AdamW{.learning_rate = learning_rate},
                   flags.with_loading({.epochs = flags.epochs,
                                       .batch_size = flags.batch_size,
                                       .schedule = mr::cosine_schedule(),
                                       .progress = progress}),
                   example::when(flags.validates(), mr::validate_on(data.validation)), flags.callbacks(data.validation),
                   flags.parallel());
}

mr::Evaluation score(auto& model, const auto& pictures) {
  return mr::evaluate(model, example::whole(pictures), mr::CrossEntropy{});
}

/// Tries every pair of settings on the same folds, and returns the pair with the lowest loss.
Candidate search(const auto& open, const auto& new_model, const Flags& flags) {
  std::vector<Candidate> candidates;
  std::vector<double> rows;
  for (const int size : flags.sizes) {
    const auto folds = mr::k_fold(open(flags.folders[0], size), flags.folds, flags.seed);
    const auto validation =
        example::open_given(flags.validate, [&](const auto& path) { return example::whole(open(path, size)); });
    for (const double rate : flags.learning_rates) {
      Candidate& candidate = candidates.emplace_back(Candidate{rate, size});
      for (std::size_t k = 0; k < folds.size(); ++k) {
        auto model = new_model();
        fit(model, folds[k].first, validation, rate, mr::Progress::silent, flags.for_a_fold());
        const mr::Evaluation result = score(model, folds[k].second);
        candidate.loss += result.loss / flags.folds;
        candidate.accuracy += *result.accuracy / flags.folds;
        rows.insert(rows.end(),
                    {rate, static_cast<double>(size), static_cast<double>(k + 1), result.loss, *result.accuracy});
      }
      std::cout << "size " << size << ", learning rate " << rate << ": loss " << candidate.loss << ", accuracy "
                << candidate.accuracy << '\n'
                << std::flush;
    }
  }
  if (!flags.scores.empty()) {
    mr::write_csv(mr::Tensor<double>({rows.size() / 5, 5}, rows), flags.scores,
                  {"learning_rate", "size", "fold", "loss", "accuracy"});
  }
  return std::ranges::min(candidates, {}, &Candidate::loss);
}

template <class Backend>
void search_and_train(const Backend& device, const Flags& flags) {
  const auto listing = mr::image_folder<float>(flags.folders[0]);
  example::require_two_classes(listing, flags.folders[0]);
  if (!flags.test.empty())
    example::check_classes(mr::image_folder<float>(flags.test).class_names(), listing.class_names(), "--test");
  const auto reading = example::ImageReading::for_files(listing.files(), flags.images, 3).as_floats();
  const auto open = [&](const std::string& folder, int size) {
    const auto pictures = mr::image_folder<float>(folder, {}, reading.options);
    reading.check_types(pictures.files());
    return example::checked(pictures | mr::resize(size, size) | mr::cache(), flags.skip_bad);
  };
  const auto new_model = [&] {
    return example::PictureClassifier<Backend>(
        {.seed = flags.seed, .class_names = listing.class_names(), .notes = reading.notes}, device);
  };
  const Candidate best = search(open, new_model, flags);

  // The best of several scores flatters a little. Only a test set, which had no part in the choice, is free of that.
  const auto at_best_size = [&](const std::string& folder) { return example::whole(open(folder, best.size)); };
  auto model = new_model();
  flags.finish<float>(model,
                      fit(model, at_best_size(flags.folders[0]), example::open_given(flags.validate, at_best_size),
                          best.learning_rate, mr::Progress::automatic, flags));
  const auto test = example::open_given(flags.test, at_best_size);
  std::cout << "size=" << best.size << " learning_rate=" << best.learning_rate << " loss=" << best.loss
            << " accuracy=" << best.accuracy;
  if (test) std::cout << " test_accuracy=" << *score(model, *test).accuracy;
  std::cout << '\n';
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) { search_and_train(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
