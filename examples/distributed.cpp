// Trains on Fashion-MNIST in several processes. Beside a program for one, it has an `Mpi`, and `replicas(world)`.
// On a cluster, start it with mpirun or srun and leave --ranks out.

#include "flags/distributed.hpp"

#include <iostream>
#include <millrace/millrace.hpp>
#include <millrace/mpi.hpp>

#include "common/launch.hpp"

namespace mr = millrace;

namespace {

// With no batch norm, the result does not depend on the number of ranks, apart from rounding.
template <int Filters>
using Block = mr::Sequential<mr::Conv2d<Filters, 3>, mr::ReLU, mr::MaxPool<2>>;
using Net = mr::Sequential<Block<32>, Block<64>, mr::Flatten, mr::Dropout<0.25>, mr::Dense<128>, mr::ReLU,
                           mr::Dense<mr::dynamic>>;

template <class Backend>
void train_and_test(mr::Mpi& world, const Backend& device, const Flags& flags) {
  const auto data = flags.read_parts();
  mr::Model<mr::Input<28, 28, 1>, Net, Backend> model({.seed = flags.seed, .class_names = data.fit.class_names()},
                                                      device);

  // The batch size is that of all the ranks together, and each reads only its share of a batch.
  const mr::Index epochs = mr::Index{flags.steps} * flags.batch_size / std::max<mr::Index>(std::ssize(data.fit), 1) + 1;
  const mr::History history = mr::train(
      model, data.fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = flags.learning_rate},
      flags.with_loading({.epochs = epochs,
                          .batch_size = flags.batch_size,
                          .schedule = mr::cosine_schedule(),
                          .max_steps = flags.steps}),
      mr::validate_on(data.validation, {.every_steps = flags.patience ? example::twentieth_of(flags.steps) : 0}),
      flags.callbacks(data.validation), example::with_best_link(mr::replicas(world)));

  // Every rank has the same model and history now, so one is enough to save and test them.
  if (world.rank() != 0) return;
  flags.finish<std::uint8_t>(model, history);
  std::cout << "loss=" << history.epochs.back().loss
            << " test_accuracy=" << mr::evaluate(model, data.test, mr::CrossEntropy{}).accuracy.value_or(0) << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(Flags::about);
  Flags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  flags.check(command_line);
  if (!example::is_a_rank()) example::relaunch_as_ranks(flags.ranks, {arguments, arguments + count});

  mr::Mpi world;  // before the device, so that each rank takes its own GPU, or its share of the cores
  flags.on_device([&](const auto& device) { train_and_test(world, device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
