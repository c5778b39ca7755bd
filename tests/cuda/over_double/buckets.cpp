// Sequences of many lengths on a card.
#include "cuda/double/scene.hpp"
#include "cuda/double/steady_steps.hpp"
#include "support/sequences.hpp"

namespace cuda_bucket_tests {

TEST_CASE("batches of many lengths fall into a few buckets, whose graphs are replayed") {
  const fake::Scene scene;
  struct Counts {
    void on_epoch(const mr::RunState& run) {
      if (run.history.epochs.size() == 5) steady.first = fake::machine();
      steady.last = fake::machine();
    }
    fake::SteadySteps steady;
  } counts;
  test::TrackerModel<fake::Cuda> model;
  mr::train(model, test::running_sums(32, 5, 16), mr::MSE{}, mr::SGD{},
            {.epochs = 7, .batch_size = 4, .progress = mr::Progress::silent}, counts);
  counts.steady.check_graphs(16);
}

TEST_CASE("a card refuses to hold sequences of different lengths") {
  const fake::Scene scene;
  test::TrackerModel<fake::Cuda> model;
  const auto data = test::running_sums(8);
  CHECK_FAILS(mr::ShapeError, "these are sequences of different lengths",
              mr::train(model, data, mr::MSE{}, mr::SGD{}, {.keep_on_device = true}));
  CHECK_FAILS(mr::ShapeError, "these are sequences of different lengths",
              mr::train(model, data | mr::augment({.noise = 0.1}), mr::MSE{}, mr::SGD{}, {.augment_on_device = true}));
}

}  // namespace cuda_bucket_tests
