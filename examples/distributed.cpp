// Trains on Fashion-MNIST in several processes. Beside a program for one, it has an `Mpi`, and `replicas(world)`.
// On a cluster, start it with mpirun or srun and leave --ranks out.

#include <iostream>
#include <millrace/millrace.hpp>
#include <millrace/mpi.hpp>

#include "common/clothes.hpp"
#include "common/launch.hpp"
#include "common/training_flags.hpp"

namespace mr = millrace;

namespace {

// With no batch norm, the result does not depend on the number of ranks, apart from rounding.
template <int Filters>
using Block = mr::Sequential<mr::Conv2d<Filters, 3>, mr::ReLU, mr::MaxPool<2>>;
using Net = mr::Sequential<Block<32>, Block<64>, mr::Flatten, mr::Dropout<0.25>, mr::Dense<128>, mr::ReLU,
                           mr::Dense<mr::dynamic>>;

struct Settings {
  std::string folder;
  int ranks = 2;
  int steps = 1000;
  int batch_size = 128;
};

template <class Backend>
void train_and_test(mr::Mpi& world, const Backend& device, const Settings& settings,
                    const example::TrainingFlags& flags) {
  const auto [fit, test] = example::read_clothes(settings.folder);
  mr::Model<mr::Input<28, 28, 1>, Net, Backend> model({.seed = flags.seed, .class_names = fit.class_names()}, device);

  // The batch size is that of all the ranks together, and each reads only its share of a batch.
  const mr::History history = mr::train(
      model, fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = 1e-3},
      {.epochs = mr::Index{settings.steps} * settings.batch_size / std::max<mr::Index>(std::ssize(fit), 1) + 1,
       .batch_size = settings.batch_size,
       .schedule = mr::cosine_schedule(),
       .max_steps = settings.steps,
       .loader_threads = flags.loader_threads,
       .keep_on_device = flags.keep_on_device},
      mr::validate_on(test), flags.callbacks(test), example::with_best_link(mr::replicas(world)));

  // Every rank has the same model and history now, so one is enough to save and print them.
  if (world.rank() != 0) return;
  flags.finish<std::uint8_t>(model, history);
  std::cout << "loss=" << history.epochs.back().loss
            << " test_accuracy=" << history.validations.back().result.accuracy.value_or(0) << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line("Trains a convolutional network on Fashion-MNIST over MPI.");
  Settings settings;
  command_line.flag("--ranks", "N", settings.ranks, "processes to start on this machine (default: 2)");
  command_line.flag("--steps", "S", settings.steps, "updates (default: 1000)");
  command_line.flag("--data", "DIR", settings.folder,
                    "a folder with the four IDX files, plain or gzip (default: Debian's)");
  command_line.flag("--batch-size", "N", settings.batch_size, "samples in a step, over all the ranks (default: 128)");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  if (std::min({settings.ranks, settings.steps, settings.batch_size}) < 1)
    throw mr::Error("--ranks, --steps and --batch-size must be positive");
  if (flags.replicas != 1) throw mr::Error("each rank is one replica here; use --ranks");
  if (!example::is_a_rank()) example::relaunch_as_ranks(settings.ranks, {arguments, arguments + count});

  mr::Mpi world;  // before the device, so that each rank takes its own GPU, or its share of the cores
  flags.on_device([&](const auto& device) { train_and_test(world, device, settings, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
