#include <millrace/parallel/shares.hpp>
#include <millrace/train/checkpoint/checkpoint_archive.hpp>
#include <mutex>

#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

namespace replicas_tests {

using namespace mr;  // NOLINT(*-using-namespace)
using test::BlotRun, test::blot_model, test::distance;

namespace {

detail::LocalReplicas<> in_step(int count, std::vector<double> shares = {}) {
  return replicas(count, {std::move(shares), true});
}

/// Counts how often each of its samples is read. Sample 0 is of class 1, and the others of class 0.
struct Counted {
  std::size_t size() const { return reads->size(); }

  Sample<Tensor<float>, int> read(std::size_t index) const {
    ++(*reads)[index];
    return {Tensor<float>({1}, static_cast<float>(index + 1)), index == 0 ? 1 : 0};
  }

  std::vector<std::atomic<int>>* reads;
};

using Line = Model<Input<1>, Dense<2>, Cpu, Fp64>;

History train_line(Line& model, const Counted& data, const TrainOptions& options, int count, double rate = 0.1) {
  std::vector<std::atomic<int>> five(5);
  return train(model, data, CrossEntropy{}, SGD{rate}, options, replicas(count), validate_on(Counted{&five}));
}

}  // namespace

TEST_CASE("any number of replicas, with any shares, learn what one does") {
  auto alone = blot_model();
  const History expected = BlotRun{}(alone, replicas(1));
  CHECK(distance(alone, [&] {
          auto fresh = blot_model();
          fresh.build({6, 6, 2});
          return fresh;
        }()) > 0.01);
  for (const auto& plan : {in_step(2), in_step(3), in_step(4), in_step(3, {1, 0, 5}), in_step(2, {0, 1})}) {
    auto model = blot_model(Cpu({.threads = 2}));
    const History history = BlotRun{}(model, plan);
    CHECK(distance(model, alone) < 1e-10);
    CHECK(history.epochs[0].samples == 43);
    CHECK(history.epochs[1].loss == doctest::Approx(expected.epochs[1].loss).epsilon(1e-10));
    for (const auto& [name, value] : expected.validations.back().result.measures())
      CHECK(history.validations.back().result.measure(name) == doctest::Approx(value).epsilon(1e-10));
    CHECK(std::ssize(history.resources.replicas) == plan.count);
    CHECK(model.backend().threads() == 2);
  }
}

TEST_CASE("norms that are not synchronised measure each share, and their statistics are the weighted mean") {
  const auto after = [](const detail::LocalReplicas<>& plan) {
    auto model = blot_model();
    BlotRun{.options = {.batch_size = 43, .max_steps = 1, .progress = Progress::silent}}(model, plan);
    return model;
  };
  const auto alone = after(replicas(1));
  const auto apart = after(replicas(2, {.shares = {1, 3}}));
  CHECK(distance(apart, alone) > 1e-6);
  CHECK(test::error_of(apart.parameters().read("1.running_mean"), alone.parameters().read("1.running_mean")) < 1e-12);
}

TEST_CASE(
    "a source with only a size and a read gives each item once, and uneven or empty shares weigh what they hold") {
  for (const auto& [size, count, batch_size, parts] :
       {std::array{10, 4, 3, 1}, {5, 2, 2, 1}, {1, 4, 2, 1}, {10, 2, 7, 3}}) {
    std::vector<std::atomic<int>> reads(static_cast<std::size_t>(size));
    const TrainOptions options{
        .epochs = 2, .batch_size = batch_size, .progress = Progress::silent, .accumulation = parts};
    Line together;
    const History history = train_line(together, {&reads}, options, count);
    for (const auto& times : reads) CHECK(times == 2);
    CHECK(history.steps == 2 * ((size + batch_size - 1) / batch_size));
    Line alone;
    train_line(alone, {&reads}, options, 1);
    CHECK(distance(together, alone) < 1e-12);
  }
}

TEST_CASE("a validation counts each sample once on any number of replicas, and an idle replica says why") {
  for (const int count : {1, 2, 4}) {
    std::vector<std::atomic<int>> reads(4);
    Line model;
    model.parameters().write("0.weight", Tensor<double>({1, 2}, {1, 0}));
    const History history = train_line(model, {&reads}, {.batch_size = 2, .progress = Progress::silent}, count, 0);
    CHECK(history.validations.back().result.accuracy == 0.8);
    CHECK(history.validations.back().result.samples == 5);
    CHECK((to_string(history.resources).find("a batch of 2 is too small") != std::string::npos) == (count == 4));
  }
}

TEST_CASE("streams of uneven length, empty ones too, are read to their ends") {
  for (const std::size_t size : {2U, 29U}) {
    auto model = blot_model(Cpu(), 4);
    const History history = train(model, test::BlotStream{size}, CrossEntropy{}, SGD{0.01},
                                  {.epochs = 2, .batch_size = 8, .progress = Progress::silent}, in_step(4),
                                  validate_on(test::BlotStream{9}));
    CHECK(std::cmp_equal(history.epochs[1].samples, size));
    CHECK(history.validations.back().result.samples == 9);
  }
}

TEST_CASE("partitions that overlap or drop samples are found") {
  struct Careless : test::Counting {
    test::Counting partition(std::size_t /*part*/, std::size_t parts) const { return {count / parts}; }
  };
  CHECK(check_datastore(test::BlotStream{29}));
  const DatastoreReport report = check_datastore(Careless{{12}});
  CHECK_FALSE(report);
  CHECK(report.partition_faults[0].starts_with("its 2 partitions drop 6 sample(s)"));
  CHECK(report.partition_faults[1] == "its 2 partitions overlap: they give 6 sample(s) too often");
}

TEST_CASE("a failure on any replica ends them all with its cause, and the checkpoint resumes on another number") {
  for (const std::size_t bad : {0U, 6U, 42U}) {
    auto model = blot_model(Cpu(), 4);
    BlotRun run{.data = {43, bad}};
    run.options.shuffle = Shuffle::never;
    model.build({6, 6, 2});
    CHECK_FAILS(DataError, "bad sector", run(model, in_step(3)));
  }
  const test::ScratchFolder folder;
  BlotRun run{.checkpoints = checkpoint_to(folder.path(), {.every_steps = 1})};
  run.each_step.action = [](RunState& state) {
    if (state.history.steps == 10) throw Error("a crash");
  };
  auto crashed = blot_model();
  CHECK_FAILS(Error, "a crash", run(crashed, in_step(2)));
  run.each_step = {};
  auto resumed = blot_model();
  run(resumed, in_step(3));
  auto alone = blot_model();
  BlotRun{}(alone, replicas(1));
  CHECK(distance(resumed, alone) < 1e-10);

  BlotRun wild;
  wild.options.schedule = [](const SchedulePoint&) { return 1e308; };
  CHECK_FAILS(DivergenceError, "step 2, in epoch 1", wild(alone, in_step(2)));
}

TEST_CASE("what a callback writes to the model reaches every replica") {
  const auto after = [](int count) {
    auto model = blot_model(Cpu(), 4);
    BlotRun run;
    run.each_step.action = [&](RunState& state) {
      if (state.history.steps == 5) model.parameters().write("9.bias", Tensor<double>({3}, {1, 2, 3}));
      if (state.history.steps == 9) recompute_statistics(model, test::Blots{8});
    };
    run(model, in_step(count));
    return model;
  };
  CHECK(distance(after(3), after(1)) < 1e-10);
}

TEST_CASE("a model that a callback loads, again and again, reaches every replica") {
  const test::ScratchFolder folder;
  const auto trained = [&](int count) {
    auto model = blot_model(Cpu(), 8);
    BlotRun run;
    run.each_step.action = [&](RunState& state) {
      if (state.history.steps == 2) save(model, folder / "model");
      if (state.history.steps % 6 == 0) load(model, folder / "model");
    };
    run(model, in_step(count));
    return model;
  };
  CHECK(distance(trained(2), trained(1)) < 1e-10);
}

TEST_CASE("options that replicas cannot serve are refused") {
  auto model = blot_model(Cpu(), 4);
  model.build({6, 6, 2});
  CHECK_FAILS(Error, "the number of replicas is 0", replicas(0));
  CHECK_FAILS(Error, "there are 3 shares, but 2 are needed", BlotRun{}(model, in_step(2, {1, 1, 1})));
  CHECK_FAILS(Error, "take no shares",
              train(model, test::BlotStream{9}, CrossEntropy{}, SGD{}, test::twenty_steps(), in_step(2, {3, 1})));
  CHECK_FAILS(DataError, "gave no batch in this epoch",
              train(model, test::BlotStream{0}, CrossEntropy{}, SGD{}, test::twenty_steps(), in_step(2)));
  BlotRun thawing;
  thawing.each_step.action = [&](RunState&) { model.set_layer_rates({{"0", 0.5}}); };
  CHECK_FAILS(Error, "cannot change while replicas train it", thawing(model, in_step(2)));
  CHECK_FAILS(Error, "a share is -1", BlotRun{}(model, in_step(2, {2, -1})));
  CHECK_FAILS(Error, "cannot be used with accumulation", BlotRun{.options = {.accumulation = 2}}(model, in_step(2)));
}

TEST_CASE("shares balance the step times, and a replica that would slow the step gets none") {
  using detail::balance;
  CHECK(balance({{0, 1}, {0, 3}}, 32) == std::vector<double>{24, 8});
  CHECK(balance({{0, 1}, {8, 1}}, 32) == std::vector<double>{20, 12});
  CHECK(balance({{0, 100}, {0, 1}, {0, 1}}, 32) == std::vector<double>{0, 16, 16});
  CHECK(balance({{0, 1}, {0, 1.5, 20}}, 32) == std::vector<double>{32, 0});
}

TEST_CASE("the report gives each replica's share and measured time, and says why one is idle") {
  const std::vector<detail::StepTime> times{{0, 0.001}, {0, 0.003}, {0.5, 0.001}};
  const auto report = detail::BatchShares{{"a", "b", "c"}, 12, detail::balance(times, 12), times}.report();
  CHECK(report[0] == ReplicaInfo{"a", 0.75, "alone it takes 12 ms a step"});
  CHECK(report[1] == ReplicaInfo{"b", 0.25, "alone it takes 36 ms a step"});
  CHECK(report[2].share == 0);
  CHECK(report[2].note.starts_with("alone it takes 512 ms a step, so it would only slow the step"));
}

TEST_CASE("shares are measured unless they are given, and a resumed run keeps them") {
  const test::ScratchFolder folder;
  const auto run = [&](int steps) {
    Model<Input<6, 6, 2>, Sequential<Flatten, Dense<4>, BatchNorm, Dense<3>>, Cpu, Fp64> model;
    return train(model, test::Blots{}, CrossEntropy{}, SGD{0.01},
                 {.batch_size = 12, .max_steps = steps, .progress = Progress::silent},
                 replicas_with(Cpu({.threads = 1})), checkpoint_to(folder / "run"))
        .resources.replicas;
  };
  const std::vector<ReplicaInfo> first = run(1);
  CHECK(first[0].share + first[1].share == doctest::Approx(1));
  CHECK(first[1].note.starts_with("alone it takes"));
  CHECK(run(2)[0].share == first[0].share);

  detail::BatchShares saved{{"a", "b"}, 12, {7, 5}, {{}, {}}};
  detail::CheckpointArchive writing;
  saved.serialize(writing);
  writing.write(folder / "shares");
  const detail::SafetensorsFile file(detail::os::read_file(folder / "shares"), "shares");
  detail::CheckpointArchive reading(file, true);
  detail::BatchShares measured_again{{"a", "b"}, 12, {9, 3}, {{}, {}}};
  CHECK(measured_again.serialize(reading));
  CHECK(measured_again.shares == saved.shares);
  measured_again = {{"a", "c"}, 12, {9, 3}, {{}, {}}};
  CHECK_FALSE(measured_again.serialize(reading));
}

}  // namespace replicas_tests
