#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/result_writer.hpp>
#include <millrace/backend/cpu/weight_sums.hpp>
#include <millrace/backend/cpu/winograd_tiling.hpp>
#include <millrace/backend/cpu/winograd_transforms.hpp>
#include <numeric>

// 3x3 convolution with a quarter of the multiplications. A block of tiles is transformed, multiplied
// and transformed back before the next one starts, so that it stays in cache. A larger filter is a sum of 3x3 pieces,
// each over a shifted input, and the pieces are summed as further input channels would be. So are the slices of
// a volume's filter.
namespace millrace::detail::cpu::winograd {

/// Whether to use Winograd's algorithm. The rule is fixed, not timed, so that runs are reproducible. With few channels
/// the transforms cost more than they save, and with few tiles the filter transform does. The multiplications must be
/// at least halved, counting those wasted where tiles and pieces extend past the image and the filter.
inline bool suits(const Convolution& c) {
  const auto plain = [](const Window& w) { return w.size >= filter_size && w.stride == 1 && w.dilation == 1; };
  if (!plain(c.vertical) || !plain(c.horizontal) || c.axial.stride != 1 || c.groups != 1) return false;
  const Index pieces = Pieces(c.vertical.size, c.horizontal.size).count();
  if (std::min(c.channels, c.filters) < (pieces == 1 ? 8 : 32)) return false;
  const Index tiles = divide_up(c.output_height(), output_size) * divide_up(c.output_width(), output_size);
  const Index direct_products = c.output_height() * c.output_width() * c.vertical.size * c.horizontal.size;
  return c.samples * c.output_depth() * tiles >= 8 && 2 * tiles * pieces * points <= direct_products;
}

/// 36 matrices of the same size, one for each point of the transform.
struct Planes {
  /// The planes are an odd number of cache lines apart. Otherwise all 36 would compete for the same few cache sets.
  Planes(Index rows, Index columns) : row_step(columns), step((divide_up(rows * columns, 16) | 1) * 16) {}

  Index size() const { return points * step; }

  /// The same row of every plane.
  template <class T>
  Square<T> square(T* data, Index row) const {
    return {data, row * row_step, input_size * step, step};
  }

  Index row_step;
  Index step;
};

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
void correlate(Machine& machine, const Correlation& c, const T* input, const T* weights, T* output,
               const Epilogue<T>& epilogue, const ResultWriter<T>& writer) {
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);

  const PackedWeights<T> packed = pack_weights(machine, c, weights);
  const Index tap_size = c.inputs * packed.width;
  const Pieces pieces(c.y.taps, c.x.taps);
  const Index all_pieces = c.z.taps * pieces.count();
  const Planes filter_planes(packed.panels, all_pieces * tap_size);
  T* filters = machine.shared<T>(Scratch::transformed, filter_planes.size());
  const Transformer<T, FilterRule> transform_filter(set);
  machine.run(packed.panels * all_pieces, [&](Index task, int) {
    const Index panel = task / all_pieces;
    const Index piece = task % all_pieces;
    transform_filter(pieces.square<const T>(packed.data + panel * packed.panel_size, piece, tap_size),
                     filter_planes.square(filters + piece * tap_size, panel), tap_size);
  });

