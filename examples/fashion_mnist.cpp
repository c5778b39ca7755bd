// Trains a small convolutional network to tell ten kinds of clothes apart.

#include "flags/fashion_mnist.hpp"

#include <cstdint>
#include <iostream>
#include <millrace/millrace.hpp>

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

// The backend is one template argument. Nothing else differs between the CPU and a GPU.
template <class Backend>
void train_and_test(const Backend& device, const Flags& flags) {
  const auto data = flags.read_parts();

  // The pixels stay bytes until they reach the model, which divides them by 255.
  mr::Model<mr::Input<28, 28, 1>, Net, Backend> model({.seed = flags.seed, .class_names = data.fit.class_names()},
                                                      device);
  std::cout << model.summary(flags.batch_size) << '\n' << std::flush;

  const mr::History history = mr::train(
      model, data.fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = flags.learning_rate},
      flags.with_loading({.epochs = flags.epochs, .batch_size = flags.batch_size, .schedule = mr::cosine_schedule()}),
      mr::validate_on(data.validation), flags.callbacks(data.validation), flags.parallel());
  flags.finish<std::uint8_t>(model, history);

  const mr::Evaluation result = mr::evaluate(model, data.test, mr::CrossEntropy{});
  std::cout << '\n'
            << result << "\ntest_loss=" << result.loss << " test_accuracy=" << result.accuracy.value_or(0) << '\n';
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) { train_and_test(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
