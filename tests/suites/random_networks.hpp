#pragma once

#include <numeric>
#include <set>

#include "support/passes.hpp"
#include "support/random_networks.hpp"

// The engine's rewrites, on networks that nobody chose.
namespace suite {

using namespace mr;  // NOLINT(*-using-namespace,*-global-names-in-headers)

/// The slope of the output along a random direction of the input, by central differences and by the backward pass.
template <class B>
std::pair<double, double> slopes_of(detail::ModelCore<double, B>& model, const Tensor<double>& inputs,
                                    const Tensor<double>& gradient) {
  constexpr double step = 1e-9;  // so small that it hardly ever crosses a kink
  const auto direction = detail::converted<double>(test::noise(inputs.shape(), 3));
  const auto weighted_output = [&](double distance) {
    Tensor<double> moved = inputs;
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] += distance * direction[i];
    model.draw_position() = {};
    const auto output = download(model.backend(), test::forward(model, moved, Mode::training));
    return std::inner_product(output.begin(), output.end(), test::noise(output.shape(), 2).begin(), 0.0);
  };
  return {(weighted_output(step) - weighted_output(-step)) / (2 * step),
          std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0)};
}

TEST_CASE_TEMPLATE_DEFINE("random networks give the same results with every fusion, with some, and with none", B,
                          random_fusions) {
  using RandomModel = test::random_networks::RandomModel<double, B>;
  const B backend;
  std::set<std::string> passes;
  for (std::uint64_t seed = 0; seed < (B::shares_host_memory ? 150U : 30U); ++seed) {
    Random random(seed);
    const test::random_networks::Recipe<double, B> recipe(random.branch("layers"));
    const auto coin = [&] { return random.uniform() < 0.5; };
    const Shape shape{random.integer(8, 11), random.integer(8, 11), 8};
    const detail::NetworkDefinition definition = define(recipe, shape);
    const auto inputs = detail::converted<double>(test::noise(shape.stacked(3), seed));

    ModelOptions options{.seed = seed, .fusions = Fusions::none()};
    const std::vector<LayerInfo> layers = RandomModel(definition, options, backend).layers();
    for (int i = 0; i < 2 && coin(); ++i)
      options.layer_rates.push_back({layers[random.bits() % layers.size()].path, 0});
    RandomModel unfused(definition, options, backend);
    const auto wanted = test::results_of(unfused, inputs);
    const auto [by_differences, by_backward] = slopes_of(unfused, inputs, wanted[1]);
    CHECK_MESSAGE(by_backward == doctest::Approx(by_differences).epsilon(1e-3), "seed ", seed);

    for (const Fusions& fusions :
         {Fusions{}, Fusions{coin(), coin(), coin(), coin(), coin(), coin(), coin(), coin(), coin()}}) {
      options.fusions = fusions;
      RandomModel fused(definition, options, backend);
      const auto got = test::results_of(fused, inputs);
      const OperationList list = fused.operations(Mode::training);
      for (std::size_t i = 0; i < got.size(); ++i)
        REQUIRE_MESSAGE(test::error_of(got[i], wanted[i]) < 1e-9, "seed ", seed, ", result ", i, "\n", list);
      passes.insert(list.fusions.begin(), list.fusions.end());
      for (const std::string& pass : fused.operations().fusions) passes.insert(pass);

      // The parameters' gradients must not depend on whether the input's gradient is wanted.
      fused.draw_position() = {};
      const auto output = test::forward(fused, inputs, Mode::training);
      const auto gradient = detail::converted<double>(test::noise(output.shape, 2));
      Buffer<double, B> on_backend(backend);
      fused.run_backward(DeviceView<double>{on_backend.borrow(gradient), gradient.shape()});
      CHECK((download<double>(backend, {fused.parameters().gradients(), got[2].shape()}) == got[2]));
    }
  }
  CHECK(passes.size() == (detail::FusesActivations<B> ? 8 : 7));
}

// Rounding moves a few values across a ReLU's kink or changes a pooling's winner, which shows in the gradients of such
// small networks. A value that is read from the wrong place gives an error near 1.
TEST_CASE_TEMPLATE_DEFINE("random networks in bf16 storage follow fp32", B, random_bf16) {
  using RandomModel = test::random_networks::RandomModel<float, B>;
  const B backend;
  const std::uint64_t seeds = B::shares_host_memory ? 100 : 30;
  double mean_gradient_error = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    const test::random_networks::Recipe<float, B> recipe(random.branch("layers"));
    const auto coin = [&] { return random.uniform() < 0.7; };
    const Shape shape{random.integer(8, 11), random.integer(8, 11), 8};
    const detail::NetworkDefinition definition = define(recipe, shape);
    const Tensor<float> inputs = test::noise(shape.stacked(8), seed);

    ModelOptions options{.seed = seed, .fusions = {coin(), coin(), coin(), coin(), coin(), coin(), coin()}};
    if (!coin()) options.layer_rates.push_back({"0", 0});
    RandomModel exact(definition, options, backend);
    RandomModel rounded(definition, options, backend.with_precision(Precision::bf16_storage));
    const auto wanted = test::results_of(exact, inputs);
    const auto got = test::results_of(rounded, inputs);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double error = test::error_of(got[i], wanted[i]);
      const bool is_gradient = i == 1 || i == 2;
      REQUIRE_MESSAGE(error < (is_gradient ? 0.6 : 0.08), "seed ", seed, ", result ", i, "\n",
                      rounded.operations(Mode::training));
      mean_gradient_error += is_gradient ? error / 2 / static_cast<double>(seeds) : 0;
    }
  }
  CHECK(mean_gradient_error < 0.15);
  CHECK(mean_gradient_error > 1e-3);
}

}  // namespace suite
