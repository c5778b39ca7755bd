#pragma once

#include <algorithm>
#include <millrace/backend/cpu/long_filter_transforms.hpp>
#include <millrace/backend/cpu/packed_weights.hpp>
#include <millrace/backend/cpu/result_writer.hpp>
#include <millrace/backend/cpu/weight_sums.hpp>
#include <millrace/backend/cpu/winograd_products.hpp>

// Convolves with long one-row filters, using five multiplications in place of nine. The filter is cut into groups of
// three taps, and each group is applied by Winograd's F(3, 3). A group is as long as a tile, so group g of tile j reads
// the transform of tile j + g, and each tile is transformed only once. With a dilation, each phase of a row is a
// signal of its own.
namespace millrace::detail::cpu::long_filters {

inline bool suits(const Convolution& c) {
  const Window& w = c.horizontal;
  const bool saves = 4 * points * divide_up(w.size, tile_size) <= 3 * tile_size * w.size;  // at least a quarter
  const Index least_channels = w.size > tile_size ? 16 : 32;  // One group saves less for the same transforms.
  return !c.is_volumetric() && c.vertical == Window{} && w.stride == 1 && saves && c.groups == 1 &&
         std::min(c.channels, c.filters) >= least_channels && c.output_width() >= std::max<Index>(48, 18 * w.dilation);
}

/// Splits a correlation's outputs into stretches of tiles that stay in cache. Each stretch lies within one phase of one
/// row.
template <class T>
class Stretches {
 public:
  explicit Stretches(const Correlation& c)
      : groups(divide_up(c.x.taps, tile_size)),
        c_(c),
        phases_(c.x.tap_step),
        row_tiles_(divide_up(c.x.count, phases_ * tile_size)),
        per_row_(divide_up(row_tiles_, most_tiles)) {}

  static constexpr Index most_tiles = 48;

  Index count() const { return c_.samples * c_.y.count * per_row_ * phases_; }
  Interval tiles(Index stretch) const { return block_of(row_tiles_, stretch / phases_ % per_row_, most_tiles); }

  Line<const T> input(const T* signal, Index stretch) const {
    return line(signal, stretch, c_.x.origin, c_.x.input, c_.inputs);
  }

  template <class Value>
  Line<Value> output(Value* signal, Index stretch) const {
    return line(signal, stretch, 0, c_.x.output, c_.pixel_step);
  }

  /// The pixels of a stretch, in a signal whose rows have `length` pixels. With a dilation, they are not its own, but
  /// an equal share of those that its phases span.
  Interval pixels(Index stretch, Index length) const {
    const Index row = stretch / phases_ / per_row_ * length;
    const Index first = std::min(tiles(stretch).begin * tile_size * phases_, length);
    const Index span = std::min(tiles(stretch).end * tile_size * phases_, length) - first;
    const Interval share = even_share(span, stretch % phases_, phases_);
    return {row + first + share.begin, row + first + share.end};
  }

  /// Lists what to prefetch: the input of the next stretch, and the output of the stretch `stretch + output_lead`.
  Lookahead ahead(const T* inputs, const T* outputs, Index stretch, Index output_lead, Index steps) const {
    Lookahead result;
    result.add_pixels(inputs, c_.input_pixels(), pixels(stretch + phases_, c_.x.input), c_.inputs, c_.inputs, steps);
    result.add_pixels(outputs, c_.output_pixels(), pixels(stretch + (phases_ > 1 ? phases_ : output_lead), c_.x.output),
                      c_.outputs, c_.pixel_step, steps);
    return result;
  }

  Index groups;

 private:
  template <class Value>
  Line<Value> line(Value* signal, Index stretch, Index origin, Index length, Index pixel_step) const {
    const Index first = origin + stretch % phases_ + tiles(stretch).begin * tile_size * phases_;
    return {signal + stretch / phases_ / per_row_ * length * pixel_step, first * pixel_step,
            tile_size * phases_ * pixel_step, phases_ * pixel_step, length * pixel_step};
  }

