// Writes the files that check.py reads with other people's tools: models as ONNX, each with an input and
// Millrace's output for it, and a short run's logs, report and checkpoint.

#include <millrace/interop.hpp>
#include <millrace/millrace.hpp>

#include "support/every_layer.hpp"

using namespace mr;  // NOLINT(*-using-namespace): these are lists of layers

namespace {

/// First values, such as zeros, hide mistakes.
void stir(auto& model) {
  Random random(1);
  for (const ParameterInfo& info : model.parameters().table()) {
    Tensor<float> values = model.parameters().read(info.name);
    for (float& value : values)
      value += static_cast<float>(random.uniform(-0.05, 0.05) * (info.shape.rank() == 1 ? 4 : 1));
    model.parameters().write(info.name, values);
  }
}

/// The model is built for one size of input, and tried on `batch`.
template <class In, class Net, class Stored>
void export_with_example(const std::string& name, const ModelOptions& options, const Tensor<Stored>& batch) {
  Model<In, Net, Cpu, InferenceOnly> model(options);
  stir(model);
  save_onnx<Stored>(model, name + ".onnx");
  write_npy(batch, name + ".input.npy");
  write_npy(predict_batch(model, batch), name + ".output.npy");
}

void export_two_inputs_and_outputs(const Tensor<std::uint8_t>& photos) {
  using Excite = Multiply<Identity, Sequential<GlobalAveragePool, Dense<4>, HardSigmoid>, Conv2d<1, 1>>;
  using Tower = Sequential<Conv2d<4, 3>, Repeat<2, Shared<0, Conv2d<4, 3>, SiLU>>, Excite,
                           Add<InstanceNorm, ReLU6, StochasticDepth<0.5>>,
                           Concat<HardSwish, InstanceNormWith<true>, Concat<Softplus>>, GlobalAveragePool>;
  using Numbers = Sequential<Shared<1, Dense<4, NoBias>>, ELUWith<0.5>, Shared<1, Dense<2, Transposed>>,
                             Shared<2, Dense<2>>, Shared<2, Dense<2, NoBias>>>;
  using Net =
      Sequential<Each<Tower, Numbers>, Join, Heads<Dense<3>, Sequential<Dense<24>, Reshape<2, 3, 4>, Conv2d<2, 3>>>>;
  Model<Inputs<Input<dynamic, dynamic, 3>, Input<2>>, Net, Cpu> model(
      {.input = {16, 16, 3}, .other_inputs = {{.scaling = {.mean = {1, 2}}}}});
  stir(model);
  save_onnx<std::uint8_t, float>(model, "branches.onnx");
  const Tensor<float> numbers = test::noise({2, 2});
  const auto [scores, picture] = predict_batch(model, std::tuple(photos, numbers));
  write_npy(photos, "branches.input_0.npy");
  write_npy(numbers, "branches.input_1.npy");
  write_npy(scores, "branches.output_0.npy");
  write_npy(picture, "branches.output_1.npy");
}

/// The padding of the example holds large numbers.
void export_sequences() {
  using Body = Sequential<Conv1d<4, 4, Stride<2>>, GroupNorm<2>,
                          ConcatSkip<MaxPool<3, Stride<2>, Padding<1>>, Upsample<2, Bilinear>>, InstanceNorm,
                          AveragePool<2, Stride<1>, Padding<1>>, LSTM<3, Bidirectional, Stacked<2>>, Dense<4, PerStep>,
                          GRU<4>, Dense<4, PerStep, Transposed>>;
  using Summary =
      Concat<GlobalMaxPool, GlobalAveragePool, GRU<3, Bidirectional, Stacked<2>, LastStep>, LSTM<2, LastStep>>;
  Model<Input<dynamic, 2>, Sequential<Body, Heads<Softmax, Summary>>, Cpu> model(
      {.input = {12, 2}, .scaling = {.mean = {0.5}}});
  stir(model);
  Tensor<float> batch = test::noise({3, 21, 2});
  for (const std::string name : {"recurrent", "padded"}) {
    const bool is_padded = name == "padded";
    save_onnx<float>(model, name + ".onnx", {.lengths = is_padded});
    if (is_padded) {
      batch.set_lengths(std::vector{8, 21, 15});
      std::fill(&batch(0, 8, 0), &batch(1, 0, 0), 1e6F);
    }
    const auto [steps, summary] = predict_batch(model, batch);
    write_npy(batch, name + ".input.npy");
    write_npy(steps, name + ".output_0.npy");
    write_npy(summary, name + ".output_1.npy");
    if (!is_padded) continue;
    write_npy(test::converted<std::int64_t>(Tensor<Length>({3}, batch.lengths())), name + ".input_lengths.npy");
    write_npy(test::converted<std::int64_t>(Tensor<Length>({3}, steps.lengths())), name + ".output_0_lengths.npy");
  }
}

/// The padding is longer than the learned positions.
void export_transformers(const Tensor<std::uint8_t>& photos) {
  export_with_example<Input<37, 50, 3>, ViT<3, 8, 5, 8, 2, 1>>("vit", {}, photos);
  export_with_example<Input<dynamic>, GPT<9, 20, 8, 2, 2>>("gpt", {.input = {3}}, test::labels({2, 11}, 9));
  using Net = Sequential<Embedding<9, 6, NormalWith<1.0>>, LearnedPositions<7>, SelfAttention<3, Causal, NoBias>,
                         SinusoidalPositions, RMSNorm, ClassToken, transformer::DINOv2Block<6, 2>, FirstStep,
                         LayerNormWith<1e-5, NoBias>>;
  Model<Input<dynamic, 1>, Net, Cpu> model({.input = {2, 1}});
  stir(model);
  save_onnx<int>(model, "encoder.onnx", {.lengths = true});
  Tensor<int> ids = test::labels({3, 9, 1}, 9);
  ids.set_lengths(std::vector{7, 1, 4});
  ids(1, 5, 0) = 1000;
  write_npy(ids, "encoder.input.npy");
  write_npy(Tensor<std::int64_t>({3}, {7, 1, 4}), "encoder.input_lengths.npy");
  write_npy(predict_batch(model, ids), "encoder.output.npy");
}

}  // namespace

