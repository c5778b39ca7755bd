// Reusing a part of a network, freezing it, and looking inside it.

#include "support/branching.hpp"
#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"
#include "support/warnings.hpp"

namespace part_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

using Encoder = Sequential<Conv2d<4, 3>, BatchNorm, ReLU, GlobalAveragePool>;

/// Counts the samples that go through it, and copies them. It has a weight, so that it can be frozen.
struct Counting {
  static inline Index samples = 0;

  static std::string name() { return "Counting"; }

  template <class T, Backend B>
  struct Bound {
    explicit Bound(LayerSetup& setup)
        : size(setup.input.elements()), unused(setup.weight("weight", {1}, Initializer::constant(0))) {}

    void forward(const ForwardPass<T, B>& pass) const {
      samples += pass.batch;
      std::copy_n(pass.input, pass.batch * size, pass.output);
    }

    void backward(const BackwardPass<T, B>& pass) const {
      *pass.gradient(unused) += 1;  // A frozen layer may do that.
      if (pass.input_gradient != nullptr) std::copy_n(pass.output_gradient, pass.batch * size, pass.input_gradient);
    }

    Index size;
    Parameter unused;
  };
};

/// Keeps its input's signs only in training. With `Doubles`, it also gives another output in training, and does not say
/// so.
template <bool Doubles>
struct Magnitude {
  static std::string name() { return "Magnitude"; }

  template <class T, Backend B>
  struct Bound {
    explicit Bound(LayerSetup& setup) { setup.memory.kept_per_sample = 1; }

    void forward(const ForwardPass<T, B>& pass) const {
      if (pass.training) *pass.kept = *pass.input < 0 ? -1 : 1;
      *pass.output = std::abs(*pass.input) * (Doubles && pass.training ? 2 : 1);
    }

    void backward(const BackwardPass<T, B>& pass) const { *pass.input_gradient = *pass.kept * *pass.output_gradient; }
  };
};

struct DeclaredMagnitude : Magnitude<true> {
  static constexpr bool varies_in_training = true;
};

using Frozen = Sequential<Counting, Encoder>;

auto frozen_model() {
  Model<Input<6, 6, 2>, Sequential<Frozen, Dense<3>>, Cpu> model;
  freeze<Frozen>(model);
  return model;
}

const TrainOptions five_epochs{.epochs = 5, .batch_size = 16, .progress = Progress::silent};

}  // namespace

TEST_CASE("a part goes from a model or a file to any place in another, with its input's scaling") {
  const test::ScratchFolder folder;
  Model<Input<6, 6, 2>, Sequential<Encoder, Dense<5>>, Cpu> source({.seed = 1, .scaling = {.mean = {0.5}}});
  source.parameters().write("1.running_mean", test::noise({4}));
  save(source, folder / "source");
  const Tensor<float> photo = test::noise({6, 6, 2});
  const Tensor<float> features = activations(source, photo, "3");

  Model<Inputs<Input<3>, Input<6, 6, 2>>, Each<Dense<5>, Encoder>, Cpu> second;
  load_part<Encoder>(second, folder / "source");
  CHECK(test::error_of(predict(second, std::tuple(Tensor<float>({3}), photo))[1], features) < 1e-6);
  CHECK(second.options().scaling.mean.empty());

  using Tower = Shared<0, Encoder>;
  Model<Inputs<Input<6, 6, 2>, Input<6, 6, 2>>, Each<Tower, Tower>, Cpu> twins;
  load_part<Encoder>(twins, second);
  for (const Tensor<float>& output : predict(twins, std::tuple(photo, photo)))
    CHECK(test::error_of(output, features) < 1e-6);

  Model<Input<6, 6, 2>, Concat<Encoder, Encoder>, Cpu> twice;
  const auto before = test::state_of(twice);
  CHECK_FAILS(Error, "the model has the part at the layers 0.0.0, 0.1.0; choose one with .to",
              load_part<Encoder>(twice, source));
  CHECK_FAILS(Error, "the source does not have the part: after layer 1 it has ReLU where the part has Tanh",
              load_part<Sequential<Conv2d<4, 3>, BatchNorm, Tanh>>(twice, source));
  CHECK((test::state_of(twice) == before));
  load_part<Encoder>(twice, source, {.to = "0.1"});
  CHECK(test::error_of(activations(twice, photo, "0.1.3"), features) < 1e-6);

  Model<Input<6, 6, 3>, Encoder, Cpu> colour;
  CHECK_FAILS(ShapeError, "needs its weight as 4x3x3x3, but that of layer 0 in the source is 4x3x3x2",
              load_part<Encoder>(colour, source));
}

