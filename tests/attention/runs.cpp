// Runs with attention: threads, checkpoints, replicas, streams, memory and bad input.
#include "support/allocations.hpp"
#include "support/attention.hpp"
#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace attention_run_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)
using test::EchoModel, test::echoes;

TrainOptions steps(Index count) {
  return {.epochs = 99, .batch_size = 8, .max_steps = count, .progress = Progress::silent};
}

TEST_CASE("a language model learns to attend, and its bytes depend neither on the threads nor on a resume") {
  const test::ScratchFolder folder;
  const auto data = echoes(80);
  EchoModel<> straight({}, Cpu({.threads = 1}));
  CHECK_SILENT(
      train(straight, data, CrossEntropy{}, Adam{0.01}, steps(150), report_to(folder / "page.html", echoes(3))));
  save(straight, folder / "straight");
  CHECK(evaluate(straight, data).accuracy > 0.95);
  for (const Index stop : {13, 150}) {
    EchoModel<> resumed({}, Cpu({.threads = stop == 13 ? 2 : 3}));
    train(resumed, data, CrossEntropy{}, Adam{0.01}, steps(stop), checkpoint_to(folder / "run"),
          report_to(folder / "page.html", echoes(3)));
    save(resumed, folder / "resumed");
  }
  CHECK((folder.read("resumed") == folder.read("straight")));
  CHECK(doctest::String(folder.read("page.html").c_str()) ==
        doctest::Contains("Attention(2 heads, causal, dropout 0.1)"));

  save_pytorch(straight, folder / "state");
  EchoModel<> loaded;
  EchoModel<> imported({.input = {1, 1}});
  load(loaded, folder / "straight");
  CHECK_SILENT(load_pytorch(imported, folder / "state"));
  CHECK((test::state_of(loaded) == test::state_of(straight) && test::state_of(imported) == test::state_of(straight)));
}

TEST_CASE("replicas and accumulation match one model with attention") {
  const auto trained = [](Index accumulation, int copies) {
    EchoModel<Cpu, Fp64> model;
    TrainOptions options = steps(5);
    options.accumulation = accumulation;
    train(model, echoes(20), CrossEntropy{}, SGD{0.05}, options, replicas(copies));
    return model;
  };
  CHECK(test::distance(trained(1, 3), trained(1, 1)) < 1e-10);
  CHECK(test::distance(trained(2, 1), trained(1, 1)) < 1e-10);
}

TEST_CASE("a stream's keys and values outgrow their room, and the steps in between allocate nothing") {
  using Net = Sequential<GRU<6>, SinusoidalPositions, Repeat<2, Shared<0, TransformerBlock<6, 2, Causal>>>>;
  Model<Input<dynamic, 2>, Net, Cpu> model({.input = {1, 2}});
  StreamingPredictor predictor(model);
  const Tensor<float> sequence = test::noise({300, 2});
  CHECK(test::error_of(test::streamed(predictor, sequence), predict(model, sequence)) < 1e-5);
  const long before = test::allocations();
  predictor.step(std::array{0.5F, 1.0F});
  CHECK(test::allocations() == before);
  CHECK(predictor.steps() == 301);

  Model<Input<dynamic, 2>, SelfAttention<1>, Cpu> looks_ahead({.input = {1, 2}});
  CHECK_FAILS(Error, "layer 1, Attention(1 head), reads steps of other pieces", StreamingPredictor(looks_ahead));
  TrainOptions in_windows = steps(1);
  in_windows.window = 4;
  EchoModel<> windowed;
  CHECK_FAILS(Error, "LearnedPositions(12), reads steps of other pieces",
              train(windowed, echoes(4), CrossEntropy{}, SGD{}, in_windows));
}

TEST_CASE("the planned memory grows as fast as the length") {
  const auto bytes = [](Index length) {
    return static_cast<double>(
        Model<Input<dynamic, 16>, TransformerBlock<16, 4>, Cpu>({.input = {length, 16}}).summary(2).training_bytes);
  };
  CHECK(bytes(4096) / bytes(512) == doctest::Approx(8).epsilon(0.01));
}

TEST_CASE("a bad id and a sequence that is too long are errors that name the sample") {
  EchoModel<> model({.input = {1, 1}});
  const auto train_on = [&](const Tensor<float>& odd) {
    std::vector inputs(5, Tensor<float>({3, 1}));
    std::vector targets(5, Tensor<int>({3}));
    inputs[3] = odd;
    targets[3] = Tensor<int>({odd.size()});
    train(model, arrays(inputs, targets), CrossEntropy{}, SGD{}, steps(1));
  };
  for (const float id : {7.0F, -1.0F, 2.5F, NAN}) {
    CHECK_FAILS(DataError, "3 has the id ", train_on(Tensor<float>({2, 1}, {0, id})));
    CHECK_FAILS(DataError, "at step 1, but layer 0, Embedding(7x16), takes whole numbers from 0 to 6",
                predict(model, Tensor<float>({2, 1}, {0, id})));
  }
  CHECK_FAILS(DataError, "3 is too long: it has 13 steps at layer 1, LearnedPositions(12)",
              train_on(Tensor<float>({13, 1})));
  CHECK_FAILS(DataError, "is too long: it has 13 steps", predict(model, Tensor<int>({13})));
  CHECK_FAILS(DataError, "has the id 9", activations(model, Tensor<int>({2}, 9), "1"));
  CHECK_FAILS(Error, "input 0 holds ids", input_gradient(model, Tensor<int>({3})));
  CHECK_FAILS(Error, "input 0 holds ids", occlusion_map(model, Tensor<int>({3})));

  StreamingPredictor predictor(model);
  CHECK_FAILS(DataError, "has the id 7", predictor.step(7));
  for (int step = 0; step < 12; ++step) predictor.step(1);
  CHECK_FAILS(DataError, "already has 12 steps", predictor.step(1));
  CHECK_FAILS(ShapeError, "its number of heads must divide",
              Model<Input<3, dynamic>, SelfAttention<4>, Cpu>({.input = {3, 6}}));
}

TEST_CASE("ids are never scaled, whatever their type, and other inputs are") {
  using Net = Sequential<Each<Sequential<Embedding<dynamic, 2>, Flatten>, Identity>, Join>;
  Model<Inputs<Input<1>, Input<1>>, Net, Cpu> model({.widths = {256}});
  const Tensor<std::uint8_t> values({2, 1}, {255, 55});
  fit_scaling(model, combine(zip(items(values), items(values)), items(values)));
  const Tensor<float> table = model.parameters().read("0.0.0.weight");
  const Tensor<float> wanted({3}, {table(255, 0), table(255, 1), 1});
  CHECK(test::error_of(predict(model, std::tuple(slice(values, 0), slice(values, 0))), wanted) < 1e-6);
  CHECK_FAILS(Error, "input 0 of the model holds the ids for an Embedding", model.set_scaling({.divisor = 255}));
}

}  // namespace
}  // namespace attention_run_tests
