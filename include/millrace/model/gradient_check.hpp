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

/// How `check_gradients` takes its finite differences, and how closely they must agree.
struct GradientCheckOptions {
  double step = 1e-6;       ///< of the central differences
  double tolerance = 1e-6;  ///< on each tensor's relative L2 error
  Extent probes = 48;       ///< the most elements of each tensor to try
};

/// The outcome of `check_gradients`. It converts to true if all is well, and prints as a list.
struct GradientReport {
  /// The outcome for one tensor.
  struct Entry {
    std::string name;     ///< a parameter's, or "input"
    double error = 0;     ///< the relative L2 error of the gradient, over the elements that were tried
    bool passed = false;  ///< whether that is within the tolerance
  };

  std::vector<Entry> entries;  ///< one for each tensor that was checked

  /// Whether every tensor passed.
  explicit operator bool() const {
    return std::all_of(entries.begin(), entries.end(), [](const Entry& entry) { return entry.passed; });
  }
};

/// Prints each tensor's error.
std::ostream& operator<<(std::ostream& out, const GradientReport& report);

namespace detail {

/// Compares `gradient` with central differences of `loss_at` around `point`.
GradientReport::Entry compare_gradient(const std::string& name, Tensor<double> point, const Tensor<double>& gradient,
                                       const GradientCheckOptions& options,
                                       FunctionRef<double(const Tensor<double>&)> loss_at);

template <class Model, class Loss, class Inputs, class Targets>
GradientReport checked_gradients(Model& model, const Loss& loss, const Inputs& inputs, const Targets& targets,
                                 const GradientCheckOptions& options) {
  static_assert(std::same_as<typename Model::Scalar, double>,
                "millrace: finite differences need double precision; give the Model the tag Fp64");
  check_option(options.step > 0, "the gradient check's step", options.step, "positive");
  check_option(options.tolerance > 0, "the gradient check's tolerance", options.tolerance, "positive");
  check_option(options.probes > 0, "the gradient check's probes", options.probes, "positive");
  Criterion criterion(model, loss);
  auto& parameters = model.parameters();
  const DrawPosition position = model.draw_position();
  const ModelOptions before = model.options();
  for (std::size_t k = 0; k < Model::input_count; ++k) model.set_scaling({}, k);  // The gradient is the scaled input's.

  const auto forward = [&](const Inputs& batch) {
    const auto output = model.forward(batch, Mode::training);
    model.draw_position() = position;
    copy(model.backend(), parameters.master_statistics(), parameters.master_pending_statistics(),
         parameters.table().statistics_size());
    return criterion(output, targets);
  };
  const auto loss_of = [&](const Inputs& batch) {
    forward(batch);
    return criterion.total().mean();
  };

  const auto on_device = model.backward(forward(inputs), {.input_gradient = true});
  std::vector<Tensor<double>> input_gradients;
  if constexpr (Model::input_count == 1) {
    input_gradients.push_back(download(model.backend(), on_device));
  } else {
    for (const DeviceView<double>& gradient : on_device) input_gradients.push_back(download(model.backend(), gradient));
  }
  GradientReport report;
  Inputs changed = inputs;
  std::size_t next_input = 0;
  for_each_part(changed, [&](Tensor<double>& input) {
    const std::size_t k = next_input++;
    if (model.takes_ids(k)) return;
    const Tensor<double> original = input;
    report.entries.push_back(compare_gradient(part_name("input", k, Model::input_count), original, input_gradients[k],
                                              options, [&](const Tensor<double>& moved) {
                                                input = moved;
                                                return loss_of(changed);
                                              }));
    input = original;
  });
  for (const ParameterInfo& info : parameters.table()) {
    if (!info.trained() || info.rate == 0) continue;
    const Tensor<double> original = parameters.read(info.name);
    report.entries.push_back(compare_gradient(info.name, original, parameters.read_gradient(info.name), options,
                                              [&](const Tensor<double>& moved) {
                                                parameters.write(info.name, moved);
                                                return loss_of(inputs);
                                              }));
    parameters.write(info.name, original);
  }
  for (std::size_t k = 0; k < Model::input_count; ++k) model.set_scaling(scaling_in(before, k), k);
  return report;
}

}  // namespace detail

/// Checks the gradients of a model's layers and of a loss against finite differences, on one batch. Frozen layers and
/// ids are left out. The model must be in `Fp64`, and is left as it was. Keep inputs away from kinks such as a ReLU's.
template <class Model, class Loss, class Target>
GradientReport check_gradients(Model& model, const Loss& loss, const Tensor<double>& inputs,
                               const Tensor<Target>& targets, const GradientCheckOptions& options = {}) {
  return detail::checked_gradients(model, loss, inputs, targets, options);
}

/// The same where the inputs or the targets are a `std::tuple` of tensors.
template <class Model, class Loss, class Inputs, class Targets>
  requires(detail::is_tuple<Inputs> || detail::is_tuple<Targets>)
GradientReport check_gradients(Model& model, const Loss& loss, const Inputs& inputs, const Targets& targets,
                               const GradientCheckOptions& options = {}) {
  return detail::checked_gradients(model, loss, inputs, targets, options);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/gradient_check.ipp>
#endif
