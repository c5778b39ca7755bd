#pragma once

#include <array>
#include <type_traits>

#include "support/backends.hpp"
#include "support/reference.hpp"

// A backend's GEMM and convolutions against naive loops, over seeded random shapes.
namespace suite {

using mr::Index;
using reference::Values;
using test::converted, test::error_of, test::OnDevice;

inline Index one_of(mr::Random& random, std::initializer_list<Index> choices) {
  return choices.begin()[random.integer(0, static_cast<Index>(choices.size()) - 1)];
}

/// For bf16 they have eight bits, so that its products are as exact as fp32's.
inline Values factors(mr::Index count, mr::Random& random, bool in_bf16) {
  Values values = test::noise<double>({count}, random);
  for (double& value : values) value = in_bf16 ? std::round(value * 128) / 128 : value;
  return values;
}

/// A random epilogue.
struct Tail {
  Tail(mr::Index columns, mr::Index elements, mr::Random& random) : relu(random.chance(0.4)) {
    const auto maybe = [&](mr::Index count, double chance) {
      return random.chance(chance) ? test::noise<double>({count}, random) : Values();
    };
    bias = maybe(columns, 0.5);
    scale = maybe(columns, 0.2);
    shift = maybe(columns, scale.empty() ? 0 : 1);
    added = maybe(elements, 0.2);
    gate = maybe(elements, 0.2);
  }

  template <class T>
  void with(const auto& backend, const auto& use) const {
    const auto on = [&](const Values& values) { return OnDevice(backend, converted<T>(values)); };
    const std::array all{on(bias), on(scale), on(shift), on(added), on(gate)};
    use(mr::Epilogue<T>{all[0].data(), relu, all[1].data(), all[2].data(), all[3].data(), all[4].data()});
  }

  Values after(Values values) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      double& value = values[i];
      if (!bias.empty()) value += bias[i % bias.size()];
      if (!scale.empty()) value = value * scale[i % scale.size()] + shift[i % scale.size()];
      if (!added.empty()) value += added[i];
      if (relu) value = std::max(value, 0.0);
      if (!gate.empty() && gate[i] <= 0) value = 0;
    }
    return values;
  }

  bool relu;
  Values bias;
  Values scale;
  Values shift;
  Values added;
  Values gate;
};

template <class T, class B>
void check_gemm(const B& backend, mr::Random random, bool in_bf16 = false) {
  const auto extent = [&] {
    return random.chance(0.5) ? random.integer(1, 20) : one_of(random, {31, 32, 48, 65, 130, 257});
  };
  mr::Gemm<T> g{extent(), extent(), extent(), {nullptr, random.chance(0.5)}, {nullptr, random.chance(0.5)}};
  if (random.chance(0.1) && g.rows < 70) g.depth = 1100;
  if (B::shares_host_memory && random.chance(0.15) && g.depth * g.columns < 6000) g.rows += 600;
  g.accumulate = random.chance(0.5);
  INFO(backend.description(), ": ", g.rows, "x", g.columns, "x", g.depth, ", transposed ", g.a.transposed,
       g.b.transposed);
  const Values a = factors(g.rows * g.depth, random, in_bf16);
  const Values b = factors(g.depth * g.columns, random, in_bf16);
  const Values c = test::noise<double>({g.rows * g.columns}, random);
  const Tail tail(g.columns, g.rows * g.columns, random);

  const OnDevice on_a(backend, converted<T>(a));
  const OnDevice on_b(backend, converted<T>(b));
  const OnDevice on_c(backend, converted<T>(c));
  g.a.data = on_a.data();
  g.b.data = on_b.data();
  g.c = on_c.data();
  tail.with<T>(backend, [&](const mr::Epilogue<T>& epilogue) {
    g.epilogue = epilogue;
    backend.gemm(g);
  });
  CHECK(error_of(on_c.host(), tail.after(reference::multiply(g, a, b, c))) < test::tolerance<T>);
}

/// Any geometry, or one of the kinds that have a kernel of their own.
inline mr::Convolution random_convolution(mr::Random& random) {
  const auto window = [&] {
    return mr::Window{random.integer(1, 5), random.integer(1, 3), random.integer(0, 3), random.integer(1, 3)};
  };
  const auto width = [&] { return one_of(random, {1, 2, 3, 7, 8, 12, 16, 17, 33}); };
  mr::Convolution c{
      random.integer(1, 4), random.integer(1, 14), random.integer(1, 14), width(), width(), window(), window()};
  switch (random.integer(0, 8)) {
    case 0:
      c.groups = random.integer(2, 3);
      c.channels *= c.groups;
      c.filters *= c.groups;
      break;
    case 1:
      c.groups = c.filters = c.channels;
      break;
    case 2:
      c = {c.samples, 1, random.integer(200, 1200), random.integer(1, 5), c.filters, {}, c.horizontal};
      break;
    case 3:
    case 4:
      c = {c.samples,
           c.height + 5,
           c.width + 5,
           random.integer(8, 24),
           random.integer(8, 24),
           {3, 1, random.integer(0, 3)},
           {3, 1, random.integer(0, 2)}};
      break;
    case 5:
      c = {c.samples,
           random.integer(1, 2),
           random.integer(60, 330),
           random.integer(16, 35),
           random.integer(16, 20),
           {},
           {one_of(random, {6, 8, 9, 11, 14}), 1, random.integer(0, 7)}};
      c.samples = (c.samples + 1) / 2;
      break;
    default:
      break;
  }
  return c.output_elements() > 0 ? c : random_convolution(random);
}

