#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/gemm.hpp>
#include <millrace/backend/cpu/source_image.hpp>

// The weight gradient of a wide layer, as a plain matrix product whose result has the weights' own layout. Rows are
// filters, columns are taps by input channels, and the depth is output pixels. So it needs no partial sums and no
// transposition, which would cost more than unfolding the input does.
namespace millrace::detail::cpu::unfolded {

inline bool suits(const Convolution& c) {
  if (c.groups != 1) return false;
  return c.taps() == 1 ? c.filters >= 64 && c.weight_elements() >= 16384
                       : c.filters >= 128 && c.weight_elements() >= 262144;
}

/// Copies the inputs under one output pixel's taps, with zeros for the padding.
template <class T>
void unfold(const Correlation& c, const SourceImage<T>& input, Index pixel, T* to) {
  const Index row = pixel / c.x.count;
  const Index slice = row / c.y.count;
  for (Index tap = 0; tap < c.taps(); ++tap, to += c.inputs) {
    const Index z = c.z.input_at(slice % c.z.count, tap / (c.x.taps * c.y.taps));
    const Index y = c.y.input_at(row % c.y.count, tap / c.x.taps % c.y.taps);
    const Index x = c.x.input_at(pixel % c.x.count, tap % c.x.taps);
    if (c.z.holds({z, z + 1}) && c.y.holds({y, y + 1}) && c.x.holds({x, x + 1})) {
      const Index line = (slice / c.z.count * c.z.input + z) * c.y.input + y;
      input.copy(input.data + (line * c.x.input + x) * c.inputs, 1, c.inputs, to);
    } else {
      std::fill_n(to, c.inputs, T{});
    }
  }
}

template <class T>
void weight_gradient(Machine& machine, const Correlation& c, const SourceImage<T>& input, const T* output_gradient,
                     T* gradient) {
  const Index columns = c.taps() * c.inputs;
  const auto add_product = [&](Interval pixels, const T* unfolded) {
    gemm(machine, Multiplier<T>::of(machine.instruction_set()),
         Gemm<T>{c.outputs,
                 columns,
                 pixels.size(),
                 {output_gradient + pixels.begin * c.outputs, true},
                 {unfolded},
                 gradient,
                 true});
  };
  if (c.is_pointwise() && input.loader == nullptr) return add_product({0, c.output_pixels()}, input.data);

  constexpr Index round_elements = Index{1} << 21;
  const Index rounds = divide_up(c.output_pixels(), std::max<Index>(512, round_elements / columns));
  T* const unfolded = machine.shared<T>(Scratch::transformed, divide_up(c.output_pixels(), rounds) * columns);
  for (Index round = 0; round < rounds; ++round) {
    const Interval pixels = even_share(c.output_pixels(), round, rounds);
    machine.run(divide_up(pixels.size(), 16), [&](Index task, int) {
      const Interval rows = block_of(pixels.size(), task, 16);
      for (Index row = rows.begin; row < rows.end; ++row)
        unfold(c, input, pixels.begin + row, unfolded + row * columns);
    });
    add_product(pixels, unfolded);
  }
}

}  // namespace millrace::detail::cpu::unfolded
