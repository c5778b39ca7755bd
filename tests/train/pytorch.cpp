#include "suites/pytorch.hpp"

#include "support/scratch_folder.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(pytorch, Cpu);
TEST_CASE_TEMPLATE_INVOKE(state_dict, Cpu);

}  // namespace suite

namespace pytorch_layout_tests {

/// It only declares a tensor of 2 x 3 x 4. `Declared` is empty for a layer that declares no layout.
template <bool NamedConv, mr::ParameterLayout... Declared>
struct Own {
  static std::string name() { return NamedConv ? "ConvOfMine" : "Mine"; }

  template <class T, mr::Backend B>
  struct Bound : mr::Flatten::Bound<T, B> {
    explicit Bound(mr::LayerSetup& setup) : mr::Flatten::Bound<T, B>(setup) {
      setup.weight("weight", {2, 3, 4}, mr::Initializer::normal(1), Declared...);
    }
  };
};

TEST_CASE("a tensor is converted by its declared layout, and without one as in the first release") {
  using enum mr::ParameterLayout;
  const test::ScratchFolder folder;
  mr::save_pytorch(
      mr::Model<mr::Input<1>, mr::Sequential<Own<false, filters>, Own<true, plain>, Own<true>, Own<false>>, mr::Cpu>(),
      folder / "state");
  const mr::TensorFile file(folder / "state");
  for (const char* converted : {"0.weight", "2.weight"}) CHECK(file.shape(converted) == mr::Shape{2, 4, 3});
  for (const char* copied : {"1.weight", "3.weight"}) CHECK(file.shape(copied) == mr::Shape{2, 3, 4});
}

TEST_CASE("a dense layer after a flattening gets PyTorch's order of inputs, in either branch of a residual") {
  const test::ScratchFolder folder;
  mr::Model<mr::Input<2, 2>, mr::Sequential<mr::Flatten, mr::Residual<mr::Dense<1>, mr::Dense<1>>>, mr::Cpu> model;
  const std::array names{"1.body.0.weight", "1.skip.0.weight"};
  for (const char* name : names) model.parameters().write(name, mr::Tensor<float>({4, 1}, {1, 2, 3, 4}));
  mr::save_pytorch(model, folder / "state");
  for (const char* name : names)
    CHECK(mr::TensorFile(folder / "state").read(name) == mr::Tensor<float>({1, 4}, {1, 3, 2, 4}));
}

}  // namespace pytorch_layout_tests
