#pragma once

#include <algorithm>
#include <millrace/backend/cpu/packed_weights.hpp>
#include <millrace/backend/cpu/result_writer.hpp>
#include <millrace/backend/cpu/weight_sums.hpp>
#include <millrace/backend/cpu/winograd_products.hpp>
#include <millrace/backend/cpu/winograd_tiling.hpp>
#include <millrace/backend/cpu/winograd_transforms.hpp>

// 3x3 convolution with a quarter of the multiplications. A block of tiles is transformed, multiplied and transformed
// back before the next one starts, so that it stays in cache. The pieces of any other filter are summed as further
// input channels would be, and so are the slices of a volume's filter.
namespace millrace::detail::cpu::winograd {

/// Whether Winograd's algorithm has clearly less work than direct convolution. The rule is fixed, not timed, so that
/// runs are reproducible. It counts the products that are wasted where tiles extend past the image, and the transforms,
/// which outweigh the saving if the channels or the tiles are few.
inline bool suits(const Correlation& c) {
  if (c.groups != 1 || c.z.stride != 1 || c.z.output_step != 1 || c.outputs < 8) return false;
  if (!AxisPieces::can_cut(c.y) || !AxisPieces::can_cut(c.x)) return false;
  // What a transform costs for one channel, in multiplications.
  constexpr double input_cost = 260;
  constexpr double output_cost = 200;
  constexpr double filter_cost = 120;
  const auto real = [](Index count) { return static_cast<double>(count); };
  const Pieces pieces(c);
  const double pairs = real(c.z.taps * c.inputs * c.outputs);
  const double each_tile = real(pieces.products()) * pairs + input_cost * real(pieces.count() * round_up(c.inputs, 8)) +
                           output_cost * real(c.outputs);
  const double work = real(c.z.count * Tiling(c).count()) * each_tile + filter_cost * real(pieces.count()) * pairs;
  return work <= 0.75 * real(c.written_pixels() * c.y.taps * c.x.taps) * pairs;
}

/// The weight's gradient transforms the output's gradient again for each piece, which a few channels cannot repay.
inline bool suits_weight_gradient(const Correlation& c) { return c.inputs >= 8; }

/// Filters that do not fit in a core's cache are read again for each block, so blocks are then larger. If there are few
/// blocks, they are sized so that each thread gets the same number.
inline Index tiles_in_a_block(Index tiles, std::size_t filter_bytes, int threads) {
  const Index most = filter_bytes > (std::size_t{1} << 20U) ? 48 : 24;
  const Index blocks = round_up(divide_up(tiles, most), threads);
  return blocks > Index{8} * threads ? most : std::max<Index>(divide_up(tiles, blocks), 6);
}

/// For each point, rows are tiles, columns are output channels, and the depth is the input channels of each piece
/// of each slice of the filter.
template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const Weights<T>& weights, T* output,
               const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);

  const Panels panels = panels_of<T>(machine, c);
  const Index tap_size = c.inputs * panels.width;
  const Pieces pieces(c);
  const Index all_pieces = c.z.taps * pieces.count();
  const Planes filter_planes(panels.count, all_pieces * tap_size);
  // Transformed filters take four times the memory of the weights, so the large ones of volumes are not kept.
  const Weights<T> kept{weights.data, filter_planes.size() <= Index{1} << 22 ? weights.cache : nullptr};
  const T* filters = kept.derived(machine, c, WeightForm::winograd, filter_planes.size(), [&](T* to) {
    const T* packed = pack_weights(machine, c, Weights<T>{weights.data}).data;
    const Transformer<T, FilterRule> transform_filter(set);
    machine.run(panels.count * all_pieces, [&](Index task, int) {
      const Index panel = task / all_pieces;
      const Index piece = task % all_pieces;
      transform_filter(pieces.square(packed + panel * panels.size, piece, tap_size),
                       pieces.needed_of(filter_planes.square(to + piece * tap_size, panel), piece), tap_size);
    });
  });

  const Tiling tiling(c);
  const std::size_t filter_bytes = to_size(filter_planes.size()) * sizeof(T);
  const Blocks blocks(c, tiling.count(), tiles_in_a_block(c.z.count * tiling.count(), filter_bytes, writer.threads()));
  // Transforms write whole vectors, so they may write past the end of a piece. The pieces are therefore written in
  // order, and each overwrites the excess of the previous piece.
  const Index written = (pieces.count() - 1) * c.inputs + round_up(c.inputs, multiply.lanes());
  const Index rows = blocks.under(blocks[0]).rows();
  const Planes planes(rows + padded_rows(1), round_up(std::max(written, c.outputs), multiply.lanes()));
  // Each point's product overwrites the previous point's input, which is still in cache.
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::first, planes.size() + planes.step);
  const PerThread<T> inputs{outputs.base + planes.step, outputs.stride};
  const Transformer<T, InputRule> transform_input(set);
  const Transformer<T, OutputRule> transform_output(set);

  const auto write = [&](Index task, int thread) {
    const Block block = blocks[task];
    const Interval tiles = block.tiles;
    for (Index piece = 0; piece < pieces.count(); ++piece) {
      const Shift shift = pieces.shift(piece);
      const Square<T> to = pieces.needed_of(planes.square(inputs[thread] + piece * c.inputs, 0), piece);
      tiling.for_each(blocks.under(block), [&](Index row, Index slice, const Tiling::Place& place) {
        transform_input(tiling.input(input, slice, place, shift), to.moved(row * planes.row_step), c.inputs);
      });
    }
    Lookahead ahead;
    const Index steps = points * panels.count;
    tiling.fetch_input(ahead, input, {tiles.end, tiles.end + tiles.size()}, steps);
    for (const T* alike : {static_cast<const T*>(output), epilogue.added, epilogue.gate}) {
      if (alike != nullptr) tiling.fetch_output(ahead, alike, tiles, steps);
    }
    multiply_points<T>(set,
                       {.rows = block.rows(),
                        .columns = c.outputs,
                        .a = inputs[thread],
                        .a_planes = planes,
                        .a_row_step = planes.row_step,
                        .b = filters,
                        .b_planes = filter_planes,
                        .b_panel_step = filter_planes.row_step,
                        .c = outputs[thread],
                        .c_planes = planes,
                        .repeats = pieces.counts(),
                        .outer = {c.z.taps, c.z.tap_step * tiles.size() * planes.row_step, pieces.count() * tap_size},
                        .middle = {1, pieces.across() * c.inputs, pieces.across() * tap_size},
                        .inner = {c.inputs, 1, panels.width},
                        .lookahead = &ahead});
    tiling.for_each(block, [&](Index row, Index slice, const Tiling::Place& place) {
      transform_output(planes.square<const T>(outputs[thread], row), tiling.output(output, slice, place), c.outputs,
                       epilogue);
    });
  };
  writer.write_parts(blocks.count(), write, [&](Index task, PixelVisitor visit) {
    const Block block = blocks[task];
    for (Index slice = block.slices.begin; slice < block.slices.end; ++slice)
      tiling.pixels_of(block.tiles, slice, visit);
  });
}

