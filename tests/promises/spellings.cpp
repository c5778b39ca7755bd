// Released spellings that the programs of the releases happen not to use.

#include <doctest/doctest.h>

#include <millrace/millrace.hpp>

#include "support/scratch_folder.hpp"

namespace spelling_tests {

namespace mr = millrace;

TEST_CASE("the arguments of a product deduce their element type") {
  const float factor = 3;
  float product = 0;
  const mr::Epilogue epilogue{&factor, true};
  const mr::Operand operand{&factor};
  const mr::Gemm gemm{mr::Index{1}, mr::Index{1}, mr::Index{1}, operand, operand, &product, false, epilogue};
  mr::Cpu().gemm(gemm);
  CHECK(product == 12);
}

TEST_CASE("a callback that wraps a report can start it with no model at hand") {
  struct Wrapper {
    decltype(mr::report_to("")) report;

    void on_start(const mr::RunState& run) { report.on_start(run); }
  };
  const test::ScratchFolder folder;
  mr::Model<mr::Input<1>, mr::Dense<1>, mr::Cpu> model;
  const auto data = mr::arrays(mr::Tensor<float>({2, 1}), mr::Tensor<float>({2, 1}));
  const mr::History history = mr::train(model, data, mr::MSE{}, mr::SGD{}, {.progress = mr::Progress::silent},
                                        Wrapper{mr::report_to(folder / "page.html")});
  CHECK(history.steps == 1);
}

}  // namespace spelling_tests