  const Tiling tiling(c);
  const std::size_t filter_bytes = to_size(filter_planes.size()) * sizeof(T);
  const Blocks blocks(c, tiling.count(), tiles_in_a_block(c.z.count * tiling.count(), filter_bytes, writer.threads()));
  // Transforms write whole vectors, so they may write past the end of a piece. The pieces are therefore written in
  // order, and each overwrites the excess of the previous piece.
  const Index written = (pieces.count() - 1) * c.inputs + round_up(c.inputs, multiply.lanes());
  const Planes planes(blocks.under(blocks[0]).rows(), round_up(std::max(written, c.outputs), multiply.lanes()));
  // Each point's product overwrites the previous point's input, which is still in cache.
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::first, planes.size() + planes.step);
  const PerThread<T> inputs{outputs.base + planes.step, outputs.stride};
  const Transformer<T, InputRule> transform_input(set);
  const Transformer<T, OutputRule> transform_output(set);

  const auto write = [&](Index task, int thread) {
    const Block block = blocks[task];
    const Interval tiles = block.tiles;
    for (Index piece = 0; piece < pieces.count(); ++piece) {
      const Index top = pieces.top(piece);
      const Index left = pieces.left(piece);
      tiling.for_each(blocks.under(block), [&](Index row, Index slice, const Tiling::Place& place) {
        transform_input(tiling.input(input, slice, place.shifted(top, left)),
                        planes.square(inputs[thread] + piece * c.inputs, row), c.inputs);
      });
    }
    Lookahead ahead;
    const Index steps = points * multiply.tiles(block.rows(), c.outputs);
    tiling.fetch_input(ahead, input, {tiles.end, tiles.end + tiles.size()}, steps);
    for (const T* alike : {static_cast<const T*>(output), epilogue.added, epilogue.gate}) {
      if (alike != nullptr) tiling.fetch_output(ahead, alike, tiles, steps);
    }
    Product<T> product{.rows = block.rows(),
                       .columns = round_up(c.outputs, multiply.lanes()),
                       .a_rows = {planes.row_step},
                       .b_panel_step = filter_planes.row_step,
                       .c_rows = {planes.row_step},
                       .middle = {c.z.taps, c.z.tap_step * tiles.size() * planes.row_step, pieces.count() * tap_size},
                       .inner = {pieces.count() * c.inputs, 1, packed.width},
                       .lookahead = &ahead};
    for (Index point = 0; point < points; ++point) {
      product.a = inputs[thread] + point * planes.step;
      product.b = filters + point * filter_planes.step;
      product.c = outputs[thread] + point * planes.step;
      multiply(product);
    }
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
  const Pieces pieces(c.y.taps, c.x.taps);
  const Index channel_blocks = divide_up(c.inputs, side);
  const Index filter_blocks = divide_up(c.outputs, side);

  const Planes input_planes(blocks.under(blocks[0]).rows(), round_up(std::min(c.inputs, side), multiply.lanes()));
  const Planes output_planes(blocks[0].rows(), round_up(std::min(c.outputs, side), multiply.lanes()));
  const Planes total_planes(c.z.taps * input_planes.row_step, output_planes.row_step);
  const PerThread<T> inputs = machine.per_thread<T>(Scratch::first, input_planes.size());
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::second, output_planes.size());
  const PerThread<T> totals = machine.per_thread<T>(Scratch::third, total_planes.size());
  const PerThread<Index> offsets = machine.per_thread<Index>(Scratch::offsets, c.z.taps * side);
  const Transformer<T, InputRule> transform_input(set);
  const Transformer<T, OutputGradientRule> transform_output(set);
  const Transformer<T, FilterGradientRule> transform_total(set);

  machine.run(sums.chunks() * pieces.count() * channel_blocks * filter_blocks, [&](Index task, int thread) {
    const Index chunk = task / (pieces.count() * channel_blocks * filter_blocks);
    const Index piece = task / (channel_blocks * filter_blocks) % pieces.count();
    const Index top = pieces.top(piece);
    const Index left = pieces.left(piece);
    const Interval channels = block_of(c.inputs, task / filter_blocks % channel_blocks, side);
    const Interval filters = block_of(c.outputs, task % filter_blocks, side);
    const Interval share = even_share(blocks.count(), chunk, sums.chunks());
    const Index rows = c.z.taps * channels.size();

    for (Index number = share.begin; number < share.end; ++number) {
      const Block block = blocks[number];
      tiling.for_each(blocks.under(block), [&](Index row, Index slice, const Tiling::Place& place) {
        transform_input(tiling.input(input + channels.begin, slice, place.shifted(top, left)),
                        input_planes.square(inputs[thread], row), channels.size());
      });
      tiling.for_each(block, [&](Index row, Index slice, const Tiling::Place& place) {
        transform_output(tiling.output(output_gradient + filters.begin, slice, place),
                         output_planes.square(outputs[thread], row), filters.size());
      });
      for (Index tap = 0; tap < c.z.taps; ++tap) {
        Index* first = offsets[thread] + tap * channels.size();
        std::iota(first, first + channels.size(), tap * c.z.tap_step * block.tiles.size() * input_planes.row_step);
      }
      Lookahead ahead;
      const Index steps = points * multiply.tiles(rows, filters.size());
      const Interval next{block.tiles.end, block.tiles.end + block.tiles.size()};
      if (channel_blocks == 1) tiling.fetch_input(ahead, input, next, steps);
      if (filter_blocks == 1) tiling.fetch_output(ahead, output_gradient, next, steps);
      Product<T> product{.rows = rows,
                         .columns = round_up(filters.size(), multiply.lanes()),
                         .a_rows = {.table = offsets[thread]},
                         .b_panel_step = multiply.panel(),
                         .c_rows = {total_planes.row_step},
                         .inner = {block.rows(), input_planes.row_step, output_planes.row_step},
                         .accumulate = number > share.begin,
                         .lookahead = &ahead};
      for (Index point = 0; point < points; ++point) {
        product.a = inputs[thread] + point * input_planes.step;
        product.b = outputs[thread] + point * output_planes.step;
        product.c = totals[thread] + point * total_planes.step;
        multiply(product);
      }
    }

    for (Index row = 0; row < rows; ++row) {
      T* first_tap = sums.matrix(chunk, 0) + (channels.begin + row % channels.size()) * sums.row_step() + filters.begin;
      transform_total(
          total_planes.square<const T>(totals[thread], row),
          pieces.square(first_tap, row / channels.size() * pieces.count() + piece, c.inputs * sums.row_step()),
          filters.size());
    }
  });
  sums.add_to(gradient);
}

}  // namespace millrace::detail::cpu::winograd