/// For each point, rows are the input channels of each slice of the filter, columns are filters, and the depth is
/// tiles. A task sums one chunk of the tiles for one piece, and one block of the channels and filters.
template <class T>
void weight_gradient(Machine& machine, const Convolution& convolution, const T* input, const T* output_gradient,
                     T* gradient) {
  constexpr Index block_rows = 32;
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);
  const Correlation c = forward_correlation(convolution);
  const Index side = c.z.taps == 1 ? 64 : 32;  // channels and filters in a block
  const Tiling tiling(c);
  const Index all_rows = c.z.count * tiling.count();
  const WeightSums<T> sums(machine, convolution, all_rows / (4 * block_rows));
  const Blocks blocks(c, tiling.count(), divide_up(all_rows, round_up(divide_up(all_rows, block_rows), sums.chunks())));
  const Pieces pieces(c);
  const Index channel_blocks = divide_up(c.inputs, side);
  const Index filter_blocks = divide_up(c.outputs, side);

  const Planes input_planes(blocks.under(blocks[0]).rows(),
                            padded_rows(round_up(std::min(c.inputs, side), multiply.lanes())));
  const Planes output_planes(blocks[0].rows(), round_up(std::min(c.outputs, side), multiply.lanes()));
  const Planes total_planes(c.z.taps * input_planes.row_step, output_planes.row_step);
  const PerThread<T> inputs = machine.per_thread<T>(Scratch::first, input_planes.size());
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::second, output_planes.size());
  const PerThread<T> totals = machine.per_thread<T>(Scratch::third, total_planes.size());
  const Transformer<T, InputRule> transform_input(set);
  const Transformer<T, OutputGradientRule> transform_output(set);
  const Transformer<T, FilterGradientRule> transform_total(set);

  machine.run(sums.chunks() * pieces.count() * channel_blocks * filter_blocks, [&](Index task, int thread) {
    const Index chunk = task / (pieces.count() * channel_blocks * filter_blocks);
    const Index piece = task / (channel_blocks * filter_blocks) % pieces.count();
    const Shift shift = pieces.shift(piece);
    const Square<T> to = pieces.needed_of(input_planes.square(inputs[thread], 0), piece);
    const Interval channels = block_of(c.inputs, task / filter_blocks % channel_blocks, side);
    const Interval filters = block_of(c.outputs, task % filter_blocks, side);
    const Interval share = even_share(blocks.count(), chunk, sums.chunks());

    for (Index number = share.begin; number < share.end; ++number) {
      const Block block = blocks[number];
      tiling.for_each(blocks.under(block), [&](Index row, Index slice, const Tiling::Place& place) {
        transform_input(tiling.input(input + channels.begin, slice, place, shift),
                        to.moved(row * input_planes.row_step), channels.size());
      });
      tiling.for_each(block, [&](Index row, Index slice, const Tiling::Place& place) {
        transform_output(tiling.output(output_gradient + filters.begin, slice, place),
                         output_planes.square(outputs[thread], row), filters.size());
      });
      Lookahead ahead;
      const Index steps = points * divide_up(filters.size(), multiply.panel());
      const Interval next{block.tiles.end, block.tiles.end + block.tiles.size()};
      if (channel_blocks == 1) tiling.fetch_input(ahead, input, next, steps);
      if (filter_blocks == 1) tiling.fetch_output(ahead, output_gradient, next, steps);
      for (Index tap = 0; tap < c.z.taps; ++tap) {
        multiply_points<T>(set, {.rows = channels.size(),
                                 .columns = filters.size(),
                                 .a = inputs[thread] + tap * c.z.tap_step * block.tiles.size() * input_planes.row_step,
                                 .a_planes = input_planes,
                                 .a_row_step = 1,
                                 .b = outputs[thread],
                                 .b_planes = output_planes,
                                 .b_panel_step = multiply.panel(),
                                 .c = totals[thread] + tap * input_planes.row_step * total_planes.row_step,
                                 .c_planes = total_planes,
                                 .repeats = pieces.counts(piece),
                                 .inner = {block.rows(), input_planes.row_step, output_planes.row_step},
                                 .accumulate = number > share.begin,
                                 .lookahead = &ahead});
      }
    }

    for (Index tap = 0; tap < c.z.taps; ++tap) {
      for (Index row = 0; row < channels.size(); ++row) {
        T* first_tap = sums.matrix(chunk, 0) + (channels.begin + row) * sums.row_step() + filters.begin;
        transform_total(total_planes.square<const T>(totals[thread], tap * input_planes.row_step + row),
                        pieces.square(first_tap, tap * pieces.count() + piece, c.inputs * sums.row_step()),
                        filters.size());
      }
    }
  });
  sums.add_to(gradient);
}

}  // namespace millrace::detail::cpu::winograd
