#pragma once

#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/recurrence.hpp>

namespace millrace::detail::cpu {

/// Both weights' gradients are products with the gates' gradients, which are by far the largest operand. So each panel
/// of those is packed once, for both. The rows are cut by the shape alone, so the tasks cannot change a sum.
template <class T>
void add_weight_gradients(Machine& machine, const Recurrence<T>& r, const RecurrentWeightGradients<T>& to) {
  const Multiplier<T>& multiply = Multiplier<T>::of(machine.instruction_set());
  const Index columns = r.gate_width();
  const Index rows = r.samples * r.rows.steps;
  const Index width = multiply.packed_width(columns);
  const Index panels = divide_up(columns, width);
  const Index depth = std::max<Index>(128, 16384 / (width * Index{sizeof(T)}));
  const Index shares = std::min(panels, divide_up(machine.threads(), r.directions));
  const PerThread<T> packed = machine.per_thread<T>(Scratch::first, depth * width);

  machine.run(r.directions * shares, [&](Index task, int thread) {
    const Index direction = task / shares;
    const Interval own = even_share(panels, task % shares, shares);
    const auto corner_of = [&](Interval down, Interval across) {
      return (direction * rows + down.begin) * columns + across.begin;
    };
    // Only the last third of a GRU's hidden gates differs from its gates.
    const auto differs = [&](Interval across) { return r.kind == Cell::gru && across.end > 2 * r.width; };
    const auto lookahead_for = [&](Interval down, Interval across) {
      Lookahead ahead;
      if (down.size() <= 0) return ahead;
      const Index tiles = multiply.tiles(to.channels + r.width, width);
      ahead.add_rows(r.gates + corner_of(down, across), down.size(), across.size(), columns, tiles);
      if (differs(across))
        ahead.add_rows(r.hidden_gates + corner_of(down, across), down.size(), across.size(), columns, tiles);
      return ahead;
    };
    for (Index slice = 0; slice * depth < rows; ++slice) {
      for (Index panel = own.begin; panel < own.end; ++panel) {
        const Interval down = block_of(rows, slice, depth);
        const Interval across = block_of(columns, panel, width);
        const Interval next_down = panel + 1 < own.end ? down : block_of(rows, slice + 1, depth);
        const Interval next_across = block_of(columns, panel + 1 < own.end ? panel + 1 : own.begin, width);
        Lookahead ahead = lookahead_for(next_down, next_across);
        const auto pack_panel = [&](const T* gates) {
          pack<T>({gates + corner_of(down, across), columns, 1}, down.size(), across.size(), packed[thread], width);
        };
        const auto add_product = [&](const T* factor, Index channels, T* gradient) {
          multiply({.rows = channels,
                    .columns = across.size(),
                    .a = factor + down.begin * channels,
                    .a_rows = {1},
                    .b = packed[thread],
                    .c = gradient + direction * r.parameter_step + across.begin,
                    .c_rows = {columns},
                    .inner = {down.size(), channels, width},
                    .accumulate = true,
                    .lookahead = &ahead});
        };
        pack_panel(r.gates);
        add_product(to.input, to.channels, to.of_input_weight);
        if (differs(across)) pack_panel(r.hidden_gates);
        add_product(r.previous + direction * rows * r.width, r.width, to.of_hidden_weight);
      }
    }
  });
}

}  // namespace millrace::detail::cpu
