// Counts the launches of Millrace's own kernels in one captured training step, and the bytes that they load and store.
// The real host code and the kernels' own source run over the tests' double, so it needs no card.

#include <iostream>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "cuda/double/machine.hpp"
#include "gpu_counts/traffic.hpp"
#include "resident_step.hpp"
#include "selection.hpp"

namespace mr = millrace;

namespace {

template <class Workload>
void count(const Workload& workload, mr::Precision precision) {
  fake::Machine& machine = fake::machine() = {.cards = {{.memory = std::size_t{8} << 30U}}, .computes_products = false};
  long launches = 0;
  std::size_t bytes = 0;
  machine.run_kernel = [&](const std::function<void()>& kernel) {
    if (machine.graphs_launched == 0) return;
    ++launches;
    bytes += counts::bytes_moved_by(kernel, fake::device_memory());
  };
  workloads::ResidentStep<Workload, fake::Cuda> step(fake::Cuda({.precision = precision}), Workload::batch_size);
  for (int steps = 0; machine.graphs_launched == 0; ++steps) {
    if (steps == 10) throw mr::Error(std::string(workload.name) + "'s step is never captured");
    step.train();
  }
  if (!machine.violations.empty()) throw mr::Error(machine.violations.front());
  std::cout << R"({"workload": ")" << workload.name << R"(", "mode": ")" << to_string(precision) << R"(", "launches": )"
            << launches << R"(, "megabytes": )" << mr::detail::fixed(static_cast<double>(bytes) / 1e6, 1) << "}\n"
            << std::flush;
}

void run(int argument_count, char** arguments) {
  example::CommandLine command_line(
      "Counts the launches, loads and stores of Millrace's own GPU kernels in a step of " +
      workloads::Selection::help());
  workloads::Selection selection{.modes = "tf32"};
  command_line.positional(selection.names);
  command_line.flag("--modes", "LIST", selection.modes, "precisions: tf32 (default), bf16, bf16-storage, fp32");
  if (!command_line.parse(argument_count, arguments)) return;
  selection.check();
  selection.for_each([](const auto& workload, mr::Precision precision) { count(workload, precision); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
