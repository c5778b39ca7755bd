#pragma once

#include <algorithm>
#include <millrace/backend/cpu/packed_weights.hpp>
#include <millrace/backend/cpu/winograd_products.hpp>
#include <millrace/backend/cpu/winograd_tiling.hpp>

// Winograd's algorithm for layers whose transformed filters are far larger than a core's cache. The threads first
// transform a round of tiles into shared memory. Each task then transforms only a few filters at a time, and uses them
// up while they are in cache, so the transformed filters never reach memory.
namespace millrace::detail::cpu::winograd::wide {

/// The threshold is lower for the weight's gradient, because the kernel in winograd.hpp transforms each tile again for
/// each block of channels.
inline bool suits(const Correlation& c, bool for_weight_gradient) {
  const Index side = for_weight_gradient ? 128 : 192;
  return c.z.is_pointwise() && c.z.input == 1 && Pieces(c).count() * c.inputs * c.outputs >= side * side;
}

/// The transforms of a round of tiles, as piece x block of channels x point x tile x channel.
template <class T>
class TransformedTiles {
 public:
  TransformedTiles(Machine& machine, Scratch where, Index tiles, Index pieces, Index channels, Index block_width)
      : machine_(machine),
        planes_(tiles + padded_rows(1), block_width),
        channels_(channels),
        pieces_(pieces),
        blocks_(divide_up(channels, block_width)),
        data_(machine.shared<T>(where, count() * planes_.size())) {}

  /// The number of blocks in all the pieces.
  Index count() const { return pieces_ * blocks_; }
  Index piece(Index block) const { return block / blocks_; }
  Interval channels(Index block) const { return block_of(channels_, block % blocks_, planes_.row_step); }
  const Planes& planes() const { return planes_; }
  T* data(Index block) const { return data_ + block * planes_.size(); }

  /// Transforms the squares of input under some tiles, for each piece.
  void fill_from_input(const Tiling& tiling, Interval tiles, const Pieces& pieces, const T* input) const {
    fill<InputRule>(tiling, tiles, &pieces, [&](Index piece, const Tiling::Place& place) {
      return tiling.input(input, 0, place, pieces.shift(piece));
    });
  }

  void fill_from_output_gradient(const Tiling& tiling, Interval tiles, const T* gradient) const {
    fill<OutputGradientRule>(tiling, tiles, nullptr, [&](Index /*piece*/, const Tiling::Place& place) {
      return tiling.output(gradient, 0, place);
    });
  }

 private:
  /// `square(piece, place)` gives the square to transform. Without `pieces`, all the points are needed.
  template <class Rule>
  void fill(const Tiling& tiling, Interval tiles, const Pieces* pieces,
            FunctionRef<Square<const T>(Index, const Tiling::Place&)> square) const {
    const Transformer<T, Rule> transform(machine_.instruction_set());
    constexpr Index tiles_in_task = 4;
    machine_.run(divide_up(tiles.size(), tiles_in_task) * count(), [&](Index task, int) {
      const Index block = task % count();
      const Interval own = block_of(tiles.size(), task / count(), tiles_in_task);
      const Interval part = channels(block);
      Square<T> to = planes_.square(data(block), own.begin);
      if (pieces != nullptr) to = pieces->needed_of(to, piece(block));
      const auto transform_tile = [&](Index row, Index /*slice*/, const Tiling::Place& place) {
        transform(square(piece(block), place).moved(part.begin), to.moved(row * planes_.row_step), part.size());
      };
      tiling.for_each({{0, 1}, {tiles.begin + own.begin, tiles.begin + own.end}}, transform_tile);
    });
  }

