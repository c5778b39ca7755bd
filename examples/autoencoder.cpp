// Trains an autoencoder on pictures of clothes without their labels, and then reuses its encoder in a classifier that
// gets only a few labels.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <millrace/millrace.hpp>
#include <string>

#include "common/clothes.hpp"
#include "common/training_flags.hpp"

namespace mr = millrace;

namespace {

using Encoder = mr::Sequential<mr::Conv2d<16, 3, mr::Stride<2>>, mr::ELU, mr::Conv2d<32, 3, mr::Stride<2>>, mr::ELU,
                               mr::Flatten, mr::Dense<32, mr::FanInUniform>>;
using Decoder = mr::Sequential<mr::Dense<1568, mr::FanInUniform>, mr::ELU, mr::Reshape<7, 7, 32>,  //
                               mr::ConvTranspose2d<16, 2>, mr::ELU, mr::ConvTranspose2d<8, 2>, mr::ELU,
                               mr::Conv2d<1, 3>, mr::Sigmoid>;

// The encoder is named once, and is a part of both networks.
template <class Rest, class Backend>
using WithEncoder = mr::Model<mr::Input<28, 28, 1>, mr::Sequential<Encoder, Rest>, Backend>;

using Head = mr::Sequential<mr::Dense<64>, mr::ReLU, mr::Dense<mr::dynamic, mr::FanInUniform>>;

struct Settings {
  std::string folder;
  int epochs = 3;
  int batch_size = 128;
  std::size_t labels = 500;
};

/// Pairs each picture with itself, from 0 to 1 as the network sees it. `combine` leaves out the labels.
auto with_itself(const auto& pictures) { return mr::combine(pictures, pictures | mr::cast<float>(1.0 / 255)); }

template <class Backend>
void train_and_reuse(const Backend& device, const Settings& settings, const example::TrainingFlags& flags) {
  const auto [fit, test] = example::read_clothes(settings.folder);
  const auto unlabelled = with_itself(test);
  WithEncoder<Decoder, Backend> autoencoder({.seed = flags.seed}, device);
  const mr::History history =
      mr::train(autoencoder, with_itself(fit), mr::MSE{}, mr::Adam{.learning_rate = 3e-3},
                {.epochs = settings.epochs,
                 .batch_size = settings.batch_size,
                 .schedule = mr::cosine_schedule(),
                 .loader_threads = flags.loader_threads,
                 .keep_on_device = flags.keep_on_device},
                mr::validate_on(unlabelled, {.metrics = {mr::rmse()}}), flags.callbacks(unlabelled), flags.parallel());
  flags.finish<std::uint8_t>(autoencoder, history);

  // The source could also be the file that --out wrote. A frozen encoder runs once for each picture, whatever the
  // epochs.
  WithEncoder<Head, Backend> classifier({.seed = flags.seed, .class_names = fit.class_names()}, device);
  mr::load_part<Encoder>(classifier, autoencoder);
  mr::freeze<Encoder>(classifier);
  const auto few = fit | mr::shuffle(flags.seed) | mr::subset(0, std::min(settings.labels, fit.size()));
  mr::train(classifier, few, mr::CrossEntropy{}, mr::AdamW{.learning_rate = 3e-3},
            {.epochs = 60, .schedule = mr::cosine_schedule(), .progress = mr::Progress::silent});

  std::cout << "reconstruction_rmse=" << history.validations.back().result.measure("rmse") << " labels=" << few.size()
            << " test_accuracy=" << mr::evaluate(classifier, test).accuracy.value_or(0) << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "Trains an autoencoder on Fashion-MNIST, and then a classifier on its frozen encoder. The flags that save, "
      "export and "
      "report apply to the autoencoder.");
  Settings settings;
  command_line.flag("--data", "DIR", settings.folder,
                    "a folder with the four IDX files, plain or gzip (default: Debian's)");
  command_line.flag("--epochs", "N", settings.epochs, "the autoencoder's passes over the training set (default: 3)");
  command_line.flag("--batch-size", "N", settings.batch_size, "samples in its steps (default: 128)");
  command_line.flag("--labels", "N", settings.labels, "the labelled pictures that the classifier gets (default: 500)");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  flags.on_device([&](const auto& device) { train_and_reuse(device, settings, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
