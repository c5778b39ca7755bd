#include <limits>
#include <millrace/millrace.hpp>

#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

// An error must name the true cause, and its cure.
namespace mistake_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

using Line = Model<Input<1>, Dense<1>, Cpu>;

const TrainOptions& quiet() {
  static const TrainOptions options{.progress = Progress::silent};
  return options;
}

}  // namespace

TEST_CASE("options that make no sense are refused by name") {
  for (const double bad : {std::nan(""), 5.0, -1.0})
    CHECK_FAILS(Error, "min_factor is", reduce_on_plateau({.min_factor = bad}));
  CHECK_FAILS(Error, "min_change is inf", restore_best({.min_change = HUGE_VAL}));
  const Model<Input<1>, Dense<2>, Cpu> model;
  CHECK_FAILS(Error, "all the loss's weights are 0", Criterion(model, CrossEntropy{{0, 0}}));
  CHECK_FAILS(Error, "all the loss's weights are 0", Criterion(model, WeightedMSE{{0, 0}}));
}

TEST_CASE("a last step that overflows the weights is an error, and is not saved") {
  const test::ScratchFolder folder;
  const auto data = arrays(std::vector{1e5F}, std::vector{0.0F});
  Line model;
  CHECK_FAILS(DivergenceError, "step 1 left a NaN or an infinity in 0.weight",
              train(model, data, MSE{}, SGD{1e37}, quiet()));
  CHECK_FAILS(Error, "0.weight holds a NaN or an infinity", save(model, folder / "model"));
  Line fresh;
  CHECK_FAILS(
      DivergenceError, "step 1 left",
      train(fresh, data, MSE{}, SGD{1e37}, {.epochs = 2, .progress = Progress::silent}, checkpoint_to(folder.path())));
  CHECK(folder.entries() == 1);  // the lock
}

TEST_CASE("running out of memory is an Error") {
  const Adaptor too_large{[](const test::Numbers& /*data*/) -> int { throw std::bad_alloc(); }};
  CHECK_FAILS(Error, "out of memory while making a view", test::Numbers{2} | too_large);
  Line model;
  const test::EachStep exhausted{[](RunState& /*run*/) { throw std::bad_alloc(); }};
  CHECK_FAILS(Error, "out of memory while training", train(model, test::Numbers{2}, MSE{}, SGD{}, quiet(), exhausted));
  const Metric greedy{"greedy", [](Metric::Values, Metric::Values) -> double { throw std::bad_alloc(); }};
  CHECK_FAILS(Error, "out of memory while evaluating", evaluate(model, test::Numbers{2}, MSE{}, {.metrics = {greedy}}));
}

TEST_CASE("a channels-first input and mixed sizes are told their cures") {
  using Net = Sequential<MaxPool<2>, MaxPool<2>, Flatten, Dense<2>>;
  Model<Input<dynamic, dynamic, dynamic>, Net, Cpu> any;
  CHECK_FAILS(ShapeError, "seems to have its channels first", predict(any, Tensor<float>({3, 8, 8})));
  CHECK_FAILS(ShapeError, "pool less", predict(any, Tensor<float>({2, 2, 3})));
  Model<Input<8, 8, 3>, Net, Cpu> fixed;
  CHECK_FAILS(ShapeError, "channels come last, so transpose({1, 2, 0}) it", predict(fixed, Tensor<float>({3, 8, 8})));
  CHECK_FAILS(ShapeError, "9x8x3; resize it", predict(fixed, Tensor<float>({9, 8, 3})));

  const auto mixed = arrays(std::vector{Tensor<float>({8, 8, 3}), Tensor<float>({12, 8, 3})}, std::vector{0, 1});
  CHECK_FAILS(DataError, "as with resize", evaluate(any, mixed));
  CHECK_FAILS(ShapeError, "resize the images to one size", evaluate(any, mixed, {.batch_size = 1}));
}

TEST_CASE("the advice about slow loading knows of a cache that is in place") {
  const auto advice_for = [](const auto& data) {
    Loader loader(data, {.threads = 0});
    test::targets_of(loader);
    LoadingTimes times = loader.times();
    times.stages = {{"reading", 1}};
    times.seconds_computing = 1;
    return doctest::String(times.advice(1).c_str());
  };
  CHECK(advice_for(test::Numbers{8}) == doctest::Contains("try cache()"));
  CHECK(advice_for(test::Numbers{8} | cache()) == doctest::Contains("the cache after it is being filled"));
  CHECK(advice_for(test::Numbers{8} | cache(500)) == doctest::Contains("raise its memory limit"));
}

}  // namespace mistake_tests