int main() {
  using Image = Input<dynamic, dynamic, 3>;
  const auto bytes = test::converted<std::uint8_t>(test::labels({2, 37, 50, 3}, 256));
  const ModelOptions small{.input = {16, 16, 3}, .scaling = {.mean = {0.1, 0.2, 0.3}, .deviation = {0.5}}};
  export_with_example<Image, test::EveryLayer>("cnn", {.input = {37, 50, 3}, .class_names = {"a", "\"b\""}}, bytes);
  export_with_example<Image, ResNet18<5>>("resnet", small, bytes);
  export_with_example<Image, UNet<3, 4, 3, GroupNorm<2>, Dropout<0.5>>>("unet", small, bytes);
  export_with_example<Image, EfficientNetB0<5>>("efficientnet", small, bytes);
  export_two_inputs_and_outputs(bytes);
  export_sequences();
  export_transformers(bytes);
  export_with_example<Image, VDSR<4, 8, 3>>("vdsr", small, test::noise({1, 9, 20, 3}));
  export_with_example<Image,
                      Sequential<ConvTranspose2d<12, 3, Stride<2>, Groups<3>>, PReLU, PixelShuffle<2>,
                                 Upsample<3, Bilinear>, Upsample<3>, AveragePool<3, KernelWidth<2>, Padding<1>>>>(
      "enlarging", small, test::noise({2, 3, 4, 3}));
  export_with_example<Input<dynamic, dynamic, dynamic, 2>, Sequential<UNet3d<2, 4, 4>, test::AnisotropicLayers>>(
      "volume", {.input = {8, 8, 8, 2}}, test::noise({2, 9, 14, 11, 2}));
  export_with_example<Input<dynamic, 2>,
                      Sequential<Conv1d<4, 4, Dilation<2>>, ConcatSkip<MaxPool<2>, Upsample<2, Bilinear>>,
                                 GlobalMaxPool, BatchNorm, PReLU, Rescale>>(
      "signal", {.input = {20, 2}}, test::noise({3, 33, 2}) | cast<std::int16_t>(9));

  export_with_example<Input<14, 14, 1>, Sequential<Conv2d<4, 5, Padding<0>>, MaxPool<2>, Conv2d<6, 5, Padding<0>>,
                                                   Flatten, Dense<3, NoBias>>>("lenet", {},
                                                                               test::noise({2, 14, 14, 1}));
  export_with_example<Input<dynamic, 2>, Sequential<MaxPool<5>, Flatten, GroupNorm<1>, Softmax>>(
      "pooled", {.input = {5, 2}}, test::noise({3, 5, 2}));
  const ModelOptions clock{.scaling = {.mean = {1.7e9 + 300}, .deviation = {173}}};
  export_with_example<Input<1>, Dense<3>>("double", clock,
                                          Tensor<double>({3, 1}, {1.7e9 + 0.25, 1.7e9 + 310, 1.7e9 + 599}));
  export_with_example<Input<1>, Dense<3>>("int32", clock, Tensor<std::int32_t>({2, 1}, {1'700'000'001, 1'700'000'310}));
  export_with_example<Input<1>, Dense<3>>("int64", clock, Tensor<std::int64_t>({2, 1}, {1'700'000'001, 1'700'000'310}));

  const std::vector<std::string> names{"=1+1", "<script>alert(\"a, b\")</script>", "é"};
  const auto data = arrays(test::noise({60, 4, 4, 1}), std::vector<int>(60, 1), names);
  const Metric odd{"@SUM(A1)\",<b>", [](Metric::Values, Metric::Values) { return 0.25; }};
  Model<Input<4, 4, 1>, Sequential<Flatten, Dense<3>>, Cpu> model;
  for (const int epochs : {1, 2}) {
    train(model, data, CrossEntropy{}, SGD{0.1}, {.epochs = epochs, .batch_size = 6, .progress = Progress::silent},
          validate_on(data, {.metrics = {odd}}), checkpoint_to("run"), log_to_csv("history.csv"),
          log_to_tensorboard("events", 5), report_to("report.html", data, {"<i>run</i>"}));
  }
  save(model, "model.safetensors");
  save_pytorch(model, "state_dict.safetensors");
  return 0;
}
