#include <future>
#include <optional>

#include "cuda/backend.hpp"
#include "suites/queued.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(like_the_cpu, Gpu);
TEST_CASE_TEMPLATE_INVOKE(replay, Gpu);
TEST_CASE_TEMPLATE_INVOKE(queued_resume, Gpu);
TEST_CASE_TEMPLATE_INVOKE(precisions, Gpu);
TEST_CASE_TEMPLATE_INVOKE(portable_files, Gpu);
TEST_CASE_TEMPLATE_INVOKE(late_divergence, Gpu);
TEST_CASE_TEMPLATE_INVOKE(bad_labels, Gpu);
TEST_CASE_TEMPLATE_INVOKE(memory_limit, Gpu);

TEST_CASE("a run with timed engines follows the CPU") {
  CHECK(largest_difference(trained_on(Gpu({.timed_engines = 3})), trained_on(Cpu())) < 1e-3);
}

TEST_CASE("the copies of a snapshot predict as the model does") {
  Model<Input<6>, Sequential<Dense<5>, BatchNorm, ReLU, Dense<2>>, Gpu> model;
  const Tensor<float> sample = test::noise({6});
  std::optional<ModelSnapshot<decltype(model)>> snapshot(model);
  auto copy = *snapshot;
  CHECK(predict(*snapshot, sample) == predict(model, sample));
  snapshot.reset();
  CHECK(predict(copy, sample) == predict(model, sample));
}

#if defined(__CUDACC__)  // double/neighbours.cpp has these for the double
TEST_CASE("models come and go on two threads, and give the same bytes") {
  const auto wanted = test::state_of(trained_on(Gpu()));
  const auto repeats_rightly = [&] {
    bool right = true;
    for (int run = 0; run < 4; ++run) right = test::state_of(trained_on(Gpu())) == wanted && right;
    return right;
  };
  auto other = std::async(std::launch::async, repeats_rightly);
  CHECK(repeats_rightly());
  CHECK(other.get());
}

TEST_CASE("an error that the caller left behind is reported as the caller's") {
  const Gpu card;
  REQUIRE(cudaSetDevice(1000) != cudaSuccess);
  History history;
  trained_on(card, short_run(), &history);
  CHECK(doctest::String(to_string(history.resources).c_str()) == doctest::Contains("outside Millrace had failed"));
  CHECK(doctest::String(to_string(history.resources).c_str()) != doctest::Contains("without a CUDA graph"));
}

TEST_CASE("a static model outlives the libraries' own statics") {  // a crash at exit fails the program
  static std::optional<SmallModel<Gpu>> model;
  CHECK(predict(model.emplace(), test::noise({24, 28, 3})).size() == 3);
}
#endif

}  // namespace suite
