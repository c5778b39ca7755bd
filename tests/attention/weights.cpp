// A vision transformer that the transformers library saved.
#include "suites/pytorch.hpp"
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

}  // namespace
}  // namespace attention_weight_tests
