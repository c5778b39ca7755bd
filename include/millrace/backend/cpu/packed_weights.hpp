#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/weight_cache.hpp>

namespace millrace::detail::cpu {

/// The arrays that the kernels derive from a convolution's weights.
enum class WeightForm : std::uint8_t { packed, by_tap, by_input, winograd, long_filters };

/// A convolution's weights, and perhaps a cache for what is derived from them.
template <class T>
struct Weights {
  const T* data;
  WeightCache* cache = nullptr;

  /// Returns the `count` elements that `fill` writes: from the cache if there is one, and otherwise in scratch memory.
  const T* derived(Machine& machine, const Correlation& c, WeightForm form, Index count,
                   FunctionRef<void(T*)> fill) const {
    if (cache != nullptr) {
      return cache->get<T>(data,
                           {static_cast<Index>(form), count, c.input_step, c.output_step,  //
                            c.z.taps, c.z.first_weight, c.z.weight_step, c.z.stride,       //
                            c.y.taps, c.y.first_weight, c.y.weight_step, c.y.stride,       //
                            c.x.taps, c.x.first_weight, c.x.weight_step, c.x.stride},
                           count, fill);
    }
    T* scratch = machine.shared<T>(form == WeightForm::packed ? Scratch::weights : Scratch::transformed, count);
    fill(scratch);
    return scratch;
  }
};

/// The layout of weights as group x panel x tap x input channel x `width` output channels.
struct Panels {
  Panels(const Correlation& c, Index panel_width)
      : width(panel_width), count(divide_up(c.outputs, width)), size(c.taps() * c.inputs * width) {}

  Index width;
  Index count;  ///< in each group
  Index size;   ///< the elements of one panel
};

template <class T>
Panels panels_of(const Machine& machine, const Correlation& c) {
  return {c, Multiplier<T>::of(machine.instruction_set()).packed_width(c.outputs)};
}

template <class T>
struct PackedWeights {
  const T* data;
  Panels panels;
};

template <class T>
PackedWeights<T> pack_weights(Machine& machine, const Correlation& c, const Weights<T>& weights) {
  const Panels panels = panels_of<T>(machine, c);
  const Index all_panels = c.groups * panels.count;
  const auto fill = [&](T* packed) {
    // The blocks go through the weights in the order of their memory. If that runs along the outputs, a block has only
    // a few inputs, and the next block has the same inputs in the next panel.
    const Index rows = c.output_step == 1 ? 16 : c.inputs;
    const Index blocks = divide_up(c.inputs, rows) * all_panels;
    const Index tasks = std::clamp<Index>(all_panels * panels.size / 8192, 1, blocks);
    machine.run(tasks, [&](Index task, int) {
      const Interval share = even_share(blocks, task, tasks);
      for (Index block = share.begin; block < share.end; ++block) {
        const Index panel = block % all_panels;
        const Interval inputs = block_of(c.inputs, block / all_panels, rows);
        const Interval outputs = block_of(c.outputs, panel % panels.count, panels.width);
        const T* corner = weights.data + panel / panels.count * c.group_step + inputs.begin * c.input_step +
                          outputs.begin * c.output_step;
        for (Index tap = 0; tap < c.taps(); ++tap) {
          pack<T>({corner + c.weight_of(tap), c.input_step, c.output_step}, inputs.size(), outputs.size(),
                  packed + panel * panels.size + (tap * c.inputs + inputs.begin) * panels.width, panels.width);
        }
      }
    });
  };
  return {weights.derived(machine, c, WeightForm::packed, std::max<Index>(1, all_panels * panels.size), fill), panels};
}

}  // namespace millrace::detail::cpu
