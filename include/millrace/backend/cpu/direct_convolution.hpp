#pragma once

#include <algorithm>
#include <millrace/backend/cpu/pairing.hpp>
#include <millrace/backend/cpu/patches.hpp>
#include <millrace/backend/cpu/result_writer.hpp>
#include <millrace/backend/cpu/weight_sums.hpp>
#include <utility>

// Computes a convolution as matrix products whose left operand is the image itself, so it needs no im2col copy.
namespace millrace::detail::cpu {

/// Merges the middle depth loop into the inner loop, if the two walk through memory as a single loop would.
template <class T>
void merge_loops(Product<T>& p) {
  if (p.middle.a_step == p.inner.count * p.inner.a_step && p.middle.b_step == p.inner.count * p.inner.b_step) {
    p.inner.count *= p.middle.count;
    p.middle = p.outer_offsets == nullptr ? std::exchange(p.outer, {}) : DepthLoop{};
  }
}

/// Rows are output pixels, columns are output channels, and the depth is taps by input channels.
template <class T>
void correlate_directly(Machine& machine, const Multiplier<T>& multiply, const Correlation& correlation, const T* input,
                        const PackedWeights<T>& packed, T* output, const Epilogue<T>& epilogue,
                        const ResultWriter<T>& writer) {
  const Correlation c = as_volumes(correlation);
  const Index channels = c.input_channels();
  const Index tap_rows = c.z.taps * c.y.taps;
  // Patches are small enough to fit in the second-level cache, and for every thread to get some of them.
  const Index pixels_per_thread = c.written_pixels() / (Index{4} * writer.threads());
  const Patches patches(c, std::clamp<Index>(std::min(16384 / channels, pixels_per_thread), 48, 1024));
  const PerThread<T> padded = machine.per_thread<T>(Scratch::first, patches.input_size());
  const PerThread<Index> offsets = machine.per_thread<Index>(Scratch::offsets, 2 * patches[0].pixels() + tap_rows);

  const auto write = [&](Index task, int thread) {
    const Patch patch = patches[task];
    const PatchInput<T> in = patches.input(patch, input, padded[thread]);
    Index* from = offsets[thread];
    Index* to = from + patch.pixels();
    for (Index slice = 0, pixel = 0; slice < patch.slices.size(); ++slice) {
      const Index z = patch.volume * c.z.output + c.z.place_of(patch.slices.begin + slice);
      for (Index row = 0; row < patch.rows.size(); ++row) {
        const Index start = slice * c.z.stride * in.slice_step + row * c.y.stride * in.row_step;
        const Index line = (z * c.y.output + c.y.place_of(patch.rows.begin + row)) * c.x.output;
        for (Index column = 0; column < patch.columns.size(); ++column, ++pixel) {
          from[pixel] = start + column * c.x.stride * channels;
          to[pixel] = (line + c.x.place_of(patch.columns.begin + column)) * c.pixel_step;
        }
      }
    }
    // The rows of a filter with several slices do not lie evenly apart, so they are listed.
    Index* row_offsets = c.z.taps > 1 && c.x.taps > 0 ? to + patch.pixels() : nullptr;
    for (Index row = 0; row_offsets != nullptr && row < tap_rows; ++row)
      row_offsets[row] = c.input_of(row * c.x.taps, in.slice_step, in.row_step);
    const Index steps = c.groups * multiply.tiles(patch.pixels(), c.outputs);
    Lookahead ahead = patches.next_input(task, input, steps);
    if (c.writes_every_pixel()) {
      const Index next = patches.pixels(patch).end;
      ahead.add_pixels(output, c.output_pixels(), {next, next + patch.pixels()}, c.output_channels(), c.pixel_step,
                       steps);
    }
    for (Index group = 0; group < c.groups; ++group) {
      Product<T> product{.rows = patch.pixels(),
                         .columns = c.outputs,
                         .a = in.data + group * c.inputs,
                         .a_rows = {.table = from},
                         .b = packed.data + group * packed.panels * packed.panel_size,
                         .b_panel_step = packed.panel_size,
                         .c = output + group * c.outputs,
                         .c_rows = {.table = to},
                         .outer = {tap_rows, c.y.tap_step * in.row_step, c.x.taps * c.inputs * packed.width},
                         .middle = {c.x.taps, c.x.tap_step * channels, c.inputs * packed.width},
                         .inner = {c.inputs, 1, packed.width},
                         .epilogue = epilogue.from(group * c.outputs, group * c.outputs),
                         .lookahead = &ahead,
                         .outer_offsets = row_offsets};
      merge_loops(product);
      multiply(product);
    }
  };
  writer.write_parts(patches.count(), write,
                     [&](Index task, PixelVisitor visit) { visit(patches.pixels(patches[task])); });
}

/// Rows are taps by input channels, columns are filters, and the depth is output pixels.
template <class T>
void direct_weight_gradient(Machine& machine, const Multiplier<T>& multiply, const Convolution& convolution,
                            const T* input, const T* output_gradient, T* weight_gradient) {
  const Correlation c = as_volumes(forward_correlation(convolution));
  const Index channels = c.input_channels();
  const Index rows = c.taps() * c.inputs;
  const Index width = multiply.packed_width(c.outputs);
  const Index panels = divide_up(c.outputs, width);
  // A patch's panel of the output gradient stays in the first-level cache while every row is multiplied by it.
  const Patches patches(c, std::clamp<Index>(4096 / width, 96, 256));
  const WeightSums<T> sums(machine, convolution, patches.count() / 4);
  const Index panel_blocks = std::min(panels, divide_up(16, sums.chunks()));  // more tasks where chunks are few
  const PerThread<T> padded = machine.per_thread<T>(Scratch::first, patches.input_size());
  const PerThread<T> packed = machine.per_thread<T>(Scratch::second, patches[0].pixels() * width);
  const PerThread<Index> offsets = machine.per_thread<Index>(Scratch::offsets, rows);

  const auto add_patch = [&](Index number, Index chunk, Interval own_panels, bool accumulate, int thread) {
    const Patch patch = patches[number];
    const PatchInput<T> in = patches.input(patch, input, padded[thread]);
    Index* offset = offsets[thread];
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const Index start = c.input_of(tap, in.slice_step, in.row_step);
      for (Index channel = 0; channel < c.inputs; ++channel) *offset++ = start + channel;
    }
    const Index first_pixel = patches.pixels(patch).begin;
    const Index steps = c.groups * own_panels.size() * multiply.tiles(rows, width);
    Lookahead ahead = patches.next_input(number, input, steps);
    const Index next_output = (first_pixel + patch.pixels()) * c.output_channels();
    ahead.add(output_gradient, convolution.output_elements(),
              {next_output, next_output + patch.pixels() * c.output_channels()}, steps);
    for (Index group = 0; group < c.groups; ++group) {
      for (Index panel = own_panels.begin; panel < own_panels.end; ++panel) {
        const Interval filters = block_of(c.outputs, panel, width);
        const T* gradient = output_gradient + first_pixel * c.output_channels() + group * c.outputs + filters.begin;
        const bool in_place = c.output_channels() == filters.size() && filters.size() == width;
        if (!in_place)
          pack<T>({gradient, c.output_channels(), 1}, patch.pixels(), filters.size(), packed[thread], width);
        multiply({.rows = rows,
                  .columns = filters.size(),
                  .a = in.data + group * c.inputs,
                  .a_rows = {.table = offsets[thread]},
                  .b = in_place ? gradient : packed[thread],
                  .c = sums.matrix(chunk, group) + filters.begin,
                  .c_rows = {sums.row_step()},
                  .outer = {patch.slices.size(), c.z.stride * in.slice_step,
                            patch.rows.size() * patch.columns.size() * width},
                  .middle = {patch.rows.size(), c.y.stride * in.row_step, patch.columns.size() * width},
                  .inner = {patch.columns.size(), c.x.stride * channels, width},
                  .accumulate = accumulate,
                  .lookahead = &ahead});
      }
    }
  };

