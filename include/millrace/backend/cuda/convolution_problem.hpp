#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <millrace/backend/device.hpp>
#include <millrace/backend/operations.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// Which of a convolution's three tensors is worked out from the other two.
enum class Unknown : std::uint8_t { input, weights, output };

/// What cuDNN does to a product as it writes it.
enum class Fusion : std::uint8_t {
  none,
  accumulate,  ///< adds the product to the result's current values
  bias,        ///< this fusion and the fusions below are for the forward product only
  bias_relu,
  residual_bias,
  residual_bias_relu,
};

/// All that decides which of cuDNN's engines can run a convolution.
struct ConvolutionProblem {
  Convolution geometry;
  Unknown unknown;
  Precision precision;  ///< with bf16, all the tensors are bf16
  Fusion fusion = Fusion::none;
  bool is_double = false;
  std::int64_t alignment = 16;  ///< of every address, in bytes

  bool has_bias() const { return fusion >= Fusion::bias; }
  bool has_residual() const { return fusion >= Fusion::residual_bias; }
  bool has_relu() const { return fusion == Fusion::bias_relu || fusion == Fusion::residual_bias_relu; }

  /// The elements of each tensor, in the order of `Unknown`.
  std::array<Index, 3> sizes() const {
    return {geometry.input_elements(), geometry.weight_elements(), geometry.output_elements()};
  }

  /// A number for each spatial axis, outermost first. An image has no depth.
  std::vector<std::int64_t> spatial(Index depth, Index height, Index width) const {
    if (geometry.is_volumetric()) return {depth, height, width};
    return {height, width};
  }

  std::vector<std::int64_t> spatial(Index Window::* part) const {
    return spatial(geometry.axial.*part, geometry.vertical.*part, geometry.horizontal.*part);
  }

  friend bool operator==(const ConvolutionProblem&, const ConvolutionProblem&) = default;

  /// Describes the problem for reports. Checkpoints also use this text as a key, so each problem's text is unique.
  [[gnu::cold]] friend std::string to_string(const ConvolutionProblem& problem) {
    constexpr std::array products{"input gradient", "weight gradient", "forward pass"};
    constexpr std::array fusions{
        "", ", accumulated", ", bias", ", bias, ReLU", ", residual, bias", ", residual, bias, ReLU"};
    const Convolution& c = problem.geometry;
    const auto unless = [&](const char* name, Index Window::* part, Index usual) {
      const bool is_usual = c.axial.*part == usual && c.vertical.*part == usual && c.horizontal.*part == usual;
      return is_usual ? std::string() : text(", ", name, ' ', joined(problem.spatial(part), "x"));
    };
    return text(products[static_cast<std::size_t>(problem.unknown)], " of ", c.samples, 'x',
                joined(problem.spatial(c.depth, c.height, c.width), "x"), 'x', c.channels, " by ", c.filters,
                " filters of ", joined(problem.spatial(&Window::size), "x"), unless("stride", &Window::stride, 1),
                unless("padding", &Window::padding, 0), unless("dilation", &Window::dilation, 1),
                c.groups > 1 ? text(", ", c.groups, " groups") : "", fusions[static_cast<std::size_t>(problem.fusion)],
                problem.alignment < 16 ? ", unaligned" : "", ", in ",
                problem.is_double ? "fp64" : to_string(problem.precision));
  }
};

/// The addresses of the input, the weights, the output, the bias and the residual. The last two may be null.
using ConvolutionTensors = std::array<const void*, 5>;

}  // namespace millrace::detail::cuda
