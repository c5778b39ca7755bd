// Times a training step (forward, loss, backward and an Adam update) on a random batch that is in memory.

#include <sys/resource.h>

#include <algorithm>
#include <iostream>
#include <millrace/core/table.hpp>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/devices.hpp"
#include "resident_step.hpp"
#include "selection.hpp"
#include "timing.hpp"

namespace mr = millrace;

namespace {

/// Each layer's product three times, less the first layer's input gradient, which nothing needs.
double step_flops(const mr::Summary& summary) {
  const auto first =
      std::find_if(summary.layers.begin(), summary.layers.end(), [](const auto& layer) { return layer.flops > 0; });
  // Only a part of a recurrent layer's work is the product of its input.
  int gates = 0;
  if (first->name.starts_with("LSTM(")) gates = 4;
  if (first->name.starts_with("GRU(")) gates = 3;
  const double spared =
      gates > 0 ? 2.0 * gates * static_cast<double>(first->input.elements() * first->output.back()) : first->flops;
  return static_cast<double>(summary.batch_size) * (3 * summary.flops - spared);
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
  workloads::ResidentStep<Workload, Backend> step(device, batch_size);
  auto& model = step.model();
  model.times_layers() = settings.layers;
  const mr::Summary summary = model.summary(batch_size);
  mr::Tensor<float> result(model.output_shape().stacked(batch_size));
  const double seconds = workloads::median_seconds(settings.seconds, [&] {
    if (settings.inference) return device.download(result.data(), step.predict().data, sizeof(float) * result.size());
    step.train();
  });
  print_line(workload.name, device.info().precision, seconds, batch_size,
             settings.inference ? summary.flops : step_flops(summary));
  if (settings.layers) print_layers(model.layers(), batch_size, static_cast<double>(model.draw_position().step));
}

void run(int count, char** arguments) {
  example::CommandLine command_line("Times a training step of " + workloads::Selection::help());
  workloads::Selection selection{.modes = "fp32"};
  std::string request = "cpu";
  Settings settings;
  int threads = 0;
  int timed_engines = 0;
  command_line.positional(selection.names);
  command_line.flag("--modes", "LIST", selection.modes, "precisions: fp32 (default), tf32, bf16, bf16-storage");
  command_line.flag("--device", "D", request, "cpu (default), gpu or gpu:N");
  command_line.flag("--seconds", "S", settings.seconds, "the least time to measure each for (default: 2)");
  command_line.flag("--threads", "N", threads, "compute threads (default: all the cores)");
  command_line.flag("--timed-engines", "N", timed_engines, "times this many cuDNN engines for each convolution");
  command_line.flag("--batch-factor", "N", settings.batch_factor, "multiplies each workload's batch size");
  command_line.toggle("--inference", settings.inference, "times a prediction for one sample instead");
  command_line.toggle("--layers", settings.layers, "also prints each layer's time, on standard error");
  if (!command_line.parse(count, arguments)) return;
  if (settings.batch_factor < 1) throw mr::Error("--batch-factor must be positive");
  selection.check();

  example::with_any_device(request, {.threads = threads, .timed_engines = timed_engines}, [&](const auto& device) {
    selection.for_each([&](const auto& workload, mr::Precision precision) {
      measure(workload, device.with_precision(precision), settings);
    });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
