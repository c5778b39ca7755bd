#pragma once

#include <algorithm>
#include <millrace/backend/cpu/packed_weights.hpp>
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

/// How a direct correlation is shared out: in patches, and if those are too few, also in blocks of output channels.
struct DirectTasks {
  Index pixels;  ///< in a patch
  Index least_count;
};

/// A patch's input and output fit in the second-level cache. Small weights stay there too, so the patches shrink until
/// every thread gets some. Large weights are read again for each patch, so the threads split the weights instead. A
/// reducer needs whole pixels.
inline DirectTasks direct_tasks(const Correlation& c, const Panels& panels, int threads, bool has_reducer) {
  constexpr Index large_weights = 65536;  // These three count elements.
  constexpr Index beside_large_weights = 32768;
  constexpr Index beside_small_weights = 16384;
  const Index wanted = threads > 1 ? Index{4} * threads : 1;
  if (c.groups == 1 && panels.count * panels.size > large_weights && !has_reducer)
    return {std::clamp<Index>(beside_large_weights / c.inputs, 72, 240), wanted};
  const Index fitting = beside_small_weights / std::max(c.input_channels(), c.output_channels());
  return {std::clamp<Index>(std::min(fitting, c.written_pixels() / wanted), 48, 1024), 1};
}

/// Rows are output pixels, columns are output channels, and the depth is taps by input channels.
template <class T>
void correlate_directly(Machine& machine, const Multiplier<T>& multiply, const Correlation& correlation,
                        const SourceImage<T>& input, const PackedWeights<T>& packed, T* output,
                        const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  const Correlation c = as_volumes(correlation);
  const Index channels = c.input_channels();
  const Index tap_rows = c.z.taps * c.y.taps;
  const Panels& panels = packed.panels;
  const DirectTasks tasks = direct_tasks(c, panels, writer.threads(), writer.reduces());
  const Patches patches(c, tasks.pixels);
  const Index column_blocks = std::min(panels.count, divide_up(tasks.least_count, patches.count()));
  const PerThread<T> padded = machine.per_thread<T>(Scratch::first, patches.input_size());
  const PerThread<Index> offsets = machine.per_thread<Index>(Scratch::offsets, 2 * patches[0].pixels() + tap_rows);

  const auto write = [&](Index task, int thread) {
    const Index number = task % patches.count();
    const Patch patch = patches[number];
    const Interval own_panels = even_share(panels.count, task / patches.count(), column_blocks);
    const Interval columns{own_panels.begin * panels.width, std::min(own_panels.end * panels.width, c.outputs)};
    const PatchInput<T> in = patches.input(patch, input, padded[thread]);
    const PatchRows rows = rows_of(c, patch, in, offsets[thread]);
    // The rows of a filter with several slices do not lie evenly apart, so they are listed.
    Index* row_offsets = c.z.taps > 1 && c.x.taps > 0 ? offsets[thread] + 2 * patch.pixels() : nullptr;
    for (Index row = 0; row_offsets != nullptr && row < tap_rows; ++row)
      row_offsets[row] = c.input_of(row * c.x.taps, in.slice_step, in.row_step);
    const Index steps = c.groups * multiply.tiles(patch.pixels(), columns.size());
    Lookahead ahead = patches.next_input(number, input.data, steps);
    const Index next = patches.pixels(patch).end;
    for (const T* alike : {static_cast<const T*>(output), epilogue.added, epilogue.gate}) {
      if (alike == nullptr || !c.writes_every_pixel()) continue;
      ahead.add_pixels(alike + columns.begin, c.output_pixels(), {next, next + patch.pixels()},
                       c.groups * columns.size(), c.pixel_step, steps);
    }
    for (Index group = 0; group < c.groups; ++group) {
      const Index first_output = group * c.outputs + columns.begin;
      const Index corner = rows.first_output + first_output;
      Product<T> product{.rows = patch.pixels(),
                         .columns = columns.size(),
                         .a = in.data + group * c.inputs,
                         .a_rows = rows.inputs,
                         .b = packed.data + (group * panels.count + own_panels.begin) * panels.size,
                         .b_panel_step = panels.size,
                         .c = output + corner,
                         .c_rows = rows.outputs,
                         .outer = {tap_rows, c.y.tap_step * in.row_step, c.x.taps * c.inputs * panels.width},
                         .middle = {c.x.taps, c.x.tap_step * channels, c.inputs * panels.width},
                         .inner = {c.inputs, 1, panels.width},
                         .epilogue = epilogue.from(first_output, corner),
                         .lookahead = &ahead,
                         .outer_offsets = row_offsets};
      merge_loops(product);
      multiply(product);
    }
  };
  writer.write_parts(patches.count() * column_blocks, write,
                     [&](Index task, PixelVisitor visit) { visit(patches.pixels(patches[task])); });
}

