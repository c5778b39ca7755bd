#include <millrace/millrace.hpp>

#include "support/every_layer.hpp"
#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"
#include "support/warnings.hpp"

namespace pytorch_names_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

using Names = std::vector<std::string>;
using Conv = Conv2d<1, 1, NoBias>;
using Three = Sequential<Conv, Conv, Conv>;

/// Loads a file of equal convolutions, each of which holds its place in `modules`, from 1. Gives what the layers got,
/// with a dash for a layer that kept its weight, and then any warnings.
template <class Net = Three>
doctest::String loaded_from(const Names& modules, const PyTorchOptions& options = {}) {
  const test::ScratchFolder folder;
  test::StateDict state;
  for (std::size_t i = 0; i < modules.size(); ++i)
    state[modules[i] + ".weight"] = Tensor<float>({1, 1, 1, 1}, static_cast<float>(i + 1));
  Model<Input<1, 1, 1>, Net, Cpu> model;
  for (const ParameterInfo& info : model.parameters().table())
    model.parameters().write(info.name, Tensor<float>(info.shape));
  const doctest::String warnings =
      test::warnings_of([&] { load_pytorch(model, test::write_state_dict(folder / "state", state), options); });
  std::string got;
  for (const Tensor<float>& weight : test::state_of(model)) got += weight[0] == 0 ? "-" : detail::digits(weight[0]);
  return got.c_str() + warnings;
}

}  // namespace

TEST_CASE("a layer gets the module of its own name, whatever is skipped") {
  CHECK(loaded_from({"0", "1", "2"}, {.skip = {"0"}}) == "-23");
  CHECK(loaded_from({"0", "1", "2"}, {.skip = {"1"}}) == "1-3");
  CHECK(loaded_from({"1", "2"}, {.skip = {"0"}}) == "-12");
  CHECK(loaded_from({"0", "1", "2", "3"}, {.skip = {"0"}}) == "-23");
  CHECK(loaded_from({"stem", "1", "2"}) == "123");
}

TEST_CASE("a skipped layer passes over its module if the file has one for it") {
  CHECK(loaded_from({"conv1", "conv2", "conv10"}, {.skip = {"0"}}) == "-23");
  CHECK(loaded_from({"conv2", "conv3"}, {.skip = {"0"}}) == "-12");
  CHECK(loaded_from({"conv1", "conv2", "conv3", "conv4"}, {.skip = {"2"}}) == "12-");
  CHECK(loaded_from({"conv1", "conv2", "conv3", "conv4"}, {.skip = {"0"}}) ==
        doctest::Contains("-12[weights-by-order]"));
}

TEST_CASE("numbered modules keep their order where names are equal only by chance") {
  CHECK(loaded_from({"1", "2", "3"}) == "123");
  CHECK(loaded_from({"0", "2", "4"}) == "123");
  CHECK(loaded_from({"0", "2", "4"}, {.skip = {"2"}}) == "12-");
}

TEST_CASE("a pairing that only the alphabet decided is a warning, which names settle") {
  using Two = Sequential<Conv, Conv>;
  const doctest::String guessed = loaded_from<Two>({"encoder", "decoder"});
  CHECK(guessed == doctest::Contains("21[weights-by-order]"));
  CHECK(guessed == doctest::Contains(R"({"0", "decoder"}, {"1", "encoder"}; confirm or correct them with .names)"));
  CHECK(loaded_from<Two>({"encoder", "decoder"}, {.names = {{"0", "encoder"}}}) == "12");
  CHECK(loaded_from<Two>({"encoder.0", "decoder.1"}) == doctest::Contains("[weights-by-order]"));
  CHECK(loaded_from<Two>({"b", "a"}, {.skip = {"1"}}) == doctest::Contains("[weights-by-order]"));
  CHECK_FAILS(FileError, "gives its module \"a\" to two layers",
              loaded_from<Two>({"a", "b"}, {.names = {{"0", "a"}, {"1", "a"}}}));
}

TEST_CASE("a warning that is made an error leaves the model as it was") {
  const test::ScratchFolder folder;
  using Two = Model<Input<1, 1, 1>, Sequential<Conv, Conv>, Cpu>;
  save_pytorch(Two({.seed = 1}), folder / "state", {.names = {{"0", "encoder"}, {"1", "decoder"}}});
  Two model;
  const WarningHandler usual = set_warning_handler(throw_warning);
  CHECK_THROWS_AS(load_pytorch(model, folder / "state"), WarningError);
  set_warning_handler(usual);
  CHECK((test::state_of(model) == test::state_of(Two())));
  CHECK_FAILS(Error, "two layers would be the module \"1\"",
              save_pytorch(model, folder / "state", {.names = {{"0", "1"}}}));
}

TEST_CASE("torchvision's names for a ResNet pair with no warning") {
  using Net = Sequential<resnet::ConvNorm<4, 7, 2>, resnet::Block<4>, resnet::HalvingBlock<8>, resnet::Block<8>,
                         GlobalAveragePool, Dense<3>>;
  Names modules{"conv1", "bn1"};
  for (const std::string block : {"layer1.0.", "layer2.0.", "layer2.1."}) {
    for (const char* part : {"conv1", "bn1", "conv2", "bn2"}) modules.push_back(block + part);
    if (block == "layer2.0.") modules.insert(modules.end(), {block + "downsample.0", block + "downsample.1"});
  }
  modules.emplace_back("fc");

  Model<Input<8, 8, 3>, Net, Cpu> model;
  std::map<std::string, std::string> names;
  for (const LayerInfo& layer : model.layers()) {
    if (model.parameters().table().find(layer.path + ".weight") != nullptr)
      names.emplace(layer.path, modules.at(names.size()));
  }
  const test::ScratchFolder folder;
  save_pytorch(model, folder / "state", {.names = names});
  std::map<std::string, std::string> pairs;
  CHECK_SILENT(pairs = load_pytorch(model, folder / "state"));
  CHECK((pairs == names));
  CHECK_SILENT(load_pytorch(model, folder / "state", {.skip = {model.layers().back().path}}));
}

}  // namespace pytorch_names_tests
