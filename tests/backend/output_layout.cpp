#include <millrace/nn/layers/norm_sums.hpp>

#include "suites/products.hpp"

// The CPU's convolutions under each `OutputLayout`, against the same ones under none.
namespace output_layout_tests {
namespace {

using mr::Index;
using Floats = mr::Tensor<float>;
using OutputLayout = mr::detail::OutputLayout<float>;
using GradientTerms = mr::detail::SumNormGradients<float>;

/// Each channel's sums by plain loops in double, where `terms(i, channel)` gives an element's two.
std::array<Floats, 2> sums_of(Index elements, Index channels, const auto& terms) {
  std::array sums{Floats({channels}), Floats({channels})};
  for (Index channel = 0; channel < channels; ++channel) {
    std::array<double, 2> total{};
    for (Index i = channel; i < elements; i += channels) {
      const std::array<double, 2> own = terms(i, channel);
      total = {total[0] + own[0], total[1] + own[1]};
    }
    for (const std::size_t k : {0U, 1U}) sums[k][channel] = static_cast<float>(total[k]);
  }
  return sums;
}

/// `write(cpu, layout)` must give a reducer the sums of `terms`.
void check_sums(const std::optional<GradientTerms>& of_gradient, Index elements, Index channels, const auto& write,
                const auto& terms) {
  const auto taken = [&](int threads) {
    const mr::Cpu cpu({.threads = threads});
    mr::detail::NormSums<float, mr::Cpu> request;
    write(cpu, OutputLayout{.reducer = request.start(cpu, channels, of_gradient)});
    REQUIRE(std::ssize(request.totals) == channels);
    return sums_of(channels, channels, [&](Index i, Index /*channel*/) {
      const auto& total = request.totals[static_cast<std::size_t>(i)];
      return std::array{total[0], total[1]};
    });
  };
  const std::array got = taken(1);
  const std::array wanted = sums_of(elements, channels, terms);
  CHECK(test::error_of(got[0], wanted[0]) < 1e-5);
  CHECK(test::error_of(got[1], wanted[1]) < 1e-5);
  CHECK(taken(40) == got);
}

void check_moments(const mr::Convolution& c, float offset) {
  INFO(c.samples, "x", c.height, "x", c.width, "x", c.channels, " to ", c.filters, ", around ", offset);
  const Floats x = test::noise({c.input_elements()}, 1);
  const Floats w = test::noise({c.weight_elements()}, 2);
  const Floats bias({c.filters}, offset);
  Floats y({c.output_elements()});
  const auto pivot = mr::detail::Pivot<float>::of(y.data(), c.output_elements() / c.filters, c.filters);
  check_sums(
      {}, c.output_elements(), c.filters,
      [&](const mr::Cpu& cpu, const OutputLayout& layout) {
        cpu.convolve<float>(c, x.data(), w.data(), y.data(), {bias.data()}, layout);
      },
      [&](Index i, Index channel) {
        const double distance = static_cast<double>(y[i]) - pivot[channel];
        return std::array{distance, distance * distance};
      });
}

void check_gradient_sums(const mr::Convolution& c) {
  INFO(c.samples, "x", c.height, "x", c.width, "x", c.channels, " to ", c.filters);
  const Floats x = test::noise({c.input_elements()}, 1);
  const Floats w = test::noise({c.weight_elements()}, 2);
  const Floats dy = test::noise({c.output_elements()}, 3);
  Floats mean = test::noise({c.channels}, 4);
  Floats scale = test::noise({c.channels}, 5);
  const Floats shift({c.channels}, 0.0F);
  Floats dx({c.input_elements()});
  check_sums(
      GradientTerms{{mean.data(), scale.data(), shift.data(), true}, x.data(), nullptr}, c.input_elements(), c.channels,
      [&](const mr::Cpu& cpu, const OutputLayout& layout) {
        cpu.convolve_input_gradient<float>(c, dy.data(), w.data(), dx.data(), {.added = x.data()}, layout);
      },
      [&](Index i, Index channel) {
        const double centred = static_cast<double>(x[i]) - mean[channel];
        const double passed = centred * scale[channel] > 0 ? dx[i] : 0;
        return std::array{passed, passed * centred};
      });
}

/// The same image as channels 2 and onwards of a wider one, whose others stay as they were.
void check_apart(Index elements, Index channels, const auto& write) {
  const Index step = channels + 5;
  Floats dense({elements / channels, channels});
  Floats wide({elements / channels, step}, 7.0F);
  Floats wanted = wide;
  write(dense.data(), OutputLayout{});
  write(wide.data() + 2, OutputLayout{.pixel_step = step});
  for (Index i = 0; i < elements; ++i) wanted[i / channels * step + 2 + i % channels] = dense[i];
  CHECK(wide == wanted);
}

}  // namespace

TEST_CASE("a convolution takes a norm's sums, to the same bits on any threads, even far from zero") {
  const mr::Window same{3, 1, 1};
  // Large enough to be summed in parts: by Winograd's algorithm in wide and narrow images, long filters, and
  // directly, also in one row of all the pixels.
  for (const mr::Convolution& c : {mr::Convolution{3, 131, 130, 8, 9, same, same},
                                   {500, 11, 10, 8, 17, same, same},
                                   {50, 1, 1001, 16, 17, {}, {9, 1, 4}},
                                   {3, 141, 140, 2, 3, {2, 1, 0}, {3, 1, 1}},
                                   {3, 50, 47, 5, 37},
                                   {2, 43, 40, 8, 9, same, same, 1, 15, same},
                                   {2, 43, 40, 2, 3, same, same, 1, 15, same}}) {
    check_moments(c, 1);
    check_moments(c, 1e4F);
    check_gradient_sums(c);
  }
  check_moments({11, 141, 140, 2, 3, {2, 2, 0}, {3, 2, 1}}, 1);
}

TEST_CASE("a convolution writes some channels of a wider image, and no others") {
  const mr::Cpu cpu({.threads = 3});
  for (unsigned seed = 0; seed < 180; ++seed) {
    INFO(seed);
    mr::Random random(seed);
    const mr::Convolution c = seed < 120 ? suite::random_convolution(random) : suite::random_volume_convolution(random);
    const Floats x = test::noise({c.input_elements()}, random);
    const Floats w = test::noise({c.weight_elements()}, random);
    const Floats dy = test::noise({c.output_elements()}, random);
    check_apart(c.output_elements(), c.filters, [&](float* to, const OutputLayout& layout) {
      cpu.convolve<float>(c, x.data(), w.data(), to, {.relu = true}, layout);
    });
    check_apart(c.input_elements(), c.channels, [&](float* to, const OutputLayout& layout) {
      cpu.convolve_input_gradient<float>(c, dy.data(), w.data(), to, {}, layout);
    });
  }
}

}  // namespace output_layout_tests
