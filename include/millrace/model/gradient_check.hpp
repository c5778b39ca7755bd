#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <millrace/model/model.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

struct GradientCheckOptions {
  double step = 1e-6;       ///< of the central differences
  double tolerance = 1e-6;  ///< on each tensor's relative L2 error
  Extent probes = 48;       ///< the most elements of each tensor to try
};

/// The outcome of `check_gradients`. It converts to true if all is well, and prints as a list.
struct GradientReport {
  struct Entry {
    std::string name;  ///< a parameter's, or "input"
    double error = 0;
    bool passed = false;
  };

  std::vector<Entry> entries;

  explicit operator bool() const {
    return std::all_of(entries.begin(), entries.end(), [](const Entry& entry) { return entry.passed; });
  }
};

std::ostream& operator<<(std::ostream& out, const GradientReport& report);

namespace detail {

/// Compares `gradient` with central differences of `loss_at` around `point`.
GradientReport::Entry compare_gradient(const std::string& name, Tensor<double> point, const Tensor<double>& gradient,
                                       const GradientCheckOptions& options,
                                       FunctionRef<double(const Tensor<double>&)> loss_at);

}  // namespace detail

/// Checks the gradients of a model's layers and of a loss against finite differences, on one batch. Frozen layers
/// are left out. The model must be in `Fp64`, and is left as it was. Keep inputs away from kinks such as a ReLU's.
template <class Model, class Loss, class Target>
GradientReport check_gradients(Model& model, const Loss& loss, const Tensor<double>& inputs,
                               const Tensor<Target>& targets, const GradientCheckOptions& options = {}) {
  static_assert(std::same_as<typename Model::Scalar, double>,
                "millrace: finite differences need double precision; give the Model the tag Fp64");
  detail::check_option(options.step > 0, "the gradient check's step", options.step, "positive");
  detail::check_option(options.tolerance > 0, "the gradient check's tolerance", options.tolerance, "positive");
  detail::check_option(options.probes > 0, "the gradient check's probes", options.probes, "positive");
  Criterion criterion(model, loss);
  auto& parameters = model.parameters();
  const detail::DrawPosition position = model.draw_position();
  const InputScaling scaling = model.options().scaling;
  model.set_scaling({});  // the input's gradient is that of the scaled input

  const auto forward = [&](const Tensor<double>& batch) {
    const auto output = model.forward(batch, Mode::training);
    model.draw_position() = position;
    detail::copy(model.backend(), parameters.statistics(), parameters.pending_statistics(),
                 parameters.table().statistics_size());
    return criterion(output, targets);
  };
  const auto loss_of = [&](const Tensor<double>& batch) {
    forward(batch);
    return criterion.total().mean();
  };

  const Tensor<double> input_gradient =
      download(model.backend(), model.backward(forward(inputs), {.input_gradient = true}));
  GradientReport report{{detail::compare_gradient("input", inputs, input_gradient, options, loss_of)}};
  for (const ParameterInfo& info : parameters.table()) {
    if (!info.trained() || info.rate == 0) continue;
    const Tensor<double> original = parameters.read(info.name);
    report.entries.push_back(detail::compare_gradient(info.name, original, parameters.read_gradient(info.name), options,
                                                      [&](const Tensor<double>& moved) {
                                                        parameters.write(info.name, moved);
                                                        return loss_of(inputs);
                                                      }));
    parameters.write(info.name, original);
  }
  model.set_scaling(scaling);
  return report;
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/gradient_check.ipp>
#endif