/// One of those, made smaller, with a depth.
inline mr::Convolution random_volume_convolution(mr::Random& random) {
  mr::Convolution c = random_convolution(random);
  c.samples = std::min<Index>(c.samples, 2);
  c.width = std::min<Index>(c.width, 50);
  c.depth = random.integer(1, 11);
  c.axial = {random.integer(1, 4), one_of(random, {1, 1, 2, 3}), random.integer(0, 2), one_of(random, {1, 1, 2})};
  const Index products = c.output_elements() * c.taps() * c.group_channels();
  return products > 0 && products < 3'000'000 ? c : random_volume_convolution(random);
}

template <class T, class B>
void check_convolution(const std::vector<B>& backends, const mr::Convolution& c, mr::Random random,
                       bool in_bf16 = false) {
  INFO(c.samples, "x", c.height, "x", c.width, "x", c.channels, " to ", c.filters, " in ", c.groups, " groups, by ",
       c.vertical.size, "x", c.horizontal.size, ", stride ", c.vertical.stride, "x", c.horizontal.stride);
  INFO("depth ", c.depth, " by ", c.axial.size, ", stride ", c.axial.stride, ", padding ", c.axial.padding);
  const Values x = factors(c.input_elements(), random, in_bf16);
  const Values w = factors(c.weight_elements(), random, in_bf16);
  const Values dy = factors(c.output_elements(), random, in_bf16);
  const Tail y_tail(c.filters, c.output_elements(), random);
  const Tail dx_tail(c.channels, c.input_elements(), random);

  Values y(dy.shape());
  Values dx(x.shape());
  Values dw = w;  // the weight gradient adds to what is there
  const std::array<const double*, 3> from{x.data(), w.data(), dy.data()};
  reference::for_each_product(c, [x = from[0], w = from[1], dy = from[2], y = y.data(), dx = dx.data(), dw = dw.data()](
                                     Index input, Index weight, Index output) {
    y[output] += x[input] * w[weight];
    dx[input] += dy[output] * w[weight];
    dw[weight] += dy[output] * x[input];
  });

  for (const B& backend : backends) {
    INFO(backend.description());
    const auto on = [&](const Values& values) { return OnDevice(backend, converted<T>(values)); };
    const auto [on_x, on_w, on_dy] = std::array{on(x), on(w), on(dy)};
    const auto [on_y, on_dx, on_dw] = std::array{on(dy), on(x), on(w)};
    y_tail.with<T>(backend, [&](const mr::Epilogue<T>& tail) {
      backend.convolve(c, on_x.data(), on_w.data(), on_y.data(), tail);
    });
    dx_tail.with<T>(backend, [&](const mr::Epilogue<T>& tail) {
      backend.convolve_input_gradient(c, on_dy.data(), on_w.data(), on_dx.data(), tail);
    });
    backend.convolve_weight_gradient(c, on_x.data(), on_dy.data(), on_dw.data());
    CHECK(error_of(on_y.host(), y_tail.after(y)) < test::tolerance<T>);
    CHECK(error_of(on_dx.host(), dx_tail.after(dx)) < test::tolerance<T>);
    CHECK(error_of(on_dw.host(), dw) < test::tolerance<T>);
  }
}

TEST_CASE_TEMPLATE_DEFINE("gemm matches naive loops", B, gemm) {
  for (const B& backend : test::variants_of<B>()) {
    for (unsigned seed = 0; seed < 80; ++seed) check_gemm<float>(backend, mr::Random(seed));
    for (unsigned seed = 100; seed < 140; ++seed) check_gemm<double>(backend, mr::Random(seed));
  }
}

TEST_CASE_TEMPLATE_DEFINE("convolutions and their gradients match naive loops", B, convolutions) {
  const std::vector<B> backends = test::variants_of<B>();
  for (unsigned seed = 0; seed < 240; ++seed) {
    mr::Random random(seed);
    const mr::Convolution c = random_convolution(random);
    seed % 3 == 0 ? check_convolution<double>(backends, c, random) : check_convolution<float>(backends, c, random);
  }
  // Wide enough for several blocks of channels, and long enough for several chunks of the batch.
  const mr::Window same{3, 1, 1};
  for (const mr::Convolution& c : {mr::Convolution{3, 7, 8, 70, 131, same, same},
                                   {9, 23, 24, 9, 8, same, same},
                                   {2, 6, 5, 67, 150, {2, 2, 0}, same},
                                   {40, 9, 10, 3, 5, same, {5, 1, 2}}}) {
    check_convolution<float>(backends, c, mr::Random(0));
  }
}

TEST_CASE_TEMPLATE_DEFINE("convolutions of volumes and their gradients match naive loops", B, volume_convolutions) {
  const std::vector<B> backends = test::variants_of<B>();
  for (unsigned seed = 0; seed < 120; ++seed) {
    mr::Random random(seed);
    const mr::Convolution c = random_volume_convolution(random);
    seed % 3 == 0 ? check_convolution<double>(backends, c, random) : check_convolution<float>(backends, c, random);
  }
  // Several blocks of channels, several chunks of the batch, and a filter of several pieces in each of its slices.
  const mr::Window same{3, 1, 1};
  for (const mr::Convolution& c : {mr::Convolution{1, 7, 8, 35, 37, same, same, 1, 3, same},
                                   {2, 15, 16, 8, 9, same, same, 1, 19, same},
                                   {1, 8, 8, 32, 32, {5, 1, 2}, {5, 1, 2}, 1, 3, {2, 1, 0}}}) {
    check_convolution<float>(backends, c, mr::Random(0));
  }
}

}  // namespace suite
