// Trains a small convolutional network to tell ten kinds of clothes apart.

#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <string>
#include <utility>

#include "common/clothes.hpp"
#include "common/training_flags.hpp"

namespace mr = millrace;

namespace {

// A layer names only what it makes. The model works out every other size, and the compiler checks them.
// Tags are options. These small first weights learn faster than He's in so shallow a network.
using Start = mr::FanInUniform;

template <int Filters>
using Block = mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias, Start>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

// The last width is left to the data: it is the number of classes.
using Net =
    mr::Sequential<Block<32>, Block<64>, mr::Flatten, mr::Dense<128, Start>, mr::ReLU, mr::Dense<mr::dynamic, Start>>;

struct Settings {
  std::string folder;
  int epochs = 3;
  int batch_size = 128;
};

// The backend is one template argument. Nothing else differs between the CPU and a GPU.
template <class Backend>
void train_and_test(const Backend& device, const Settings& settings, const example::TrainingFlags& flags) {
  const auto [fit, test] = example::read_clothes(settings.folder);

  // The pixels stay bytes until they reach the model, which divides them by 255.
  mr::Model<mr::Input<28, 28, 1>, Net, Backend> model({.seed = flags.seed, .class_names = fit.class_names()}, device);
  std::cout << model.summary(settings.batch_size) << '\n' << std::flush;

  const mr::History history = mr::train(model, fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = 1e-3},
                                        {.epochs = settings.epochs,
                                         .batch_size = settings.batch_size,
                                         .schedule = mr::cosine_schedule(),
                                         .loader_threads = flags.loader_threads,
                                         .keep_on_device = flags.keep_on_device},
                                        mr::validate_on(test), flags.callbacks(test), flags.parallel());
  flags.finish<std::uint8_t>(model, history);

  const mr::Evaluation& result = history.validations.back().result;
  std::cout << '\n'
            << result << "\ntest_loss=" << result.loss << " test_accuracy=" << result.accuracy.value_or(0) << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line("Trains a convolutional network on Fashion-MNIST.");
  Settings settings;
  command_line.flag("--data", "DIR", settings.folder,
                    "a folder with the four IDX files, plain or gzip (default: Debian's)");
  command_line.flag("--epochs", "N", settings.epochs, "passes over the training set (default: 3)");
  command_line.flag("--batch-size", "N", settings.batch_size, "samples in a step (default: 128)");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  flags.on_device([&](const auto& device) { train_and_test(device, settings, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
