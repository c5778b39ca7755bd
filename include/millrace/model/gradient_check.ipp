#pragma once

#include <cmath>
#include <millrace/core/permutation.hpp>
#include <millrace/model/gradient_check.hpp>

namespace millrace {

MILLRACE_API std::ostream& operator<<(std::ostream& out, const GradientReport& report) {
  for (const GradientReport::Entry& entry : report.entries) {
    out << detail::text(entry.name, ": relative error ", detail::significant(entry.error, 2),
                        entry.passed ? "\n" : ", WRONG\n");
  }
  return out;
}

namespace detail {

MILLRACE_API GradientReport::Entry compare_gradient(const std::string& name, Tensor<double> point,
                                                    const Tensor<double>& gradient, const GradientCheckOptions& options,
                                                    FunctionRef<double(const Tensor<double>&)> loss_at) {
  const Permutation order(point.size(), Random(0).branch(name));
  double error = 0;
  double size = 0;
  double noise = 0;  // what rounding alone can put into the differences
  for (std::size_t probe = 0; probe < std::min(point.size(), to_size(options.probes)); ++probe) {
    const std::size_t i = order(probe);
    const double centre = point[i];
    point[i] = centre + options.step;
    const double above = loss_at(point);
    point[i] = centre - options.step;
    const double slope = (above - loss_at(point)) / (2 * options.step);
    point[i] = centre;
    error = std::hypot(error, slope - gradient[i]);
    size = std::hypot(size, std::max(std::abs(slope), std::abs(gradient[i])));
    noise = std::hypot(noise, 4e-15 * std::abs(above) / options.step);
  }
  // A gradient that is truly zero, such as a bias's before a norm, is measured against the noise.
  const double relative = error == 0 ? 0 : error / std::max(size, noise / options.tolerance);
  return {name, relative, relative <= options.tolerance};
}

}  // namespace detail
}  // namespace millrace