TEST_CASE("a part brings its tied layers' own tensors, and the scaling of each input that it reads") {
  using Tied = Sequential<Shared<0, Dense<2, NoBias>>, Tanh, Shared<0, Dense<3, Transposed>>>;
  using Trunk = Sequential<Each<Tied, Identity>, Join, Dense<2>>;
  using Two = Inputs<Input<3>, Input<1>>;
  Model<Two, Trunk, Cpu> source({.seed = 1, .scaling = {.mean = {2}}, .other_inputs = {{.scaling = {.mean = {5}}}}});
  source.parameters().write("0.0.2.bias", test::noise({3}));
  const std::tuple sample(test::noise({3}), 1.0F);
  Model<Two, Sequential<Trunk, Dense<1>>, Cpu> model;
  load_part<Trunk>(model, source);
  CHECK(activations(model, sample, "2") == activations(source, sample, "2"));

  Model<Inputs<Input<1>, Input<3>>, Heads<Select<0>, Sequential<Select<1>, Tied>>, Cpu> selected;
  load_part<Tied>(selected, source);
  CHECK(selected.options().other_inputs[0].scaling.mean == std::vector{2.0});
  CHECK(selected.options().scaling.mean.empty());

  using Half = Sequential<Shared<0, Residual<Dense<3>>>, Dense<2>>;
  Model<Inputs<Input<3>, Input<3>>, Each<Half, Half>, Cpu> twins;
  CHECK_FAILS(Error, "the model has the part at the layers", freeze<Half>(twins));
  freeze<Residual<Dense<3>>>(twins);
  CHECK(twins.parameters().table().at("0.0.0.body.0.weight").rate == 0);
}

TEST_CASE("modules whose names do not sort in their order are paired by shape and by block") {
  const test::ScratchFolder folder;
  using Backbone =
      Sequential<resnet::ConvNorm<4>, efficientnet::InvertedBottleneck<4, 4, 3, 1>, resnet::ConvNorm<8, 1>>;
  const Model<Input<4, 4, 3>, Sequential<Backbone, GlobalAveragePool, Dense<9>>, Cpu> original({.seed = 1});
  const std::map<std::string, std::string> timm{{"0", "conv_stem"},
                                                {"1", "bn1"},
                                                {"2", "blocks.0.conv_pw"},
                                                {"3", "blocks.0.bn1"},
                                                {"5", "blocks.0.conv_dw"},
                                                {"6", "blocks.0.bn2"},
                                                {"8.1.2", "blocks.0.se.conv_reduce"},
                                                {"8.1.4", "blocks.0.se.conv_expand"},
                                                {"9", "blocks.0.conv_pwl"},
                                                {"10", "blocks.0.bn3"},
                                                {"11", "conv_head"},
                                                {"12", "bn2"},
                                                {"14", "classifier"}};
  save_pytorch(original, folder / "state", {timm});
  Model<Input<4, 4, 3>, Sequential<ConcatSkip<Backbone>, Conv2d<2, 1>>, Cpu> model;
  std::map<std::string, std::string> pairs;
  CHECK_SILENT(pairs = load_pytorch_part<Backbone>(model, folder / "state"));
  CHECK(pairs.size() == timm.size() - 1);
  for (const auto& [layer, module] : pairs) CHECK(module == timm.at(layer.substr(std::string_view("0.body.").size())));
}

