// PyTorch's weights for the layers of transformers.
#include "suites/pytorch.hpp"
#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"
#include "support/warnings.hpp"

namespace attention_weight_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)

template <Index Grid>
using Backbone =
    Sequential<transformer::Patches<3, 8, Grid>, Repeat<2, transformer::DINOv2Block<8, 2>>, transformer::DINOv2Norm>;

TEST_CASE("a tiny DINOv2 loads with no names, and gives the same features at another size") {
  const TensorFile example(suite::fixture_path("dinov2_example"));
  Model<Input<dynamic, dynamic, 3>, Sequential<Backbone<4>, Heads<Identity, Sequential<FirstStep, Dense<2>>>>, Cpu>
      model({.input = {12, 12, 3}});
  CHECK_SILENT(load_pytorch_part<Backbone<4>>(model, suite::fixture_path("dinov2")));
  CHECK(test::error_of(std::get<0>(predict_batch(model, example.read("input"))), example.read("output")) < 1e-5);
  CHECK(grad_cam(model, slice(example.read("input"), 0), {.score = {.output = 1}}).shape() == Shape{10, 18});

  Model<Input<9, 9, 3>, Backbone<3>, Cpu> coarser;
  CHECK_FAILS(FileError, "are 17x8, which do not suit the model's grid of 3x3x8",
              load_pytorch(coarser, suite::fixture_path("dinov2")));
}

TEST_CASE("the dense layers of attention get their own modules, although others have the same shapes") {
  const test::ScratchFolder folder;
  const auto file = test::write_state_dict(folder / "state", {{"self_attn.in_proj_weight", test::noise({6, 2})},
                                                              {"self_attn.out_proj.weight", test::noise({2, 2})},
                                                              {"linear1.weight", test::noise({6, 2})},
                                                              {"linear2.weight", test::noise({2, 6})}});
  Model<Input<3, 2>, Sequential<SelfAttention<1, NoBias>, Dense<6, PerStep, NoBias>, Dense<2, PerStep, NoBias>>, Cpu>
      model;
  std::map<std::string, std::string> pairs;
  CHECK_SILENT(pairs = load_pytorch(model, file));
  CHECK((pairs ==
         decltype(pairs){{"0", "self_attn.in_proj"}, {"2", "self_attn.out_proj"}, {"3", "linear1"}, {"4", "linear2"}}));
}

TEST_CASE("PyTorch flattens the sequence of an embedding step by step, and unflattens for a dense layer likewise") {
  const test::ScratchFolder folder;
  const Tensor<float> powers({1, 6}, {1, 10, 100, 1e3, 1e4, 1e5});
  const std::vector<float> digits{1, 2, 3, 4, 5, 6};
  Model<Input<3>, Sequential<Embedding<3, 2>, ReLU, Flatten, Dense<1, NoBias>>, Cpu> flattens;
  load_pytorch(flattens, test::write_state_dict(folder / "state",
                                                {{"0.weight", Tensor<float>({3, 2}, digits)}, {"3.weight", powers}}));
  CHECK(predict(flattens, Tensor<int>({3}, {0, 1, 2}))[0] == 654321);

  Model<Input<1>, Sequential<Dense<6, NoBias>, Reshape<3, 2>, ReLU, Dense<1, PerStep, NoBias>>, Cpu> unflattens;
  load_pytorch(unflattens, test::write_state_dict(folder / "state", {{"0.weight", Tensor<float>({6, 1}, digits)},
                                                                     {"3.weight", Tensor<float>({1, 2}, {1, 10})}}));
  CHECK((predict(unflattens, Tensor<float>({1}, 1)) == Tensor<float>({3, 1}, {21, 43, 65})));
}

}  // namespace
}  // namespace attention_weight_tests
