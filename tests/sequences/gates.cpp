#include <cmath>

#include "support/backends.hpp"
#include "support/checks.hpp"

namespace gate_tests {

struct ApplyGates {
  const float* input;
  float* sigmoids;
  float* tanhs;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const mr::Site& site) const {
    lanes.store(sigmoids + site.index, mr::detail::gate_sigmoid(lanes.load(input + site.index)));
    lanes.store(tanhs + site.index, mr::detail::gate_tanh(lanes.load(input + site.index)));
  }
};

TEST_CASE("the gates' functions are accurate from tiny inputs to infinite ones, and keep a NaN") {
  std::vector<float> inputs{NAN, 0, INFINITY, -INFINITY};
  for (int i = -400; i < 200; ++i) inputs.push_back((i % 2 == 0 ? 1.0F : -1.0F) * std::exp(static_cast<float>(i) / 20));
  for (const mr::Cpu& cpu : test::variants_of<mr::Cpu>()) {
    std::vector<float> sigmoids(inputs.size());
    std::vector<float> tanhs(inputs.size());
    cpu.for_each<float>(mr::Grid::flat(std::ssize(inputs)), ApplyGates{inputs.data(), sigmoids.data(), tanhs.data()});
    CHECK((std::isnan(sigmoids[0]) && std::isnan(tanhs[0])));
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      const double x = inputs[i];
      CHECK(std::abs(sigmoids[i] - 1 / (1 + std::exp(-x))) < 3e-7);
      CHECK(std::abs(tanhs[i] - std::tanh(x)) <= 1e-6 * std::abs(std::tanh(x)));
    }
  }
}

}  // namespace gate_tests
