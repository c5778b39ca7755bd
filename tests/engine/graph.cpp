#include <millrace/engine/rewrites.hpp>
#include <millrace/millrace.hpp>

#include "support/backends.hpp"

namespace graph_tests {

using namespace mr;          // NOLINT(*-using-namespace): these tests are lists of layers
using namespace mr::detail;  // NOLINT(*-using-namespace)

namespace {

/// Two volumes go through one shared layer. The outputs are the first result, and the sum of both.
Graph twin_towers(StorageType storage) {
  Graph graph{.layers = {{.memory = {.backward_reads_output = false}, .learns = true}, {}}};

  const Value volume{.shape = {4, 4, 4, 2}, .storage = storage};
  const auto apply = [&](OperationKind kind, LayerId layer, std::vector<ValueId> inputs) {
    graph.forward.push_back({kind, layer, std::move(inputs), {graph.add_value(volume)}, graph.layers[layer].memory});
    return graph.forward.back().outputs[0];
  };
  graph.inputs = {graph.add_value(volume), graph.add_value(volume)};
  const ValueId left = apply(OperationKind::forward, 0, {graph.inputs[0]});
  const ValueId right = apply(OperationKind::forward, 0, {graph.inputs[1]});
  graph.outputs = {left, apply(OperationKind::add, 1, {left, right})};
  for (const ValueId output : graph.outputs) graph.values[output].pinned = true;
  return graph;
}

/// Counts how often it is bound to a shape.
struct Counted {
  static inline int bindings = 0;

  static std::string name() { return "Counted"; }

  template <class T, Backend B>
  struct Bound : Flatten::Bound<T, B> {
    explicit Bound(LayerSetup& setup) : Flatten::Bound<T, B>(setup) { ++bindings; }
  };
};

}  // namespace

TEST_CASE("a list with several inputs and outputs, and a shared layer, is differentiated") {
  Graph graph = twin_towers(StorageType::f32);
  rewrite(graph, {}, true);
  REQUIRE(graph.output_gradients.size() == 2);
  REQUIRE(graph.backward.size() == 3);
  const Operation& sum = graph.backward[0];  // The first result has a gradient from each output.
  CHECK((sum.kind == OperationKind::add && sum.inputs == graph.output_gradients));
  CHECK(graph.backward[1].inputs == std::vector{graph.output_gradients[1]});
  CHECK(graph.backward[2].inputs == sum.outputs);
  CHECK((!graph.backward[1].finishes_gradients && graph.backward[2].finishes_gradients));
  CHECK(graph.input_gradients == std::vector{graph.backward[2].outputs[0], graph.backward[1].outputs[0]});
}

TEST_CASE("values are planned in the bytes of their storage type") {
  constexpr std::size_t elements = std::size_t{10} * 4 * 4 * 4 * 2;
  CHECK(plan_memory(twin_towers(StorageType::f64), 10).bytes == 3 * elements * 8);
  const Graph graph = twin_towers(StorageType::bf16);
  const MemoryPlan plan = plan_memory(graph, 10);
  CHECK(plan.bytes == 3 * elements * 2);
  const ValueId right = graph.forward[1].outputs[0];
  CHECK(plan.offsets[right] == plan.offsets[graph.inputs[0]]);   // That input is no longer needed.
  CHECK(plan.offsets[graph.outputs[1]] == plan.offsets[right]);  // The sum overwrites the term that is not pinned.
}

TEST_CASE("a size that has been seen before does not bind the layers again") {
  Model<Input<dynamic, dynamic, 2>, Sequential<Conv2d<2, 3>, Counted>, Cpu> model;
  const Tensor<float> first = predict(model, test::noise({5, 4, 2}));
  for (int round = 0; round < 3; ++round) {
    for (const Index batch : {1, 4}) predict_batch(model, test::noise({batch, 6, 7, 2}));
    CHECK(predict(model, test::noise({5, 4, 2})) == first);
  }
  CHECK(Counted::bindings == 2);
  for (Index side = 8; side < 80; ++side) predict(model, test::noise({side, 1, 2}));  // more than are kept
  CHECK(predict(model, test::noise({5, 4, 2})) == first);
}

TEST_CASE("a frozen layer computes no gradient for its weights, and passes the gradient on") {
  using Net =
      Sequential<Conv2d<4, 3>, Conv2d<4, 3>, ReLU, ConvTranspose2d<4, 2>, GroupNorm<2>, PReLU, Flatten, Dense<3>>;
  Model<Input<3, 3, 2>, Net, Cpu> model;
  const auto run_pass = [&] {
    const auto output = model.forward(test::noise({2, 3, 3, 2}), Mode::training);
    model.backward(output);
    return model.parameters().read_gradient("0.weight");
  };
  const Tensor<float> unfrozen = run_pass();
  model.set_layer_rates({{"", 0}, {"0", 1}});
  CHECK(test::error_of(run_pass(), unfrozen) < 1e-6);
  for (const ParameterInfo& info : model.parameters().table())
    CHECK_MESSAGE((model.parameters().read_gradient(info.name) == Tensor<float>(info.shape)) == (info.rate == 0),
                  info.name);
}

}  // namespace graph_tests
