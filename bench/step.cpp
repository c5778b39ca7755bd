// Times a training step (forward, loss, backward and an Adam update) on a random batch that is in memory.

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/devices.hpp"
#include "workloads.hpp"

namespace mr = millrace;

namespace {

mr::Tensor<float> noise(const mr::Shape& shape, mr::Random& random) {
  mr::Tensor<float> tensor(shape);
  for (float& value : tensor) value = static_cast<float>(random.normal());
  return tensor;
}

auto targets_for(const mr::MSE& /*loss*/, const mr::Shape& output, mr::Random& random) { return noise(output, random); }

auto targets_for(const mr::CrossEntropy& /*loss*/, const mr::Shape& output, mr::Random& random) {
  mr::Shape shape = output;
  shape[shape.rank() - 1] = 1;
  mr::Tensor<int> labels(shape);
  for (int& label : labels) label = static_cast<int>(random.integer(0, output.back() - 1));
  return labels;
}

/// Each layer's product three times, less the first layer's input gradient, which nothing needs.
double step_flops(const mr::Summary& summary) {
  const auto first =
      std::find_if(summary.layers.begin(), summary.layers.end(), [](const auto& layer) { return layer.flops > 0; });
  return static_cast<double>(summary.batch_size) * (3 * summary.flops - first->flops);
}

double median_seconds(double budget, const auto& step) {
  for (int warm_up = 0; warm_up < 4; ++warm_up) step();
  std::vector<double> times;
  for (double spent = 0; times.size() < 5 || spent < budget; spent += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    step();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

struct Settings {
  double seconds = 2;
  int batch_factor = 1;
  bool inference = false;
  bool layers = false;
};

void print_line(const char* name, mr::Precision precision, double seconds, int batch_size, double flops) {
  using mr::detail::fixed;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  std::cout << R"({"workload": ")" << name << R"(", "mode": ")" << to_string(precision) << R"(", "ms_per_step": )"
            << fixed(seconds * 1e3, 4) << R"(, "samples_per_s": )" << fixed(batch_size / seconds, 1)
            << R"(, "direct_gflops": )" << fixed(flops / seconds / 1e9, 1) << R"(, "peak_mb": )"
            << usage.ru_maxrss / 1024 << "}\n"
            << std::flush;
}

/// Each layer's time, beside the rates of its arithmetic and of the least memory traffic that it needs.
void print_layers(const std::vector<mr::LayerInfo>& layers, int batch_size, double steps) {
  using mr::detail::fixed;
  std::vector<std::vector<std::string>> rows{{"layer", "forward ms", "backward ms", "direct GFLOP/s", "GB/s"}};
  for (const mr::LayerInfo& layer : layers) {
    const double nanoseconds = 1e9 * (layer.seconds_forward + layer.seconds_backward) / (steps * batch_size);
    const auto bytes = static_cast<double>(4 * (3 * layer.input.elements() + 2 * layer.output.elements()));
    if (nanoseconds == 0) continue;
    rows.push_back({layer.path + ' ' + layer.name, fixed(1e3 * layer.seconds_forward / steps, 3),
                    fixed(1e3 * layer.seconds_backward / steps, 3), fixed(3 * layer.flops / nanoseconds, 0),
                    fixed(bytes / nanoseconds, 1)});
  }
  std::cerr << mr::detail::table(rows, 1);
}

/// The batch is in the device's memory already, and each step is waited for, as on the peer's side.
template <class Workload, class Backend>
void measure(const Workload& workload, const Backend& device, const Settings& settings) {
  const int batch_size = settings.inference ? 1 : Workload::batch_size * settings.batch_factor;
  const typename Workload::Loss loss;
  mr::Model<typename Workload::Input, typename Workload::Net, Backend> model({}, device);
  mr::Trainer trainer(model, loss, mr::Adam{.learning_rate = 1e-4});

  mr::Random random(0);
  const mr::Shape output = model.output_shape().stacked(batch_size);
  const auto host_inputs = noise(model.input_shape().stacked(batch_size), random);
  const auto host_targets = targets_for(loss, output, random);
  using Target = typename decltype(host_targets)::value_type;
  mr::Buffer<float, Backend> input_memory(device);
  mr::Buffer<Target, Backend> target_memory(device);
  const mr::DeviceView<float> inputs{input_memory.assign(host_inputs), host_inputs.shape()};
  const mr::DeviceView<Target> targets{target_memory.assign(trainer.criterion().checked(output, host_targets)),
                                       host_targets.shape()};

  const mr::Summary summary = model.summary(batch_size);
  mr::Tensor<float> result(output);
  const double seconds = median_seconds(settings.seconds, [&] {
    if (settings.inference)
      return device.download(result.data(), model.forward(inputs).data, sizeof(float) * result.size());
    trainer.step(inputs, targets);
  });
  print_line(workload.name, device.info().precision, seconds, batch_size,
             settings.inference ? summary.flops : step_flops(summary));
  if (settings.layers) print_layers(model.layers(), batch_size, static_cast<double>(model.draw_position().step));
}

void for_each_workload(const auto& visit) {
  workloads::for_each(visit);
  workloads::for_each_untuned(visit);
}

void run(int count, char** arguments) {
  std::vector<std::string> all;
  std::vector<std::string> names;
  for_each_workload([&](const auto& workload) { all.emplace_back(workload.name); });
  example::CommandLine command_line("Times a training step of each WORKLOAD: " + mr::detail::joined(all) +
                                    " (default: the first six).");
  std::string modes = "fp32";
  std::string request = "cpu";
  Settings settings;
  int threads = 0;
  command_line.positional(names);
  command_line.flag("--modes", "LIST", modes, "precisions: fp32 (default), tf32, bf16");
  command_line.flag("--device", "D", request, "cpu (default), gpu or gpu:N");
  command_line.flag("--seconds", "S", settings.seconds, "the least time to measure each for (default: 2)");
  command_line.flag("--threads", "N", threads, "compute threads (default: all the cores)");
  command_line.flag("--batch-factor", "N", settings.batch_factor, "multiplies each workload's batch size");
  command_line.toggle("--inference", settings.inference, "times a prediction for one sample instead");
  command_line.toggle("--layers", settings.layers, "also prints each layer's time, on standard error");
  if (!command_line.parse(count, arguments)) return;
  if (settings.batch_factor < 1) throw mr::Error("--batch-factor must be positive");
  if (names.empty()) workloads::for_each([&](const auto& workload) { names.emplace_back(workload.name); });

  std::vector<mr::Precision> precisions;
  std::istringstream list(modes);
  for (std::string mode; std::getline(list, mode, ',');) precisions.push_back(mr::precision_named(mode));
  for (const std::string& name : names) {
    if (std::find(all.begin(), all.end(), name) == all.end())
      throw mr::Error("there is no workload named \"" + name + "\"; see --help");
  }

  example::with_any_device(request, {.threads = threads, .deterministic = false}, [&](const auto& device) {
    for_each_workload([&](const auto& workload) {
      if (std::find(names.begin(), names.end(), workload.name) == names.end()) return;
      for (const mr::Precision precision : precisions) measure(workload, device.with_precision(precision), settings);
    });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
