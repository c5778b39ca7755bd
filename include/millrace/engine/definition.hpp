#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/engine/branch_kernel.hpp>
#include <millrace/engine/lowering.hpp>
#include <millrace/engine/multiply_kernel.hpp>
#include <millrace/nn/static_check.hpp>
#include <span>

// A network's type ends here. The rest of the engine sees only this table of functions.
namespace millrace::detail {

struct LayerDefinition {
  std::unique_ptr<AnyKernel> (*bind)(LayerSetup&) = nullptr;  // null for a combinator that needs no kernel of its own
  LayerRole role{};
  bool is_built_in = false;
  bool varies_in_training = false;
  Inferred (*infer)(const Shape& input) = nullptr;
  bool takes_lengths = false;  // as a user's layer declares it
};

struct NetworkDefinition {
  Shapes inputs;               // as declared, so they may have dynamic extents
  std::size_t dynamic_widths;  // the number of layers whose width is given at run time
  StorageType storage;
  BackendTraits backend;
  Shapes (*trace)(const Shapes& inputs, Widths widths, TraceLog& log);
  ValueIds (*lower)(Lowering& list, const ValueIds& inputs);
  std::span<const LayerDefinition> layers;                       // in the order of the trace
  std::unique_ptr<AnyKernel> (*make_branch_kernel)() = nullptr;  // null if the network has no branches
  unsigned id_inputs = 0;                                        // a bit for each input that an `Embedding` reads
};

template <class T, Backend B, class Bound>
inline constexpr LayerDefinition definition_of_bound{&make_kernel<T, B, Bound>};

template <class T, Backend B, class Shared, class Layer>
inline constexpr LayerDefinition definition_of_bound<T, B, BuiltIn<Shared, Layer>>{
    [](LayerSetup& setup) { return make_kernel<T, B, Shared>(setup, Layer::options); }, Layer::role, true};

template <class T, Backend B, class Layer>
constexpr LayerDefinition define_layer() {
  if constexpr (requires { requires Layer::merging == Merging::multiply; }) {
    return {&make_multiply_kernel<T, B>};
  } else if constexpr (Combinator<Layer>) {
    return {};
  } else {
    LayerDefinition definition = definition_of_bound<T, B, typename Layer::template Bound<T, B>>;
    definition.varies_in_training = VariesInTraining<Layer>;
    definition.infer = [](const Shape& input) {
      Widths unknown;
      return infer_output<Layer>(input, unknown);
    };
    definition.takes_lengths = requires { requires Layer::takes_lengths; };
    return definition;
  }
}

template <class T, Backend B, class Layers>
inline constexpr std::array<LayerDefinition, 0> layer_definitions{};

template <class T, Backend B, class... Layers>
inline constexpr std::array<LayerDefinition, sizeof...(Layers)> layer_definitions<T, B, TypeList<Layers...>>{
    define_layer<T, B, Layers>()...};

template <class T, Backend B, class... Layers>
constexpr auto branch_kernel_for(TypeList<Layers...> /*layers*/) {
  if constexpr ((Combinator<Layers> || ...)) {
    return &make_branch_kernel<T, B>;
  } else {
    return nullptr;
  }
}

template <class T, Backend B>
inline constexpr BackendTraits traits_of{
    TakesOutputLayout<B>, ReducesResults<B>,   MasksInExtraPass<B>, HasBf16Kernels<B, T>,
    FusesGelu<B>,         FusesActivations<B>, TakesPixelLoader<B>, ReadsStridedGradients<B>};

template <class Net>
Shapes trace_network(const Shapes& inputs, Widths widths, TraceLog& log) {
  const Trace trace = traced<Net>(inputs, widths, &log);
  Shapes outputs;
  for (const TracedValue& value : trace.values) outputs.push_back(value.shape);
  return outputs;
}

template <class Net>
ValueIds lower_network(Lowering& list, const ValueIds& inputs) {
  return list.through<Net>(inputs);
}

template <class In, class Net, class T, Backend B>
const NetworkDefinition& definition_of() {
  static constexpr NetworkDefinition definition{declared_shapes<In>,
                                                static_trace<In, Net>.widths.wanted(),
                                                sizeof(T) == 8 ? StorageType::f64 : StorageType::f32,
                                                traits_of<T, B>,
                                                &trace_network<Net>,
                                                &lower_network<Net>,
                                                layer_definitions<T, B, decltype(layers_of<Net>())>,
                                                branch_kernel_for<T, B>(layers_of<Net>()),
                                                static_trace<In, Net>.id_inputs};
  return definition;
}

}  // namespace millrace::detail
