#pragma once

#include <bit>

#include "support/every_layer.hpp"
#include "support/passes.hpp"
#include "support/random_networks.hpp"
#include "support/scratch_folder.hpp"

// Activations and their gradients in bf16. A card runs kernels for that type, and the CPU converts around its own.
namespace suite {

using namespace mr;  // NOLINT(*-using-namespace,*-global-names-in-headers): these tests are lists of layers

inline bool is_bf16(float value) { return (std::bit_cast<std::uint32_t>(value) & 0xFFFFU) == 0; }

/// Noise that bf16 holds exactly, so that both precisions see the same signs and the same order.
inline Tensor<float> bf16_noise(const Shape& shape) {
  Tensor<float> values = test::noise(shape);
  for (float& value : values) value = static_cast<float>(detail::Bfloat16(value));
  return values;
}

inline Index conversions_in(const OperationList& list) {
  const auto converts = [](const std::string& line) { return line.find(" copy of ") != std::string::npos; };
  return std::ranges::count_if(list.forward, converts) + std::ranges::count_if(list.backward, converts);
}

/// The closing Dropout does nothing. It is there because a last layer would work in fp32.
template <class B, class In, class... Layers>
void check_input_in_bf16(const Shape& sample) {
  using Tested = Model<In, Sequential<Layers..., Dropout<0.0>>, B>;
  Tested exact({.input = sample});
  Tested rounded({.input = sample}, B().with_precision(Precision::bf16_storage));
  INFO(rounded.operations(Mode::training));
  const auto wanted = test::results_of(exact, bf16_noise(sample.stacked(3)));
  const auto got = test::results_of(rounded, bf16_noise(sample.stacked(3)));
  for (std::size_t i = 0; i < got.size(); ++i) CHECK_MESSAGE(test::error_of(got[i], wanted[i]) < 1.2e-2, i);
  CHECK(std::all_of(got[0].begin(), got[0].end(), is_bf16));
  CHECK(std::all_of(got[1].begin(), got[1].end(), is_bf16));
  if (!B::shares_host_memory) CHECK(conversions_in(rounded.operations(Mode::training)) == 3);  // all at the two ends
}

template <class B, class... Layers>
void check_in_bf16(const Shape& image) {
  check_input_in_bf16<B, Input<dynamic, dynamic, dynamic>, Layers...>(image);
}

TEST_CASE_TEMPLATE_DEFINE("each built-in layer takes bf16 storage, and follows fp32 within its rounding", B,
                          bf16_layers) {
  for (const Shape& sample : {Shape{6, 7, 8}, Shape{5, 4, 3}}) {  // with and without vectors of channels
    check_in_bf16<B, Conv2d<8, 3>>(sample);
    check_in_bf16<B, Conv2d<3, 3, Stride<2>, NoBias>>(sample);
    check_in_bf16<B, ConvTranspose2d<4, 2>>(sample);
    check_in_bf16<B, Flatten, Dense<12>>(sample);
    check_in_bf16<B, BatchNorm>(sample);
    check_in_bf16<B, BatchNorm, ReLU, MaxPool<2>>(sample);
    check_in_bf16<B, GroupNorm<1>>(sample);
    check_in_bf16<B, ReLU, MaxPool<3, Stride<1>>, AveragePool<2>>(sample);
    check_in_bf16<B, PReLU, GELU, Rescale>(sample);
    check_in_bf16<B, Softmax>(sample);
    check_in_bf16<B, Dropout<0.3>, Upsample<2, Bilinear>>(sample);
    check_in_bf16<B, Residual<Tanh>, ConcatSkip<AveragePool<2>, Upsample<2>>>(sample);
  }
  check_in_bf16<B, PixelShuffle<2>>({3, 4, 8});
  check_in_bf16<B, GlobalMaxPool>({30, 30, 4});  // It has more taps than bf16 can count.
}

TEST_CASE_TEMPLATE_DEFINE("in bf16 storage, users' layers and a closing Rescale work in fp32", B, bf16_boundaries) {
  using test::random_networks::UsersLayer;
  const Tensor<float> inputs = test::noise({4, 6});
  Model<Input<6>, Sequential<UsersLayer, UsersLayer>, B, Bf16Storage> users;
  Model<Input<6>, Sequential<UsersLayer, UsersLayer>, B> plain;
  CHECK((predict_batch(users, inputs) == predict_batch(plain, inputs)));
  CHECK(conversions_in(users.operations(Mode::training)) == 0);

  Model<Input<6>, Sequential<Dense<4>, UsersLayer, Dense<1>, Rescale>, B, Bf16Storage> rounded;
  Model<Input<6>, Sequential<Dense<4>, UsersLayer, Dense<1>, Rescale>, B> exact;
  rounded.parameters().write("3.shift", Tensor<float>({1}, 5001));
  const Tensor<float> got = predict_batch(rounded, inputs);
  const Tensor<float> wanted = predict_batch(exact, inputs);
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(std::abs(got[i] - 5001 - wanted[i]) < 0.03);
}

template <class B, class... Tags>
using TintModel =
    Model<Input<24, 28, 3>,
          Sequential<Conv2d<8, 3, Stride<4>>, BatchNorm, ReLU, resnet::Block<8>, GlobalAveragePool, Dense<3>>, B,
          Tags...>;

TEST_CASE_TEMPLATE_DEFINE("a run in bf16 storage learns as fp32 does, resumes exactly and saves the same format", B,
                          bf16_training) {
  const test::ScratchFolder folder;
  const auto data = test::tinted_images(48);
  const auto run = [&](auto& model, Index steps, Index parts, auto&&... callbacks) {
    const TrainOptions options{
        .epochs = 3, .batch_size = 8, .max_steps = steps, .progress = Progress::silent, .accumulation = parts};
    return train(model, data, CrossEntropy{}, SGD{0.05, 0.9}, options, callbacks...).epochs.back().loss;
  };
  for (const Index parts : {1, 2}) {
    TintModel<B> exact;
    TintModel<B, Bf16Storage> rounded;
    const Tensor<float> before = exact.parameters().read("0.weight");
    CHECK(run(rounded, 18, parts) == doctest::Approx(run(exact, 18, parts)).epsilon(0.02));
    const Tensor<float> master = rounded.parameters().read("0.weight");
    CHECK(test::error_of(master, exact.parameters().read("0.weight")) < 0.15 * test::error_of(master, before));
    CHECK_FALSE(std::all_of(master.begin(), master.end(), is_bf16));

    TintModel<B, Bf16Storage> resumed;
    run(resumed, 8, parts, checkpoint_to(folder / std::to_string(parts)));
    resumed = {};
    run(resumed, 18, parts, checkpoint_to(folder / std::to_string(parts)));
    CHECK((test::state_of(resumed) == test::state_of(rounded)));

    save(rounded, folder / "model");
    load(exact, folder / "model");
    CHECK((test::state_of(exact) == test::state_of(rounded)));
  }
}

TEST_CASE_TEMPLATE_DEFINE("in bf16 storage, a pass sees every change to the weights", B, bf16_weight_writes) {
  Model<Input<4>, Dense<4, NoBias>, B, Bf16Storage> model;
  Trainer trainer(model, MSE{}, SGD{0.0});
  const Tensor<float> ones({2, 4}, 1);
  const auto loss_after = [&](const auto& write) {
    for (int step = 0; step < 5; ++step) trainer.step(ones, ones);
    write();
    return trainer.step(ones, ones).mean();
  };
  const auto fill = [&](float* values, float value) { detail::fill(model.backend(), values, 16, value); };
  const std::string name = model.parameters().table()[0].name;
  CHECK(loss_after([&] { model.parameters().write(name, Tensor<float>({4, 4}, 0.5)); }) == 1);
  CHECK(predict_batch(model, ones)[0] == 2);
  model.parameters().write(name, Tensor<float>({4, 4}, 0.75));
  CHECK(predict_batch(model, ones)[0] == 3);
  Trainer(model, MSE{}, SGD{0.25}).step(ones, ones);  // which takes a quarter from each weight
  CHECK(predict_batch(model, ones)[0] == 2);

  float* const kept = model.parameters().values();
  CHECK(loss_after([&] { fill(kept, 1); }) == 9);
  fill(kept, 2);
  CHECK(predict_batch(model, ones)[0] == 8);
}

}  // namespace suite