  machine.run(sums.chunks() * panel_blocks, [&](Index task, int thread) {
    const Index chunk = task / panel_blocks;
    const Interval share = even_share(patches.count(), chunk, sums.chunks());
    for (Index patch = share.begin; patch < share.end; ++patch) {
      add_patch(patch, chunk, even_share(panels, task % panel_blocks, panel_blocks), patch > share.begin, thread);
    }
  });
  sums.add_to(weight_gradient);
}

/// Whether the channel counts are even, and each input is used often enough to repay the cost of rounding it to bf16.
inline bool gains_from_bf16(const Convolution& c) {
  const Index strides = c.axial.stride * c.vertical.stride * c.horizontal.stride;
  const Index uses = c.taps() * std::min(c.group_channels(), c.group_filters()) / strides;
  return c.group_channels() % 2 == 0 && c.group_filters() % 2 == 0 && uses >= 96 &&
         c.output_elements() >= 32 * c.filters;
}

/// The input has its neighbouring channels paired already.
template <std::same_as<float> T>
void correlate_in_bf16(Machine& machine, Correlation c, const T* paired_input, const T* weights, T* output,
                       const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  PackedWeights<T> packed = pack_weights(machine, c, weights);
  packed.data = paired_rows(machine, Scratch::paired_b, packed.data, c.groups * packed.panels * c.taps() * c.inputs,
                            packed.width);
  packed.panel_size /= 2;
  c.inputs /= 2;
  correlate_directly(machine, Multiplier<T>::paired(), c, paired_input, packed, output, epilogue, writer);
}

/// The product's depth also runs over the samples, so each sample is paired with the next sample.
template <std::same_as<float> T>
void weight_gradient_in_bf16(Machine& machine, Convolution c, const T* input, const T* output_gradient, T* gradient) {
  input = paired_rows(machine, Scratch::paired_a, input, c.samples, c.input_elements() / c.samples);
  output_gradient =
      paired_rows(machine, Scratch::paired_b, output_gradient, c.samples, c.output_elements() / c.samples);
  c.samples = divide_up(c.samples, 2);
  direct_weight_gradient(machine, Multiplier<T>::paired(), c, input, output_gradient, gradient);
}

}  // namespace millrace::detail::cpu
