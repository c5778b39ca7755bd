// What cuDNN is asked for when a convolution has a depth.

#include "cuda/volume_net.hpp"

namespace cuda_volume_tests {

namespace {

using doctest::Contains;

constexpr mr::Window same{3, 1, 1};

/// Runs the forward product with a bias, a residual and a ReLU.
void convolve_zeros(const fake::Cuda& card, const mr::Convolution& c) {
  const auto zeros = [&](mr::Index count) { return test::OnDevice(card, mr::Tensor<float>(mr::Shape{count})); };
  const std::array all{zeros(c.input_elements()), zeros(c.weight_elements()), zeros(c.output_elements()),
                       zeros(c.filters), zeros(c.output_elements())};
  card.convolve(c, all[0].data(), all[1].data(), all[2].data(),
                mr::Epilogue<float>{.bias = all[3].data(), .relu = true, .added = all[4].data()});
  all[2].host();
}

/// The name under which a checkpoint keeps the convolution's engine.
std::string key_of(const mr::Convolution& c) {
  const fake::Scene scene;
  const fake::Cuda card;
  convolve_zeros(card, c);
  const auto picks = mr::detail::cuda::EnginePicks::parse(card.engine_picks()).by_problem;
  REQUIRE(picks.size() == 1);
  return picks.begin()->first;
}

}  // namespace

TEST_CASE("a checkpoint's key names each axis of a volume, and only two of an image") {
  CHECK(key_of({2, 8, 9, 4, 5, {3, 2, 1}, {2, 1, 0, 3}}) ==
        "forward pass of 2x8x9x4 by 5 filters of 3x2, stride 2x1, padding 1x0, dilation 1x3, residual, bias, ReLU, "
        "in fp32");
  CHECK(key_of({2, 8, 9, 4, 5, {3}, {2}, 1, 7, {4, 2, 1, 2}}) ==
        "forward pass of 2x7x8x9x4 by 5 filters of 4x3x2, stride 2x1x1, padding 1x0x0, dilation 2x1x1, residual, "
        "bias, ReLU, in fp32");
  CHECK(key_of({2, 8, 9, 4, 5, same, same, 1, 1, same}).starts_with("forward pass of 2x1x8x9x4 by 5 filters of 3x3x3"));
}

TEST_CASE("windows that lie within a slice go to cuDNN as a 2-D convolution of all the slices") {
  CHECK(key_of({2, 8, 9, 4, 5, same, same, 1, 7}) == key_of({14, 8, 9, 4, 5, same, same}));
  CHECK(key_of({2, 8, 9, 4, 5, same, same, 1, 7, {1, 2}}).starts_with("forward pass of 2x7x8x9x4"));
  CHECK(key_of({2, 8, 9, 4, 5, same, same, 1, 7, {1, 1, 1}}).starts_with("forward pass of 2x7x8x9x4"));
}

TEST_CASE("volumes give the CPU's results where cuDNN fuses nothing, and where it has no engine") {
  for (const bool has_engine : {true, false}) {
    const fake::Scene scene({.engines = std::vector<fake::Engine>(has_engine ? 1 : 0, {.number = 3, .fuses = false})});
    const fake::Cuda card;
    CHECK(error_against_the_cpu<mr::ReLU>(card) < 2e-5);
    CHECK(error_against_the_cpu<mr::Tanh>(card.with_precision(mr::Precision::bf16_storage)) < 5e-2);
    CHECK((fake::notes_of(card) == Contains("3x3x3, padding 1x1x1, in fp32 has no fitting cuDNN")) == !has_engine);
  }
}

TEST_CASE("the report warns of the cuDNN versions whose 3-D convolutions on tensor cores may be wrong") {
  const auto warns = [](std::size_t version, mr::Precision precision, const mr::Window& axial) {
    const fake::Scene scene({.cudnn_version = version});
    const fake::Cuda card({.precision = precision});
    convolve_zeros(card, {1, 4, 4, 4, 4, same, same, 1, 4, axial});
    return fake::notes_of(card) == Contains("install cuDNN 9.16 or later, or use fp32");
  };
  CHECK(warns(90800, mr::Precision::bf16, same));
  CHECK(warns(91500, mr::Precision::tf32, same));
  CHECK_FALSE(warns(90701, mr::Precision::tf32, same));
  CHECK_FALSE(warns(91600, mr::Precision::tf32, same));
  CHECK_FALSE(warns(91002, mr::Precision::fp32, same));
  CHECK_FALSE(warns(91002, mr::Precision::tf32, {}));
}

}  // namespace cuda_volume_tests
