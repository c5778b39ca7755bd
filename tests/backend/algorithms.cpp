#include <millrace/backend/cpu/convolution.hpp>

#include "suites/products.hpp"

// Each of the CPU's convolution kernels against naive loops in double, on shapes that are sure to reach that kernel.
namespace algorithm_tests {
namespace {

namespace cpu = mr::detail::cpu;
using cpu::Algorithm, mr::Convolution, mr::Index, mr::Window, suite::one_of;
using Floats = mr::Tensor<float>;

constexpr Window same{3, 1, 1};
constexpr Window five{5, 1, 2};

Algorithm algorithm_of(const Convolution& c) { return cpu::algorithm_for(c, false, false); }

/// All three results, where the forward pass and the input's gradient each run twice with one cache.
std::array<Floats, 3> results_of(const mr::Cpu& backend, const Convolution& c, mr::detail::WeightCache* cache,
                                 const Floats& x, const mr::detail::PixelLoader<float>* loader = nullptr) {
  const Floats w = test::noise({c.weight_elements()}, 2);
  const Floats dy = test::noise({c.output_elements()}, 3);
  std::array results{dy, x, w};
  for (int pass = 0; pass < (cache != nullptr ? 2 : 1); ++pass) {
    backend.convolve<float>(c, x.data(), w.data(), results[0].data(), {}, {}, cache, loader);
    backend.convolve_input_gradient<float>(c, dy.data(), w.data(), results[1].data(), {}, {}, cache);
  }
  backend.convolve_weight_gradient(c, x.data(), dy.data(), results[2].data(), loader);
  return results;
}

/// Also checks that the threads, a cache and a loader change nothing.
void check(const Convolution& c, unsigned seed = 1) {
  static const std::vector<mr::Cpu> backends = test::variants_of<mr::Cpu>();
  seed % 4 == 0 ? suite::check_convolution<double>(backends, c, mr::Random(seed))
                : suite::check_convolution<float>(backends, c, mr::Random(seed));

  const Floats x = test::noise({c.input_elements()}, 1);
  const std::array wanted = results_of(mr::Cpu({.threads = 1}), c, nullptr, x);
  mr::detail::WeightCache cache;
  CHECK(results_of(mr::Cpu({.threads = 17}), c, &cache, x) == wanted);

  Floats stored = x;
  for (float& value : stored) value = -value;
  const auto negate = [&](const float* from, float* to, Index pixels) {
    std::transform(from, from + pixels * c.channels, to, std::negate());
  };
  const mr::detail::PixelLoader<float> loader(negate);
  const std::array loaded = results_of(mr::Cpu({.threads = 3}), c, nullptr, stored, &loader);
  CHECK(test::error_of(loaded[0], wanted[0]) < 1e-5);
  CHECK(test::error_of(loaded[2], wanted[2]) < 1e-5);
}

/// Checks shapes from `draw` that `suits` accepts, and that naive loops can afford.
void check_random(unsigned count, const auto& draw, const auto& suits) {
  for (unsigned seed = 0; seed < count; ++seed) {
    INFO(seed);
    mr::Random random(seed);
    Convolution c = draw(random);
    while (c.output_elements() == 0 || c.output_elements() * c.taps() * c.group_channels() > 6'000'000 || !suits(c))
      c = draw(random);
    check(c, seed);
  }
}

}  // namespace

TEST_CASE("Winograd's algorithm takes filters of any size, with a stride or a dilation") {
  const auto draw = [](mr::Random& random) {
    const auto window = [&] {
      const Index spacing = one_of(random, {1, 2, 2, 3});
      return random.chance(0.6) ? Window{random.integer(1, 9), spacing, random.integer(0, 4)}
                                : Window{random.integer(2, 5), 1, random.integer(0, 6), spacing};
    };
    return Convolution{random.integer(1, 2),
                       random.integer(4, 26),
                       random.integer(4, 26),
                       one_of(random, {3, 9, 16, 33}),
                       random.integer(8, 37),
                       window(),
                       window()};
  };
  check_random(40, draw, [](const Convolution& c) { return algorithm_of(c) == Algorithm::winograd; });

  // Several blocks of channels and of filters, several chunks of the batch, and a volume with a stride.
  for (const Convolution& c : {Convolution{2, 12, 12, 67, 70, same, same},
                               {17, 16, 15, 16, 16, five, same},
                               {1, 16, 16, 16, 24, {4, 2, 1}, {4, 2, 1}, 1, 3, same}}) {
    REQUIRE(algorithm_of(c) == Algorithm::winograd);
    check(c);
  }
}

TEST_CASE("in bf16, only plain 3x3 filters stay with Winograd's algorithm") {
  CHECK(cpu::algorithm_for({8, 16, 16, 64, 64, five, five}, false, true) == Algorithm::direct_in_bf16);
  CHECK(cpu::algorithm_for({8, 16, 16, 64, 64, same, same}, false, true) == Algorithm::winograd);
}

TEST_CASE("wide layers transform their filters a few at a time") {
  const Window halving{4, 2, 1};
  unsigned seed = 3;
  for (const Convolution& c : {Convolution{2, 7, 5, 197, 203, same, same},
                               {3, 16, 15, 99, 101, halving, halving},
                               {1, 8, 8, 130, 290, {3, 1, 2, 2}, same},
                               {39, 7, 6, 16, 600, five, five}}) {  // in two rounds of tiles
    REQUIRE(algorithm_of(c) == Algorithm::winograd);
    REQUIRE(cpu::winograd::wide::suits(cpu::forward_correlation(c), false));
    check(c, seed++);
  }
}

TEST_CASE("1-D filters of three taps or more take any dilation") {
  const auto draw = [](mr::Random& random) {
    const Window window{one_of(random, {3, 3, 6, 8}), 1, random.integer(0, 9), one_of(random, {1, 2, 3, 8})};
    return Convolution{
        random.integer(1, 2), 1, random.integer(50, 700), random.integer(16, 37), random.integer(16, 37), {}, window};
  };
  check_random(12, draw, [](const Convolution& c) { return algorithm_of(c) == Algorithm::long_filters; });
}

TEST_CASE("depthwise filters of each width match naive loops") {
  const auto draw = [](mr::Random& random) {
    const Window window{one_of(random, {2, 3, 5, 7}), one_of(random, {1, 1, 2}), random.integer(0, 3),
                        one_of(random, {1, 1, 1, 2})};
    const Index channels = one_of(random, {5, 16, 37, 270});
    return Convolution{random.integer(1, 3),
                       random.integer(3, 24),
                       random.integer(3, 24),
                       channels,
                       channels,
                       window,
                       window,
                       channels};
  };
  check_random(24, draw, [](const Convolution& c) { return algorithm_of(c) == Algorithm::depthwise; });
}

TEST_CASE("a convolution to a few channels adds up its taps' products") {
  const auto draw = [](mr::Random& random) {
    const auto window = [&] { return Window{random.integer(1, 5), 1, random.integer(0, 4), random.integer(1, 2)}; };
    return Convolution{random.integer(1, 2),
                       random.integer(1, 40),
                       random.integer(1, 40),
                       random.integer(8, 19),
                       random.integer(1, 4),
                       window(),
                       window()};
  };
  check_random(16, draw, [](const Convolution& c) { return cpu::few_outputs::suits(cpu::forward_correlation(c)); });
  check({2, 30, 31, 3, 9, {4, 2, 1}, {4, 2, 1}});  // The phases of its input's gradient have few outputs.
}

TEST_CASE("large weights are split among the threads, and their gradient is a plain product") {
  for (const Convolution& c : {Convolution{2, 7, 7, 261, 270},
                               {3, 19, 10, 130, 131},
                               {2, 9, 8, 250, 67, {1, 2, 0}, {1, 2, 0}},
                               {3, 2, 2, 230, 131, same, same},
                               {1, 2, 3, 80, 130, same, {3, 2, 1}, 1, 3, {3, 2, 1}}}) {
    REQUIRE(algorithm_of(c) == Algorithm::direct);
    REQUIRE(cpu::unfolded::suits(c));
    check(c);
  }
}

}  // namespace algorithm_tests