TEST_CASE("a projection is known by its name, and a deeper network's weights are refused") {
  const test::ScratchFolder folder;
  using Wide = Residual<Sequential<Conv2d<2, 1>, Conv2d<4, 1>>, Conv2d<4, 1>>;
  const Model<Input<2, 2, 2>, Sequential<Wide, Conv2d<4, 1>, Conv2d<3, 1>, Conv2d<1, 1>>, Cpu> original;
  save_pytorch(original, folder / "state",
               {{{"0.body.0", "layer1.conv1"},
                 {"0.body.1", "layer1.conv2"},
                 {"0.skip.0", "layer1.downsample"},
                 {"1", "layer2"},
                 {"2", "layer3"},
                 {"3", "layer4"}}});
  Model<Input<2, 2, 2>, Wide, Cpu> start;
  CHECK_SILENT(load_pytorch_part<Wide>(start, folder / "state"));
  using Shallower = Sequential<Wide, Conv2d<3, 1>>;
  Model<Input<2, 2, 2>, Shallower, Cpu> shallower;
  CHECK_FAILS(FileError, "layer2", load_pytorch_part<Shallower>(shallower, folder / "state"));
}

TEST_CASE("the U-Net with a ResNet encoder has the backbone as a part, and takes odd sizes") {
  const Model<Input<33, 45, 3>, ResNet18UNet<2>, Cpu> model;
  CHECK(model.output_shape() == Shape{33, 45, 2});
  CHECK(detail::find_part(model, detail::layer_names(detail::layers_of<ResNet18Backbone>()), "").size() == 66);
}

TEST_CASE("a frozen backbone runs once for each sample, in training and in validation") {
  auto model = frozen_model();
  Counting::samples = 0;
  const History history =
      train(model, test::Blots{48}, CrossEntropy{}, SGD{}, five_epochs, validate_on(test::Blots{64}));
  CHECK(Counting::samples == 64);
  CHECK(doctest::String(to_string(history.resources).c_str()) == doctest::Contains("the frozen layers run once"));

  Counting::samples = 0;
  const History uncached =
      train(model, test::Blots{48} | augment({.flip_x = true}), CrossEntropy{}, SGD{}, five_epochs);
  CHECK(history.resources.memory_planned < uncached.resources.memory_planned);
  CHECK(Counting::samples == 5 * 48);
}

TEST_CASE("cached features never go stale, and a run with them resumes to the byte") {
  const auto uncached = transform([](auto sample, Random& /*unused*/) { return sample; });
  const auto trained = [](const auto& data, const std::function<void(decltype(frozen_model())&)>& at_step_4) {
    auto model = frozen_model();
    train(model, data, CrossEntropy{}, SGD{0.1},
          {.epochs = 4, .batch_size = 16, .loader_threads = 0, .progress = Progress::silent},
          test::EachStep{[&](RunState& run) {
            if (run.history.steps == 4) at_step_4(model);
          }});
    return model;
  };
  const auto check_like_uncached = [&](const auto& change) {
    CHECK(test::distance(trained(test::Blots{}, change), trained(test::Blots{} | uncached, change)) < 1e-5);
  };
  check_like_uncached([](auto& model) { model.set_layer_rates({{"0", 0}}); });
  check_like_uncached([](auto& model) { model.parameters().write("1.bias", test::noise({4})); });
  check_like_uncached(
      [](auto& model) { model.parameters().values()[model.parameters().table().at("1.bias").offset] = 3; });
  check_like_uncached(
      [](auto& model) { *model.parameters().statistics() = *model.parameters().pending_statistics() = 3; });
  check_like_uncached([](auto& model) { model.set_scaling({.mean = {1}}); });

  int reads = 0;  // The datastore's type does not show that its samples change.
  const auto drifting =
      test::Blots{} | transform([&](auto sample) { return sample.input[0] = static_cast<float>(++reads % 7), sample; });
  const auto with_cache = trained(drifting, [](auto& /*model*/) {});
  reads = 0;
  CHECK(test::distance(with_cache, trained(drifting | uncached, [](auto& /*model*/) {})) < 1e-5);

  const test::ScratchFolder folder;
  const auto run = [&](Index steps, auto&&... callbacks) {
    auto model = frozen_model();
    TrainOptions options = five_epochs;
    options.max_steps = steps;
    train(model, test::Blots{}, CrossEntropy{}, SGD{0.1}, options, callbacks...);
    return test::state_of(model);
  };
  run(5, checkpoint_to(folder / "run"));
  CHECK((run(15, checkpoint_to(folder / "run")) == run(15)));
}