  Correlation c_;
  Index phases_;
  Index row_tiles_;
  Index per_row_;
};

template <class T>
Line<T> line_of(const winograd::Planes& planes, T* data) {
  return {data, 0, planes.row_step, planes.step};
}

/// For each point, rows are tiles, columns are output channels, and the depth is groups by input channels.
template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const Weights<T>& weights, T* output,
               const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);
  const Stretches<T> stretches(c);
  const Panels panels = panels_of<T>(machine, c);
  const Index tap_size = c.inputs * panels.width;
  const winograd::Planes filter_planes(panels.count * stretches.groups, tap_size);
  const T* filters = weights.derived(machine, c, WeightForm::long_filters, points * filter_planes.step, [&](T* to) {
    const T* packed = pack_weights(machine, c, Weights<T>{weights.data}).data;
    machine.run(panels.count, [&](Index panel, int /*thread*/) {
      transform<FilterRule, T>(set, {{packed + panel * panels.size, 0, tile_size * tap_size, tap_size, panels.size},
                                     line_of(filter_planes, to + panel * stretches.groups * tap_size),
                                     stretches.groups,
                                     tap_size});
    });
  });

  const winograd::Planes input_planes(stretches.most_tiles + stretches.groups, c.inputs);
  const winograd::Planes output_planes(stretches.most_tiles, round_up(c.outputs, multiply.lanes()));
  const PerThread<T> inputs = machine.per_thread<T>(Scratch::first, points * input_planes.step);
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::second, points * output_planes.step);
  const auto write = [&](Index stretch, int thread) {
    const Index tiles = stretches.tiles(stretch).size();
    transform<InputRule, T>(set, {stretches.input(input, stretch), line_of(input_planes, inputs[thread]),
                                  tiles + stretches.groups - 1, c.inputs});
    Lookahead ahead = stretches.ahead(input, output, stretch, 0, points * panels.count);
    winograd::multiply_points<T>(set, {.rows = tiles,
                                       .columns = c.outputs,
                                       .a = inputs[thread],
                                       .a_planes = input_planes,
                                       .a_row_step = c.inputs,
                                       .b = filters,
                                       .b_planes = filter_planes,
                                       .b_panel_step = stretches.groups * tap_size,
                                       .c = outputs[thread],
                                       .c_planes = output_planes,
                                       .inner = {stretches.groups * c.inputs, 1, panels.width},
                                       .lookahead = &ahead,
                                       .count = points});
    const Line<T> row = stretches.output(output, stretch);
    transform<OutputRule, T>(set, {line_of<const T>(output_planes, outputs[thread]), row, tiles, c.outputs,
                                   epilogue.from(0, row.data - output)});
  };
  writer.write_parts(stretches.count(), write,
                     [&](Index stretch, PixelVisitor visit) { visit(stretches.pixels(stretch, c.x.output)); });
}

/// For each point, rows are groups by input channels, columns are filters, and the depth is tiles.
template <class T>
void weight_gradient(Machine& machine, const Convolution& convolution, const T* input, const T* output_gradient,
                     T* gradient) {
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);
  const Correlation c = forward_correlation(convolution);
  const Stretches<T> stretches(c);
  const WeightSums<T> sums(machine, convolution, stretches.count() / 8);
  const Index rows = stretches.groups * c.inputs;
  const winograd::Planes input_planes(stretches.most_tiles + stretches.groups, c.inputs);
  const winograd::Planes output_planes(stretches.most_tiles, sums.row_step());
  const winograd::Planes total_planes(winograd::padded_rows(rows), sums.row_step());
  const PerThread<T> inputs = machine.per_thread<T>(Scratch::first, points * input_planes.step);
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::second, points * output_planes.step);
  const PerThread<T> totals = machine.per_thread<T>(Scratch::third, points * total_planes.step);
  machine.run(sums.chunks(), [&](Index chunk, int thread) {
    const Interval share = even_share(stretches.count(), chunk, sums.chunks());
    for (Index stretch = share.begin; stretch < share.end; ++stretch) {
      const Index tiles = stretches.tiles(stretch).size();
      transform<InputRule, T>(set, {stretches.input(input, stretch), line_of(input_planes, inputs[thread]),
                                    tiles + stretches.groups - 1, c.inputs});
      transform<OutputGradientRule, T>(
          set, {stretches.output(output_gradient, stretch), line_of(output_planes, outputs[thread]), tiles, c.outputs});
      Lookahead ahead =
          stretches.ahead(input, output_gradient, stretch, 1, points * divide_up(c.outputs, multiply.panel()));
      winograd::multiply_points<T>(set, {.rows = rows,
                                         .columns = sums.row_step(),
                                         .a = inputs[thread],
                                         .a_planes = input_planes,
                                         .a_row_step = 1,
                                         .b = outputs[thread],
                                         .b_planes = output_planes,
                                         .b_panel_step = multiply.panel(),
                                         .c = totals[thread],
                                         .c_planes = total_planes,
                                         .inner = {tiles, c.inputs, output_planes.row_step},
                                         .accumulate = stretch > share.begin,
                                         .lookahead = &ahead,
                                         .count = points});
    }
    const Index tap_size = c.inputs * sums.row_step();
    transform<FilterGradientRule, T>(set,
                                     {{totals[thread], 0, tap_size, total_planes.step},
                                      {sums.matrix(chunk, 0), 0, tile_size * tap_size, tap_size, c.x.taps * tap_size},
                                      stretches.groups,
                                      tap_size});
  });
  sums.add_to(gradient);
}

}  // namespace millrace::detail::cpu::long_filters
