#pragma once

#include "suites/attention_kernels.hpp"
#include "suites/bf16_storage.hpp"
#include "suites/sequences.hpp"
#include "support/attention.hpp"
#include "support/warnings.hpp"

// The layers of transformers.
namespace suite {

TEST_CASE_TEMPLATE_DEFINE("the gradients of the transformer's layers match finite differences", B,
                          attention_gradients) {
  check_layers<B, Input<3, 2, 4>, LearnedPositions2d<2, 4>, LayerNorm, LearnedPositions2d<3, 2>, Reshape<dynamic, 4>,
               ClassToken, Residual<Sequential<RMSNorm, SelfAttention<2, Dropout<0.2>>, LayerScale>>, FirstStep,
               LayerNormWith<1e-3, NoBias>>(2);

  Model<Input<dynamic, 1>, GPT<5, 6, 6, 2, 1, NormalWith<0.5>>, B, Fp64> model({.input = {6, 1}});
  stir(model);
  Tensor<double> ids = test::converted<double>(test::labels({2, 6, 1}, 5));
  Tensor<int> following = test::labels({2, 6}, 5, 1);
  ids.set_lengths(std::vector{6, 3});
  following.set_lengths(ids.lengths());
  const GradientReport report = check_gradients(model, CrossEntropy{}, ids, following, {.probes = 8});
  CHECK_MESSAGE(report, report);
}

/// The padding is longer than the learned positions.
TEST_CASE_TEMPLATE_DEFINE("attention gives a padded batch the outputs and gradients of each sequence alone", B,
                          padded_attention) {
  check_each_padded<
      B, Sequential<SelfAttention<2>, LearnedPositions<19>, SelfAttention<1, Causal, NoBias, Dropout<0.3>>>,
      Sequential<SinusoidalPositions, RMSNorm, LayerScale, ClassToken, TransformerBlock<4, 2>, FirstStep>>();
}

TEST_CASE_TEMPLATE_DEFINE("ten steps of a transformer on padded batches give PyTorch's losses and weights", B,
                          attention_pytorch) {
  using Classifier = Sequential<SinusoidalPositions, ClassToken, TransformerBlock<12, 2>, FirstStep, Dense<3>>;
  using Net = Sequential<Shared<0, Embedding<11, 12>>, LearnedPositions<9>, TransformerBlock<12, 3, Causal>, RMSNorm,
                         Heads<Shared<0, Dense<11, PerStep, Transposed, NoBias>>, Classifier>>;
  const TensorFile fixture(fixture_path("attention"));
  for (const B& backend : test::variants_of<B>()) {
    Model<Input<dynamic, 1>, Net, B> model({.input = {1, 1}}, backend);
    Model<Input<dynamic, 1>, Net, B> wanted({.input = {1, 1}}, backend);
    CHECK_SILENT(load_pytorch(model, fixture_path("attention_before")));
    load_pytorch(wanted, fixture_path("attention_after"));
    Trainer trainer(model, losses(CrossEntropy{}, CrossEntropy{}), SGD{0.02, 0.9});
    Tensor<double> history({10});
    for (Index step = 0; step < 10; ++step) {
      const auto part = [&](const char* name) { return slice(fixture.read<int>(name), step); };
      auto [ids, following] = std::pair(part("ids"), part("following"));
      ids.set_lengths(part("lengths"));
      following.set_lengths(ids.lengths());
      history[step] = trainer.step(ids, std::tuple(following, part("labels"))).mean();
    }
    CHECK(test::error_of(history, fixture.read<double>("losses")) < 1e-5);
    for (const ParameterInfo& info : model.parameters().table())
      CHECK_MESSAGE(test::error_of(model.parameters().read(info.name), wanted.parameters().read(info.name)) < 1e-5,
                    info.name);
  }
}

TEST_CASE_TEMPLATE_DEFINE("the transformer's layers take bf16 storage, and ids stay exact", B, attention_bf16) {
  check_in_bf16<B, LearnedPositions2d<2>, Reshape<dynamic, 8>, SinusoidalPositions, ClassToken, LearnedPositions<13>,
                LayerNorm, SelfAttention<2, Causal>>({3, 4, 8});
  check_in_bf16<B, Reshape<dynamic, 3>, RMSNorm, transformer::FeedForward<3>, LayerScale, SelfAttention<1>, FirstStep>(
      {2, 3, 3});

  // A GPU fuses heads of this width.
  Model<Input<9, 16>, SelfAttention<2, Causal>, B> exact;
  Model<Input<9, 16>, SelfAttention<2, Causal>, B, Bf16Storage> fused;
  const auto wanted = test::results_of(exact, bf16_noise({3, 9, 16}));
  const auto results = test::results_of(fused, bf16_noise({3, 9, 16}));
  for (std::size_t i = 0; i < results.size(); ++i) CHECK_MESSAGE(test::error_of(results[i], wanted[i]) < 2e-2, i);
  for (const std::string& note : fused.backend().info().notes)
    CHECK_MESSAGE(note.find("not fused") == std::string::npos, note);

  Model<Input<dynamic>, Sequential<Embedding<1000, 2, NormalWith<1.0>>, Dropout<0.0>>, B, Bf16Storage> model;
  const Tensor<float> got = predict(model, Tensor<std::uint16_t>({2}, {999, 257}));
  const Tensor<float> table = model.parameters().read("0.weight");
  CHECK(test::error_of(got, stack(std::vector{slice(table, 999), slice(table, 257)})) < 1e-2);
}

TEST_CASE_TEMPLATE_DEFINE("a language model's run follows the CPU's, and it streams", B, attention_training) {
  const auto data = test::echoes(12);
  const TrainOptions options{.epochs = 2, .batch_size = 4, .progress = Progress::silent};
  const auto trained = [&]<class M>(M model) {
    const double loss = train(model, data, CrossEntropy{}, SGD{0.05}, options).epochs.back().loss;
    return std::pair(std::move(model), loss);
  };
  const auto [wanted, wanted_loss] = trained(test::EchoModel<>({}, Cpu({.threads = 1})));
  auto [model, loss] = trained(test::EchoModel<B>());
  auto [rounded, rounded_loss] = trained(test::EchoModel<B, Bf16Storage>());
  CHECK(test::distance(model, wanted) < 1e-3);
  CHECK(loss == doctest::Approx(wanted_loss).epsilon(1e-3));
  CHECK(rounded_loss == doctest::Approx(wanted_loss).epsilon(0.02));

  StreamingPredictor predictor(model);
  StreamingPredictor rounded_predictor(rounded);
  for (const std::size_t index : {0U, 1U}) {
    const auto ids = data.read(index).input;
    CHECK(test::error_of(test::streamed(predictor, ids), predict(model, ids)) < 1e-5);
    CHECK(test::error_of(test::streamed(rounded_predictor, ids), predict(rounded, ids)) < 2e-2);
  }

  TrainOptions resident = options;
  resident.keep_on_device = true;
  resident.shuffle = Shuffle::never;
  const auto spoiled = arrays(Tensor<int>({6, 2, 1}, {0, 1, 2, 3, 4, 5, 6, 0, 1, 2, 3, 7}), Tensor<int>({6, 2}));
  CHECK_FAILS(DataError, "5 has the id 7 at step 1", train(model, spoiled, CrossEntropy{}, SGD{}, resident));
  const test::OnDevice unchecked(model.backend(), Tensor<int>({1, 1, 1}, 7));
  CHECK(std::isnan(download(model.backend(), model.forward(unchecked.view()))[0]));
}

}  // namespace suite
