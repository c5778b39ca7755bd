// Trains an autoencoder on pictures of clothes without their labels, and then reuses its encoder in a classifier that
// gets only a few labels.

#include "flags/autoencoder.hpp"

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <millrace/millrace.hpp>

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

/// Pairs each picture with itself, from 0 to 1 as the network sees it. `combine` leaves out the labels.
auto with_itself(const auto& pictures) { return mr::combine(pictures, pictures | mr::cast<float>(1.0 / 255)); }

template <class Backend>
void train_and_reuse(const Backend& device, const Flags& flags) {
  const auto data = flags.read_parts();
  const auto validation = with_itself(data.validation);
  WithEncoder<Decoder, Backend> autoencoder({.seed = flags.seed}, device);
  const mr::History history = mr::train(
      autoencoder, with_itself(data.fit), mr::MSE{}, mr::Adam{.learning_rate = flags.learning_rate},
      flags.with_loading({.epochs = flags.epochs, .batch_size = flags.batch_size, .schedule = mr::cosine_schedule()}),
      mr::validate_on(validation, {.metrics = {mr::rmse()}}), flags.callbacks(validation), flags.parallel());
  flags.finish<std::uint8_t>(autoencoder, history);

  // The source could also be the file that --out wrote. A frozen encoder runs once for each picture, whatever the
  // epochs.
  WithEncoder<Head, Backend> classifier({.seed = flags.seed, .class_names = data.fit.class_names()}, device);
  mr::load_part<Encoder>(classifier, autoencoder);
  mr::freeze<Encoder>(classifier);
  const auto few = data.fit | mr::shuffle(flags.seed) | mr::subset(0, std::min(flags.labels, data.fit.size()));
  mr::train(classifier, few, mr::CrossEntropy{}, mr::AdamW{.learning_rate = 3e-3},
            {.epochs = 60, .schedule = mr::cosine_schedule(), .progress = mr::Progress::silent});

  const mr::Evaluation rebuilt =
      mr::evaluate(autoencoder, with_itself(data.test), mr::MSE{}, {.metrics = {mr::rmse()}});
  std::cout << "reconstruction_rmse=" << rebuilt.measure("rmse") << " labels=" << few.size()
            << " test_accuracy=" << mr::evaluate(classifier, data.test).accuracy.value_or(0) << '\n';
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) { train_and_reuse(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