/// Rows are taps by input channels, columns are filters, and the depth is output pixels.
template <class T>
void direct_weight_gradient(Machine& machine, const Multiplier<T>& multiply, const Convolution& convolution,
                            const SourceImage<T>& input, const T* output_gradient, T* weight_gradient) {
  const Correlation c = as_volumes(forward_correlation(convolution));
  const Index channels = c.input_channels();
  const Index rows = c.taps() * c.inputs;
  const Index width = multiply.packed_width(c.outputs);
  const Index panels = divide_up(c.outputs, width);
  // A patch's panel of the output gradient stays in the first-level cache while every row is multiplied by it. A
  // narrow pointwise layer does little arithmetic for each element that it reads, so its patches are smaller still, to
  // keep the bursts of prefetches short.
  const Index reuse = c.is_pointwise() ? c.inputs * c.outputs / (c.inputs + c.outputs) : 256;
  const Patches patches(c, std::clamp<Index>(5 * reuse, 48, std::clamp<Index>(4096 / width, 96, 256)));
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
    Lookahead ahead = patches.next_input(number, input.data, steps);
    const Index next_output = (first_pixel + patch.pixels()) * c.output_channels();
    ahead.add(output_gradient, convolution.output_elements(),
              {next_output, next_output + patch.pixels() * c.output_channels()}, steps);
    for (Index group = 0; group < c.groups; ++group) {
      for (Index panel = own_panels.begin; panel < own_panels.end; ++panel) {
        const Interval filters = block_of(c.outputs, panel, width);
        const T* gradient = output_gradient + first_pixel * c.output_channels() + group * c.outputs + filters.begin;
        // Packing keeps the panel in the first-level cache, which does not pay if only a few tiles read it.
        const bool in_place = filters.size() == width && (c.output_channels() == width || rows <= 48);
        const Index step = in_place ? c.output_channels() : width;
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
                            patch.rows.size() * patch.columns.size() * step},
                  .middle = {patch.rows.size(), c.y.stride * in.row_step, patch.columns.size() * step},
                  .inner = {patch.columns.size(), c.x.stride * channels, step},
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
void correlate_in_bf16(Machine& machine, Correlation c, const T* paired_input, const Weights<T>& weights, T* output,
                       const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  PackedWeights<T> packed = pack_weights(machine, c, weights);
  packed.data = paired_rows(machine, Scratch::paired_b, packed.data,
                            c.groups * packed.panels.count * c.taps() * c.inputs, packed.panels.width);
  packed.panels.size /= 2;
  c.inputs /= 2;
  correlate_directly(machine, Multiplier<T>::paired(), c, SourceImage<T>{paired_input}, packed, output, epilogue,
                     writer);
}

/// The product's depth also runs over the samples, so each sample is paired with the next sample.
template <std::same_as<float> T>
void weight_gradient_in_bf16(Machine& machine, Convolution c, const T* input, const T* output_gradient, T* gradient) {
  input = paired_rows(machine, Scratch::paired_a, input, c.samples, c.input_elements() / c.samples);
  output_gradient =
      paired_rows(machine, Scratch::paired_b, output_gradient, c.samples, c.output_elements() / c.samples);
  c.samples = divide_up(c.samples, 2);
  direct_weight_gradient(machine, Multiplier<T>::paired(), c, SourceImage<T>{input}, output_gradient, gradient);
}

}  // namespace millrace::detail::cpu
