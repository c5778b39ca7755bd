// Times a sequence network's training step at its usual length and at a multiple of that, or one step of a stream.
#include <iostream>
#include <millrace/millrace.hpp>

#include "common/command_line.hpp"
#include "timing.hpp"
#include "workloads.hpp"

namespace mr = millrace;

namespace {

template <class Net>
using Model = mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, mr::Cpu>;

mr::Tensor<float> noise(const mr::Shape& shape) { return mr::Initializer::normal(1).draw<float>(shape, mr::Random(0)); }

/// A transformer gets a position for each step.
template <class Workload>
std::vector<mr::Extent> widths_for(const Workload& /*workload*/, mr::Index steps) {
  if (std::is_same_v<typename Workload::Net, workloads::Transformer<mr::dynamic>>) return {steps};
  return {};
}

template <class Workload>
void time_lengths(const Workload& workload, int factor, double budget) {
  constexpr mr::Shape usual = Workload::Input::shape();
  for (const mr::Index steps : {usual[0], factor * usual[0]}) {
    Model<typename Workload::Net> model({.input = {steps, usual[1]}, .widths = widths_for(workload, steps)});
    mr::Trainer trainer(model, mr::CrossEntropy{}, mr::Adam{.learning_rate = 1e-4});
    const mr::Tensor<float> inputs = noise({Workload::batch_size, steps, usual[1]});
    const mr::Tensor<int> labels({Workload::batch_size});
    const double seconds = workloads::median_seconds(budget, [&] { trainer.step(inputs, labels); });
    std::cout << R"({"workload": ")" << workload.name << R"(", "steps": )" << steps << R"(, "ms_per_step": )"
              << seconds * 1e3 << R"(, "planned_mb": )" << (mr::training_memory(model, Workload::batch_size) >> 20U)
              << "}\n";
  }
}

template <class Net>
void time_stream(const char* name, mr::Index channels, double budget) {
  constexpr int timed_together = 100;
  Model<Net> model({.input = {1, channels}});
  mr::StreamingPredictor predictor(model);
  const mr::Tensor<float> values = noise({channels});
  const double seconds = workloads::median_seconds(budget, [&] {
    for (int step = 0; step < timed_together; ++step) predictor.step(values);
  });
  std::cout << R"({"workload": ")" << name << R"(", "mode": "streaming", "ms_per_step": )"
            << seconds * 1e3 / timed_together << "}\n";
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "Times each of lstm, gru and transformer that is named, at two lengths (default: lstm and gru).");
  std::vector<std::string> names;
  double seconds = 2;
  int factor = 10;
  bool streaming = false;
  command_line.positional(names);
  command_line.flag("--seconds", "S", seconds, "the least time to measure each for (default: 2)");
  command_line.flag("--factor", "N", factor, "the second length, as a multiple of the first (default: 10)");
  command_line.toggle("--streaming", streaming,
                      "times one step of a StreamingPredictor instead; gru then runs forward only");
  if (!command_line.parse(count, arguments)) return;
  if (names.empty()) names = {"lstm", "gru"};
  if (factor < 1) throw mr::Error("--factor must be positive");

  for (const std::string& name : names) {
    if (name != "lstm" && name != "gru" && (name != "transformer" || streaming))
      throw mr::Error("there is no workload named \"" + name + "\"; see --help");
    workloads::for_each_recurrent([&](const auto& workload) {
      if (!streaming && name == workload.name) time_lengths(workload, factor, seconds);
    });
    using AnyLength = workloads::Workload<mr::Input<128, 16>, workloads::Transformer<mr::dynamic>, 32>;
    if (name == "transformer") time_lengths(AnyLength{"transformer"}, factor, seconds);
    if (streaming && name == "lstm") time_stream<workloads::Lstm>("lstm", 9, seconds);
    if (streaming && name == "gru")
      time_stream<mr::Sequential<mr::GRU<64, mr::LastStep>, mr::Dense<10>>>("gru", 40, seconds);
  }
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
