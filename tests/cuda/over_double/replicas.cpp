// Replicas on the double's cards.

#include <millrace/nccl.hpp>

#include "cuda/double/scene.hpp"
#include "support/branching.hpp"
#include "support/checks.hpp"
#include "support/every_layer.hpp"
#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"

TEST_CASE("a replica on each GPU, over NCCL, learns what the CPU does alone") {
  auto alone = test::blot_model();
  test::BlotRun{}(alone, mr::replicas(1));
  const fake::Scene scene({.cards = {{}, {}}});
  auto model = test::blot_model(fake::Cuda());
  test::BlotRun{}(model, mr::over_nccl(mr::replicas(2, {.synchronize_norms = true})));
  CHECK(test::distance(model, alone) < 1e-10);
  CHECK(fake::machine().contexts == std::set{0, 1});
  CHECK(fake::machine().all_reduces == 20 * (4 + 2 + 2));  // the norms, the buckets, the statistics and the loss
  CHECK(fake::machine().graphs_launched >= 2 * 10);
  CHECK_FAILS(mr::DeviceError, "but two are on gpu:0", test::BlotRun{}(model, mr::replicas_with(model.backend())));
  CHECK_FAILS(mr::DeviceError, "each replica needs a GPU of its own, and this machine has 2",
              test::BlotRun{}(model, mr::over_nccl(mr::replicas(3))));
}

TEST_CASE("replicas with several losses learn what the CPU does alone, in graphs") {
  auto alone = test::fruit_model<mr::Cpu, mr::Fp64>();
  test::train_on_fruit(alone, test::twenty_steps());
  const fake::Scene scene({.cards = {{}, {}}});
  auto model = test::fruit_model<fake::Cuda, mr::Fp64>();
  test::train_on_fruit(model, test::twenty_steps(), mr::over_nccl(mr::replicas(2, {.synchronize_norms = true})));
  CHECK(test::distance(model, alone) < 1e-10);
  CHECK(fake::machine().graphs_launched >= 2 * 10);
}

TEST_CASE("each of two replicas replays one graph for a step, also with accumulation, bf16 and resident data") {
  using Net = mr::Sequential<mr::Conv2d<8, 3>, mr::ReLU, mr::Conv2d<8, 3>, mr::GlobalAveragePool, mr::Dense<3>>;
  const auto data = test::Blots{40} | mr::augment({.flip_x = true, .rotation = 20});
  for (const mr::Precision precision : {mr::Precision::fp32, mr::Precision::bf16_storage}) {
    for (const mr::Index parts : {1, 2}) {
      const auto run = [&](int replicas, bool resident, mr::Index steps, auto&&... callbacks) {
        mr::Model<mr::Input<6, 6, 2>, Net, fake::Cuda> model({}, fake::Cuda({.precision = precision}));
        mr::train(model, data, mr::CrossEntropy{}, mr::SGD{0.1},
                  {.epochs = 9,
                   .batch_size = 8,
                   .max_steps = steps,
                   .progress = mr::Progress::silent,
                   .keep_on_device = resident,
                   .accumulation = parts},
                  mr::over_nccl(mr::replicas(replicas)), callbacks...);
        return model;
      };
      for (const bool resident : {false, true}) {
        // The counts are read after a run, because the other replica changes them during it.
        const auto counts_after = [&](mr::Index steps) {
          const fake::Scene scene({.cards = {{}, {}}});
          run(2, resident, steps);
          return std::pair(fake::machine().graphs_launched, fake::machine().kernels_launched);
        };
        const auto [graphs, kernels] = counts_after(6);
        CHECK((counts_after(12) == std::pair(graphs + 2L * 6, kernels)));
      }
      const fake::Scene scene({.cards = {{}, {}}});
      const test::ScratchFolder folder;
      const auto timed = run(2, true, 12, mr::report_to(folder / "page"));
      CHECK(timed.layers()[0].seconds_backward > 0);
      CHECK(test::distance(timed, run(1, false, 12)) < (precision == mr::Precision::fp32 ? 1e-5 : 5e-3));
    }
  }
}

TEST_CASE("when one rank's capture fails, all the ranks take that step without a graph") {
  const auto trained = [](int captures_to_ruin) {
    const fake::Scene scene({.cards = {{}, {}}, .captures_to_ruin = captures_to_ruin});
    auto model = test::blot_model(fake::Cuda(), 8);
    test::BlotRun{}(model, mr::over_nccl(mr::replicas(2)));
    return test::state_of(model);
  };
  CHECK((trained(1) == trained(0)));
}

TEST_CASE("one rank's failure ends the others, and no host waits for a card that cannot finish") {
  const auto failure = [](const fake::Machine& start, std::size_t unreadable = 43) {
    const fake::Scene scene(start);
    auto model = test::blot_model(fake::Cuda(), 8);
    return test::failure_of([&] { test::BlotRun{{43, unreadable}}(model, mr::over_nccl(mr::replicas(2))); });
  };
  CHECK(failure({.cards = {{}, {}}}, 40) == doctest::Contains("bad sector"));
  CHECK(failure({.cards = {{}, {}}, .all_reduce_that_fails = 1}) == doctest::Contains("NCCL failed to add up"));
  for (const long number : {1, 13})  // in an eager step, and in a graph
    CHECK(failure({.cards = {{}, {}}, .all_reduce_that_hangs = number}) == doctest::Contains("NCCL failed to reach"));
}

TEST_CASE("a GPU and the CPU share a batch, by given or by measured shares, and learn what one replica does") {
  const fake::Scene scene;
  using Net = mr::Sequential<mr::Flatten, mr::Dense<4>, mr::BatchNorm, mr::Dropout<0.2>, mr::Dense<3>>;
  const mr::TrainOptions options{.batch_size = 12, .progress = mr::Progress::silent};
  mr::Model<mr::Input<6, 6, 2>, Net, mr::Cpu, mr::Fp64> alone({}, mr::Cpu({.threads = 1}));
  mr::train(alone, test::Blots{}, mr::CrossEntropy{}, mr::Adam{0.01}, options);
  for (const std::vector<double>& shares : {std::vector<double>{3, 1}, {}}) {
    decltype(alone)::On<fake::Cuda> model;
    const auto replicas = mr::train(model, test::Blots{}, mr::CrossEntropy{}, mr::Adam{0.01}, options,
                                    mr::replicas_with(mr::Cpu({.threads = 3}), {shares, true}))
                              .resources.replicas;
    CHECK((shares.empty() ? replicas[0].note.starts_with("alone it takes") : replicas[0].share == 0.75));
    CHECK(test::distance(model, alone) < 1e-8);  // Adam magnifies the rounding in a gradient that is zero.
  }
}

TEST_CASE("a rank opens the GPU of its local rank") {
  const fake::Scene scene({.cards = {{}, {}}});
  mr::detail::NodeShare::of_this_process().local_rank = 3;
  CHECK(fake::Cuda().gpu().index == 1);
  mr::detail::NodeShare::of_this_process().local_rank = 0;
}