  Machine& machine_;
  Planes planes_;
  Index channels_;
  Index pieces_;
  Index blocks_;
  T* data_;
};

/// The size of rounds that are about equal, in whole register tiles. A round has at most `most` tiles, and fewer if its
/// transforms would crowd the last-level cache.
inline Index tiles_in_a_round(const Correlation& c, Index most) {
  constexpr Index round_elements = Index{1} << 22;
  const Index tiles = Tiling(c).count();
  most = std::clamp<Index>(round_elements / (points * Pieces(c).count() * c.inputs), 36, most);
  return std::min(tiles, round_up(divide_up(tiles, divide_up(tiles, most)), 6));
}

/// For each point, rows are tiles, columns are one panel of output channels, and the depth is one block of inputs.
template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const Weights<T>& weights, T* output,
               const Epilogue<T>& epilogue) {
  const InstructionSet set = machine.instruction_set();
  const PackedWeights<T> packed = pack_weights(machine, c, weights);
  const Index width = packed.panels.width;
  const Index tap_size = c.inputs * width;
  const Pieces pieces(c);
  const Tiling tiling(c);
  const Index round_size = tiles_in_a_round(c, 144);
  const Index depth = width > 16 ? 32 : 64;  // A block of transformed filters fits in the second-level cache.
  const TransformedTiles<T> inputs(machine, Scratch::transformed, round_size, pieces.count(), c.inputs, depth);
  const Planes filter_planes(depth, width);
  const Planes output_planes(padded_rows(round_size), width);
  const PerThread<T> filters = machine.per_thread<T>(Scratch::first, filter_planes.size());
  const PerThread<T> outputs = machine.per_thread<T>(Scratch::second, output_planes.size());
  const Transformer<T, FilterRule> transform_filter(set);
  const Transformer<T, OutputRule> transform_output(set);

  const auto multiply_panel = [&](Index panel, Interval rows, int thread) {
    const T* filter = packed.data + panel * packed.panels.size;
    for (Index block = 0; block < inputs.count(); ++block) {
      const Interval channels = inputs.channels(block);
      transform_filter(pieces.square(filter + channels.begin * width, inputs.piece(block), tap_size),
                       pieces.needed_of(filter_planes.square(filters[thread], 0), inputs.piece(block)),
                       channels.size() * width);
      Lookahead ahead;  // Each block fetches an equal share of the next panel.
      const Interval share = even_share(packed.panels.size, block, inputs.count());
      const Index next = (panel + 1) * packed.panels.size;
      ahead.add(packed.data, packed.panels.count * packed.panels.size, {next + share.begin, next + share.end}, points);
      multiply_points<T>(set, {.rows = rows.size(),
                               .columns = width,
                               .a = inputs.data(block) + rows.begin * depth,
                               .a_planes = inputs.planes(),
                               .a_row_step = depth,
                               .b = filters[thread],
                               .b_planes = filter_planes,
                               .b_panel_step = 0,
                               .c = outputs[thread],
                               .c_planes = output_planes,
                               .repeats = pieces.counts(inputs.piece(block)),
                               .inner = {channels.size(), 1, width},
                               .accumulate = block > 0,
                               .lookahead = &ahead});
    }
  };

  for (Index round = 0; round * round_size < tiling.count(); ++round) {
    const Interval tiles = block_of(tiling.count(), round, round_size);
    inputs.fill_from_input(tiling, tiles, pieces, input);
    const Index bands = std::min(divide_up(machine.threads(), packed.panels.count), divide_up(tiles.size(), 12));
    machine.run(bands * packed.panels.count, [&](Index task, int thread) {
      const Interval rows = even_share(tiles.size(), task % bands, bands);
      const Interval columns = block_of(c.outputs, task / bands, width);
      multiply_panel(task / bands, rows, thread);
      tiling.for_each({{0, 1}, {tiles.begin + rows.begin, tiles.begin + rows.end}},
                      [&](Index row, Index slice, const Tiling::Place& place) {
                        transform_output(output_planes.square<const T>(outputs[thread], row),
                                         tiling.output(output + columns.begin, slice, place), columns.size(),
                                         epilogue.from(columns.begin, columns.begin));
                      });
    });
  }
}

/// For each point, rows are filters, columns are input channels, and the depth is tiles. That is the order of the
/// weights, so each task adds its block straight to the gradient.
template <class T>
void weight_gradient(Machine& machine, const Correlation& c, const T* input, const T* output_gradient, T* gradient) {
  constexpr Index block_filters = 48;
  const InstructionSet set = machine.instruction_set();
  const Multiplier<T>& multiply = Multiplier<T>::of(set);
  const Index width = std::max<Index>(multiply.panel(), 32);
  const Pieces pieces(c);
  const Tiling tiling(c);
  const Index round_size = tiles_in_a_round(c, 72);
  const TransformedTiles<T> inputs(machine, Scratch::transformed, round_size, pieces.count(), c.inputs, width);
  const TransformedTiles<T> outputs(machine, Scratch::partial_sums, round_size, 1, c.outputs, block_filters);
  const Planes total_planes(block_filters, width);
  const PerThread<T> totals = machine.per_thread<T>(Scratch::first, total_planes.size());
  const Transformer<T, FilterGradientRule> transform_total(set);

  for (Index round = 0; round * round_size < tiling.count(); ++round) {
    const Interval tiles = block_of(tiling.count(), round, round_size);
    inputs.fill_from_input(tiling, tiles, pieces, input);
    outputs.fill_from_output_gradient(tiling, tiles, output_gradient);
    machine.run(outputs.count() * inputs.count(), [&](Index task, int thread) {
      const Index input_block = task % inputs.count();
      const Index output_block = task / inputs.count();
      const Index piece = inputs.piece(input_block);
      const Interval channels = inputs.channels(input_block);
      const Interval filters = outputs.channels(output_block);
      T* const corner = gradient + filters.begin * c.output_step + channels.begin;
      Lookahead ahead;
      if (pieces.count() == 1) {
        ahead.add_rows(corner, filters.size() * c.taps(), channels.size(), c.inputs, points * width / multiply.panel());
      }
      multiply_points<T>(set, {.rows = filters.size(),
                               .columns = channels.size(),
                               .a = outputs.data(output_block),
                               .a_planes = outputs.planes(),
                               .a_row_step = 1,
                               .b = inputs.data(input_block),
                               .b_planes = inputs.planes(),
                               .b_panel_step = multiply.panel(),
                               .c = totals[thread],
                               .c_planes = total_planes,
                               .repeats = pieces.counts(piece),
                               .inner = {tiles.size(), block_filters, width},
                               .lookahead = &ahead});
      for (Index row = 0; row < filters.size(); ++row) {
        T* const filter = corner + row * c.output_step;
        transform_total(total_planes.square<const T>(totals[thread], row), pieces.square(filter, piece, c.inputs),
                        channels.size(), {.added = filter});
      }
    });
  }
}

}  // namespace millrace::detail::cpu::winograd::wide