TEST_CASE("replicas with cached features learn what one does") {
  const auto trained = [](int count) {
    Model<Input<6, 6, 2>, Sequential<Encoder, Dense<4>, BatchNorm, Dense<3>>, Cpu, Fp64> model;
    freeze<Encoder>(model);
    train(model, test::Blots{}, CrossEntropy{}, SGD{0.1}, test::twenty_steps(),
          replicas(count, {.synchronize_norms = true}), test::EachStep{[&](RunState& run) {
            if (run.history.steps == 12) model.parameters().write("0.bias", Tensor<double>({4}, 0.5));
          }});
    return model;
  };
  CHECK(test::distance(trained(3), trained(1)) < 1e-10);
}

TEST_CASE("replicas keep in step if only some of them cache features") {
  const auto trained = [](int count) {  // The frozen weights fill a bucket of gradients.
    Model<Input<400>, Sequential<Concat<Sequential<Dense<4>, BatchNorm>, Dense<300>>, Dense<2>>, Cpu, Fp64> model(
        {.layer_rates = {{"0.1", 0}}});
    static_cast<void>(model.parameters().values());
    train(model, arrays(test::noise({8, 400}), test::noise({8, 2})), MSE{}, SGD{},
          {.epochs = 2, .progress = Progress::silent}, replicas(count, {.synchronize_norms = true}));
    return model;
  };
  CHECK(test::distance(trained(2), trained(1)) < 1e-10);
}

TEST_CASE("an inspection copes with users' layers, and disturbs no training pass") {
  Model<Input<1>, Sequential<Counting, Magnitude<false>, Dense<1>>, Cpu> model;
  const Tensor<float> sample({1}, -2);
  const float weight = model.parameters().read("2.weight")[0];
  CHECK(input_gradient(model, sample)[0] == -weight);
  CHECK(model.parameters().gradients() == nullptr);
  model.backward(model.forward(Tensor<float>({1, 1}, 3), Mode::training));
  input_gradient(model, sample);
  CHECK(model.parameters().read_gradient("0.weight")[0] == 1);

  Model<Input<1>, DeclaredMagnitude, Cpu> unprepared;
  CHECK_FAILS(Error, "(0 Magnitude) read kept values that it did not write", input_gradient(unprepared, sample));

  Model<Input<1>, Magnitude<true>, Cpu> undeclared;
  CHECK_FAILS(Error, "give the layer varies_in_training", input_gradient(undeclared, sample));
}

TEST_CASE("a map is for the chosen input, output and label, and a wrong choice is named") {
  auto model = test::fruit_model();
  const auto sample = test::Fruit::read(0).input;
  auto moved = sample;
  std::get<1>(moved)[0] += 0.1;
  const double slope = (predict(model, moved)[1][0] - predict(model, sample)[1][0]) / 0.1;
  CHECK(input_gradient(model, sample, {.output = 1, .input = 1})[0] == doctest::Approx(slope).epsilon(0.02));
  const Tensor<float> map = grad_cam(model, sample);
  CHECK(overlay(std::get<0>(sample), map).shape() == Shape{6, 6, 3});
  CHECK(overlay(Tensor<float>({1, 2, 1}), Tensor<float>({1, 2}, {-1, 4}), 1) ==
        Tensor<std::uint8_t>({1, 2, 3}, {0, 0, 128, 128, 0, 0}));
  CHECK_FAILS(Error, "no layer at \"9\"", activations(model, sample, "9"));
  CHECK_FAILS(Error, "layer 0, Each, only hands tensors on", activations(model, sample, "0"));
  CHECK_FAILS(Error, "layer 2 is not one", grad_cam(model, sample, {.layer = "2"}));
  CHECK_FAILS(ShapeError, "a map needs an image or a signal, but the input is 2",
              occlusion_map(model, sample, {{.input = 1}}));
  CHECK_FAILS(Error, "there is no label 3", input_gradient(model, sample, {.label = 3}));
  CHECK_FAILS(Error, "there is no output 2", occlusion_map(model, sample, {{.output = 2}}));

  Model<Input<2>, Dense<1>, Cpu> binary({.class_names = {"no", "yes"}});
  const Tensor<float> point({2});
  CHECK(input_gradient(binary, point, {.label = 0})[0] == -input_gradient(binary, point, {.label = 1})[0]);
}

}  // namespace part_tests
