#include "support/allocations.hpp"
#include "support/every_layer.hpp"
#include "support/scratch_folder.hpp"

namespace whole_network_tests {

namespace {

auto trained(const mr::Cpu& cpu, int loader_threads, int seed = 1) {
  test::EveryLayerModel<> model({.seed = seed, .scaling = {.mean = {0.4, 0.5, 0.6}, .deviation = {1.0 / 3}}}, cpu);
  const auto speckle = [](mr::Tensor<std::uint8_t> image, mr::Random& random) {
    image[random.bits() % image.size()] = 255;
    return image;
  };
  mr::train(model, test::tinted_images(110) | mr::transform_input(speckle), mr::CrossEntropy{}, mr::Adam{},
            {.batch_size = 24,
             .clipping = mr::clip_global_norm(0.1),
             .loader_threads = loader_threads,
             .progress = mr::Progress::silent});
  return model;
}

using SignalModel = mr::Model<mr::Input<512, 2>, test::SignalLayers, mr::Cpu>;

/// The allocations from the fifth step of a run to its last.
long steady_allocations(auto model, const auto& data) {
  struct Count {
    void on_step(const mr::RunState& run) {
      if (run.history.steps == 5) at_start = test::allocations();
      at_end = test::allocations();
    }

    long at_start = 0;
    long at_end = 0;
  } count;
  mr::train(model, data, mr::CrossEntropy{}, mr::Adam{},
            {.batch_size = 8, .schedule = mr::cosine_schedule(), .loader_threads = 1, .progress = mr::Progress::silent},
            count);
  REQUIRE(count.at_start > 0);
  return count.at_end - count.at_start;
}

}  // namespace

TEST_CASE("the saved model is the same, byte for byte, for any number of threads") {
  const test::ScratchFolder folder;
  for (const mr::InstructionSet set : mr::supported_instruction_sets()) {
    for (const int threads : {1, 2, 3}) {
      mr::save(trained(mr::Cpu({threads, set}), 2 * (threads - 1)), folder / std::to_string(threads));
    }
    CHECK((folder.read("1") == folder.read("2") && folder.read("1") == folder.read("3")));
  }
  mr::save(trained(mr::Cpu(), 0, 2), folder / "2");
  CHECK((folder.read("1") != folder.read("2")));
}

TEST_CASE("a network for signals is also the same for any number of threads") {
  const auto state_with = [](int threads) {
    SignalModel model({}, mr::Cpu({.threads = threads}));
    mr::train(model, test::noisy_signals(70), mr::CrossEntropy{}, mr::Adam{}, {.progress = mr::Progress::silent});
    return test::state_of(model);
  };
  CHECK((state_with(1) == state_with(3)));
}

TEST_CASE("a steady step allocates nothing, on any thread") {
  const mr::Cpu cpu({.threads = 3});
  CHECK(steady_allocations(test::EveryLayerModel<>({}, cpu), test::tinted_images(160)) == 0);
  CHECK(steady_allocations(SignalModel({}, cpu), test::noisy_signals(160)) == 0);
}

TEST_CASE("a reloaded model predicts the same, and keeps its classes, shapes and scaling") {
  const test::ScratchFolder folder;
  auto model = trained(mr::Cpu(), 1);
  mr::save(model, folder / "model.safetensors");

  test::EveryLayerModel<> fresh({.seed = 9});
  mr::load(fresh, folder / "model.safetensors");
  const auto data = test::tinted_images(1);
  CHECK(mr::predict(fresh, data.read(0).input) == mr::predict(model, data.read(0).input));
  CHECK(fresh.class_names() == data.class_names());
  CHECK(fresh.options().scaling == model.options().scaling);
  CHECK(fresh.options().seed == 9U);
}

TEST_CASE("a damaged model file is refused, and the model stays as it was") {
  const test::ScratchFolder folder;
  mr::save(trained(mr::Cpu(), 1), folder / "good");
  const std::string good = folder.read("good");
  test::EveryLayerModel<> model({.input = {24, 28, 3}, .widths = {5}});
  const auto before = test::state_of(model);
  const auto load = [&](const std::string& contents) { mr::load(model, folder.write("bad", contents)); };
  const auto replaced = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };

  CHECK_FAILS(mr::FileError, "absent: cannot open it", mr::load(model, folder / "absent"));
  CHECK_FAILS(mr::FileError, "bad: it is not a safetensors file", load(""));
  CHECK_FAILS(mr::FileError, "it is cut short, inside its header", load(good.substr(0, 100)));
  CHECK_FAILS(mr::FileError, ("it is cut short: " + model.layers().back().path + ".bias").c_str(),
              load(good.substr(0, good.size() - 1)));
  CHECK_FAILS(mr::FileError, "but its header lists", load(good + "more"));
  CHECK_FAILS(mr::FileError, "do not match its checksum", load(replaced("red", "rod")));
  CHECK_FAILS(mr::FileError, "its format version is 2, and this Millrace reads version 1",
              load(replaced(R"("version":"1")", R"("version":"2")")));
  CHECK_FAILS(mr::FileError, "not a model that Millrace saved", mr::load(model, MILLRACE_FIXTURES "/cnn.safetensors"));

  mr::Random random(0);
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = good;
    char& byte = damaged[random.bits() % (trial % 2 == 0 ? good.find("]}}") : good.size())];
    byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << (random.bits() % 8)));
    CHECK_THROWS_AS(load(damaged), mr::FileError);
  }
  CHECK((test::state_of(model) == before));
  CHECK(model.class_names().empty());
}

TEST_CASE("a network for signals reloads to the same outputs too") {
  const test::ScratchFolder folder;
  const auto batch = test::noise({2, 512, 2});
  SignalModel model;
  mr::Trainer trainer(model, mr::CrossEntropy{}, mr::Adam{0.01});
  for (int step = 0; step < 5; ++step) trainer.step(batch, mr::Tensor<int>({2}, {0, 2}));
  mr::save(model, folder / "model");
  SignalModel fresh({.seed = 9});
  mr::load(fresh, folder / "model");
  CHECK(mr::predict_batch(fresh, batch) == mr::predict_batch(model, batch));
}

}  // namespace whole_network_tests
