// A datastore, a layer and a loss that are written outside the library, checked, and trained by a
// hand-written loop. The task is to fit sin(3x) cos(2y).

#include "flags/own_parts.hpp"

#include <cmath>
#include <cstddef>
#include <iostream>
#include <limits>
#include <map>
#include <millrace/millrace.hpp>
#include <string>

#include "common/csv_samples.hpp"

namespace mr = millrace;

namespace {

// A datastore is two functions. Shuffling, partitioning and background loading follow from them.
struct Surface {
  std::size_t points;

  std::size_t size() const { return points; }

  static mr::Sample<mr::Tensor<double>, double> read(std::size_t index) {
    mr::Random random(index);
    const double x = random.uniform(-1, 1);
    const double y = random.uniform(-1, 1);
    return {mr::Tensor<double>({2}, {x, y}), std::sin(3 * x) * std::cos(2 * y)};
  }
};
static_assert(mr::MiniBatchable<Surface> && mr::Shuffleable<Surface> && mr::Partitionable<Surface>);

// An element-wise layer is a function and its slope. V is a vector of numbers on the CPU.
struct SwishFunction {
  static std::string name() { return "Swish"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x * mr::math::sigmoid(x);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    const V gate = mr::math::sigmoid(x);
    return gate * (V(1) + x * (V(1) - gate));
  }
};
using Swish = mr::Elementwise<SwishFunction>;

// This is all that ONNX export needs to know of it.
mr::OnnxGraph::Value to_onnx(Swish /*kind*/, const mr::OnnxLayer& layer) {
  return layer.graph.node("Mul", {layer.input, layer.graph.node("Sigmoid", {layer.input})});
}

// So is a loss. This one is a smooth absolute error.
struct Charbonnier {
  double softness = 0.1;

  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    return mr::math::sqrt((output - target) * (output - target) + V(softness * softness));
  }
  template <class V>
  MILLRACE_PORTABLE V slope(const V& output, const V& target) const {
    return (output - target) / value(output, target);
  }
};

using Net = mr::Sequential<mr::Repeat<3, mr::Dense<32>, Swish>, mr::Dense<1>>;

/// This is what mr::stop_early does for mr::train.
struct BestSoFar {
  double loss = std::numeric_limits<double>::infinity();
  int epoch = 0;
  std::map<std::string, mr::Tensor<double>> weights;

  void update(const auto& model, double new_loss, int new_epoch) {
    if (new_loss >= loss) return;
    loss = new_loss;
    epoch = new_epoch;
    for (const mr::ParameterInfo& info : model.parameters().table())
      weights[info.name] = model.parameters().read(info.name);
  }
};

template <class Backend>
void fit_surface(const Backend& device, const Flags& flags) {
  const auto [fit, held_out] = Surface{5000} | mr::split(0.8);
  const auto validation = example::csv_samples_or(flags.validate, held_out);
  const auto test = example::csv_samples_or(flags.test, validation);
  mr::Model<mr::Input<2>, Net, Backend, mr::Fp64> model({.seed = flags.seed}, device);
  mr::Loader loader(fit, {.batch_size = 64, .threads = flags.loader_threads, .seed = flags.seed});

  // Slopes that are written by hand should be checked against finite differences.
  const auto& first = *loader.epoch(0).begin();
  const mr::GradientReport report = mr::check_gradients(model, Charbonnier{}, first.inputs, first.targets);
  std::cout << report;
  if (!report) throw mr::Error("a gradient is wrong");

  // This is the step that mr::train takes.
  mr::Criterion criterion(model, Charbonnier{});
  mr::Optimizer optimizer(model.parameters(), mr::Adam{.learning_rate = flags.learning_rate});
  BestSoFar best;
  for (int epoch = 0; epoch < flags.epochs; ++epoch) {
    for (const auto& batch : loader.epoch(epoch)) {
      const auto output = model.forward(batch.inputs, mr::Mode::training);
      model.backward(criterion(output, batch.targets));
      optimizer.step(1 - static_cast<double>(epoch) / flags.epochs);
    }
    if (!flags.validates()) continue;
    const double loss = mr::evaluate(model, validation).loss;
    std::cerr << "epoch " << epoch + 1 << ": validation RMSE " << std::sqrt(loss) << '\n';
    if (!flags.patience) continue;
    best.update(model, loss, epoch);
    if (epoch - best.epoch < *flags.patience) continue;
    std::cerr << "the validation loss has not improved in " << *flags.patience << " validations\n";
    break;
  }
  for (const auto& [name, values] : best.weights) model.parameters().write(name, values);

  flags.finish<double>(model, {});
  std::cout << "rmse=" << std::sqrt(mr::evaluate(model, test).loss) << '\n';
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) { fit_surface(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
