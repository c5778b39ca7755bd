#pragma once

#include <algorithm>
#include <millrace/backend/cpu/direct_convolution.hpp>

// Convolutions to a few channels, such as the last layer of a network that makes a picture. Vectors along the output
// channels would be nearly empty, so these kernels arrange the same sums along other axes.
namespace millrace::detail::cpu::few_outputs {

inline bool has_few_outputs(const Correlation& c) {
  return c.groups == 1 && c.outputs <= 4 && c.inputs >= 8 && c.taps() >= 4 && c.z.is_pointwise() && c.y.stride == 1 &&
         c.x.stride == 1;
}

/// Neighbouring bands of rows repeat some products, so a band is several times as high as the filter.
inline Index band_height(const Correlation& c) {
  return std::max(4 * c.y.under({0, 1}).size(), divide_up(256, c.x.input));
}

/// The most input pixels under a band.
inline Index band_pixels(const Correlation& c) {
  return std::min(c.y.under({0, band_height(c)}).size(), c.y.input) * c.x.input;
}

/// Each thread holds the products of a band, so those must not be too many.
inline bool suits(const Correlation& c) {
  return has_few_outputs(c) && band_pixels(c) * c.taps() * c.outputs <= Index{1} << 20;
}

/// Writes one row of outputs. `products` has the products of each input pixel with each tap, from the row `top` on.
template <class T>
struct AddTaps {
  const Correlation* shape;
  const T* products;
  Index top;
  Index pixel_step;  // in `products`
  T* output;
  Epilogue<T> epilogue;

  template <class Isa>
  MILLRACE_INLINE static void run(const AddTaps* shared, Index image, Index y) {
    const AddTaps own = *shared;  // copies, which no store can alias
    const Correlation c = *own.shape;
    const Index line = (image * c.y.output + c.y.place_of(y)) * c.x.output;
    for (Index x = 0; x < c.x.count; ++x) {
      for_each_vector<typename Isa::template PackOf<T>, AddTaps>(c.outputs, own, c, y, x,
                                                                 (line + c.x.place_of(x)) * c.pixel_step);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const AddTaps& at, const Correlation& c, Index y,
                                     Index x, Index pixel) {
    using V = ValueOf<decltype(lanes)>;
    V sum(0);
    for (Index i = 0; i < c.y.taps; ++i) {
      const Index row = c.y.input_at(y, i);
      if (!c.y.holds({row, row + 1})) continue;
      const T* tap = at.products + (row - at.top) * c.x.input * at.pixel_step + i * c.x.taps * c.outputs + channel;
      for (Index j = 0; j < c.x.taps; ++j, tap += c.outputs) {
        const Index column = c.x.input_at(x, j);
        if (c.x.holds({column, column + 1})) sum += V::load(tap + column * at.pixel_step);
      }
    }
    lanes.store(at.output + pixel + channel, at.epilogue(lanes, sum, channel, pixel + channel));
  }
};

/// Multiplies each input pixel by all the taps: rows are input pixels, columns are taps by output channels, and the
/// depth is input channels. Each output then adds up its taps' products.
template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const Weights<T>& weights, T* output,
               const Epilogue<T>& epilogue) {
  const Multiplier<T>& multiply = Multiplier<T>::of(machine.instruction_set());
  const Index columns = round_up(c.taps() * c.outputs, multiply.lanes());
  const T* by_input = weights.derived(machine, c, WeightForm::by_input, c.inputs * columns, [&](T* to) {
    std::fill_n(to, c.inputs * columns, T{});
    for (Index column = 0; column < c.taps() * c.outputs; ++column) {
      const T* from = weights.data + c.weight_of(column / c.outputs) + column % c.outputs * c.output_step;
      for (Index i = 0; i < c.inputs; ++i) to[i * columns + column] = from[i * c.input_step];
    }
  });
  const Index bands = divide_up(c.y.count, band_height(c));
  const PerThread<T> products = machine.per_thread<T>(Scratch::first, (band_pixels(c) + 1) * columns);
  const auto add_taps = compiled<AddTaps<T>, const AddTaps<T>*, Index, Index>(machine.instruction_set());
  machine.run(c.samples * c.z.count * bands, [&](Index task, int thread) {
    const Index image = task / bands;
    const Interval rows = even_share(c.y.count, task % bands, bands);
    const Index top = std::clamp<Index>(c.y.under(rows).begin, 0, c.y.input);
    const Index pixels = (std::clamp(c.y.under(rows).end, top, c.y.input) - top) * c.x.input;
    for (Index first = 0; first < pixels; first += 48) {  // These inputs stay in cache for all the panels.
      multiply({.rows = std::min<Index>(48, pixels - first),
                .columns = columns,
                .a = input + ((image * c.y.input + top) * c.x.input + first) * c.inputs,
                .a_rows = {c.inputs},
                .b = by_input,
                .b_panel_step = multiply.panel(),
                .c = products[thread] + first * columns,
                .c_rows = {columns},
                .inner = {c.inputs, 1, columns}});
    }
    const AddTaps<T> work{&c, products[thread], top, columns, output, epilogue};
    for (Index y = rows.begin; y < rows.end; ++y) add_taps(&work, image, y);
  });
}

inline bool suits_weight_gradient(const Convolution& c) {
  return has_few_outputs(forward_correlation(c)) && c.vertical.padding < c.vertical.reach() &&
         c.horizontal.padding < c.horizontal.reach();
}

/// Swaps the roles of the input and the output's gradient. That gives the same sums, with the channels and the filters
/// exchanged and the taps reversed.
template <class T>
void weight_gradient(Machine& machine, const Convolution& c, const T* input, const T* output_gradient, T* gradient) {
  const auto reversed = [](Window window) {
    window.padding = window.reach() - 1 - window.padding;
    return window;
  };
  const Convolution swapped{c.samples * c.depth, c.output_height(),    c.output_width(),      c.filters,
                            c.channels,          reversed(c.vertical), reversed(c.horizontal)};
  T* sums = machine.shared<T>(Scratch::transformed, c.weight_elements());
  std::fill_n(sums, c.weight_elements(), T{});
  direct_weight_gradient(machine, Multiplier<T>::of(machine.instruction_set()), swapped, {output_gradient}, input,
                         sums);
  for (Index channel = 0; channel < c.channels; ++channel) {
    for (Index tap = c.taps(); tap-- > 0;) {
      for (Index filter = 0; filter < c.filters; ++filter)
        gradient[(filter * c.taps() + tap) * c.channels + channel] += *sums++;
    }
  }
}

}  // namespace millrace::detail::cpu::few_outputs
