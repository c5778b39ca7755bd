// What the report draws for measures of different units, and for sequences.

#include <millrace/millrace.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"

namespace report_panel_tests {

using namespace mr;  // NOLINT(*-using-namespace)

TEST_CASE("the report counts a sequence's right steps, and gives a measure with a unit its own chart") {
  const test::ScratchFolder folder;
  // The network passes its input on, so it predicts the classes 0, 1, 1 and 0.
  const Tensor<float> scores({4, 2}, {9, 0, 0, 9, 0, 9, 9, 0});
  const auto data = arrays(std::vector{scores}, std::vector{Tensor<int>({4}, {0, 1, 0, no_label})});
  Model<Input<dynamic, 2>, Dense<2, PerStep>, Cpu> model({.input = {4, 2}});
  model.parameters().write("0.weight", Tensor<float>({2, 2}, {1, 0, 0, 1}));
  const Metric seconds{.name = "seconds", .of_sample = [](const auto&...) { return 500.0; }};
  train(model, data, CrossEntropy{}, SGD{.learning_rate = 1e-6}, {.progress = Progress::silent},
        validate_on(data, {.metrics = {seconds}}), report_to(folder / "page.html", data));
  const doctest::String page = folder.read("page.html").c_str();
  for (const char* words :
       {"2 of 3 steps right", "<h2>Validation</h2>", "<h2>Validation: seconds</h2>", "<tr><th>1<td"})
    CHECK(page == doctest::Contains(words));
}

}  // namespace report_panel_tests
