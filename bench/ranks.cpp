// Times `train` over MPI ranks of one thread each, at the workload's batch size for each rank. From that time and the
// size of the gradient, it predicts how the workload would scale.

#include <cmath>
#include <iostream>
#include <millrace/mpi.hpp>

#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "workloads.hpp"

namespace mr = millrace;

namespace {

/// Some samples of noise, over and over.
template <class Target>
struct Noise {
  Noise(const mr::Shape& input, const mr::Shape& output) {
    mr::Random random(0);
    for (auto& [pixels, target] : samples) {
      pixels = mr::Tensor<float>(input);
      for (float& value : pixels) value = static_cast<float>(random.normal());
      if constexpr (std::is_same_v<Target, int>) {
        target = static_cast<int>(random.integer(0, output.back() - 1));
      } else {
        target = pixels;
      }
    }
  }

  static std::size_t size() { return std::size_t{1} << 20U; }
  mr::Sample<mr::Tensor<float>, Target> read(std::size_t index) const { return samples[index % samples.size()]; }

  std::vector<mr::Sample<mr::Tensor<float>, Target>> samples{64};
};

/// A ring all-reduce that nothing hides, and five small messages, each through a tree.
double predicted_efficiency(double seconds, double bytes, double nodes, double bits_per_second, double latency) {
  const double ring = 2 * (nodes - 1) * (bytes / nodes * 8 / bits_per_second + latency);
  return seconds / (seconds + ring + 5 * 2 * std::log2(nodes) * latency);
}

template <class Target, class Workload>
void measure(mr::Mpi& world, const Workload& workload, int steps) {
  using mr::detail::fixed;
  mr::Model<typename Workload::Input, typename Workload::Net, mr::Cpu> model({}, mr::Cpu({.threads = 1}));
  const int batch_size = Workload::batch_size * world.size();
  const mr::History history =
      mr::train(model, Noise<Target>(model.input_shape(), model.output_shape()), typename Workload::Loss{},
                mr::Adam{.learning_rate = 1e-4},
                {.batch_size = batch_size, .max_steps = steps, .loader_threads = 0, .progress = mr::Progress::silent},
                mr::replicas(world));
  if (world.rank() != 0) return;
  std::vector<double> times(history.curve.size());
  for (std::size_t i = 0; i < times.size(); ++i) times[i] = history.curve[i].seconds;
  std::sort(times.begin(), times.end());
  const double seconds = times[times.size() / 2];
  const auto bytes = static_cast<double>(4 * model.parameters().table().values_size());
  std::cout << R"({"workload": ")" << workload.name << R"(", "ranks": )" << world.size() << R"(, "ms_per_step": )"
            << fixed(1e3 * seconds, 1) << R"(, "samples_per_s": )" << fixed(batch_size / seconds, 1)
            << R"(, "gradient_bytes": )" << fixed(bytes, 0);
  for (const int nodes : {4, 16, 64}) {
    if (world.size() > 1) break;
    std::cout << R"(, "predicted_speed_up_on_)" << nodes << R"(": [)"
              << fixed(nodes * predicted_efficiency(seconds, bytes, nodes, 1e9, 1e-4), 1) << ", "
              << fixed(nodes * predicted_efficiency(seconds, bytes, nodes, 25e9, 1e-5), 1) << ']';
  }
  std::cout << "}\n" << std::flush;
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "Times resnet20 and vdsr on ranks of one thread. With one rank, it also predicts the speed-up on more nodes, "
      "for\n"
      "1 Gbit/s with 100 us of latency, and for 25 Gbit/s with 10 us.");
  int ranks = 2;
  int steps = 12;
  command_line.flag("--ranks", "N", ranks, "processes to start on this machine (default: 2)");
  command_line.flag("--steps", "N", steps, "of which the median counts (default: 12)");
  if (!command_line.parse(count, arguments)) return;
  if (ranks < 1 || steps < 1 || steps > 512) throw mr::Error("--ranks must be positive, and --steps from 1 to 512");
  if (!example::is_a_rank()) example::relaunch_as_ranks(ranks, {arguments, arguments + count});
  mr::Mpi world;
  measure<int>(world, workloads::resnet20, steps);
  measure<mr::Tensor<float>>(world, workloads::vdsr, steps);
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
