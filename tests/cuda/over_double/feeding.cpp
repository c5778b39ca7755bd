// What keeps a card fed: what crosses the bus, what a graph holds, and when the host waits.

#include <sstream>

#include "cuda/double/steady_steps.hpp"
#include "suites/queued.hpp"
#include "support/warnings.hpp"

namespace cuda_feeding_tests {

namespace {

using fake::machine;

constexpr std::size_t sample_bytes = std::size_t{24} * 28 * 3;

auto augmented_images(int count) {
  return test::tinted_images(count) | mr::pad(2) | mr::random_crop(24, 28) |
         mr::augment({.flip_x = true, .rotation = 10});
}

}  // namespace

TEST_CASE("an augmented resident epoch uploads no sample, and each of its steps is one graph") {
  for (const mr::Precision precision : {mr::Precision::tf32, mr::Precision::bf16_storage}) {
    const fake::Scene scene;
    fake::SteadySteps watch;
    suite::SmallModel<fake::Cuda> model({}, fake::Cuda({.precision = precision}));
    mr::train(model, augmented_images(80), mr::CrossEntropy{}, mr::SGD{},
              {.epochs = 2, .batch_size = 8, .progress = mr::Progress::silent, .keep_on_device = true}, watch);
    watch.check_graphs(15);
    CHECK(watch.uploaded() / 15 < 8 * sizeof(mr::detail::SamplePlan) + 128);
    CHECK(8 * sizeof(mr::detail::SamplePlan) < sample_bytes);
    CHECK(watch.first.bytes_uploaded < 90 * sample_bytes + 20'000);  // The padding is not stored.
  }
}

TEST_CASE("an accumulated step is one graph, however it is fed, and gives the bytes of a run without graphs") {
  const auto trained = [](const mr::TrainOptions& feeding, bool graphs) {
    const fake::Scene scene;
    fake::SteadySteps watch;
    mr::TrainOptions options = feeding;
    options.batch_size = 9;
    options.accumulation = 4;
    options.progress = mr::Progress::silent;
    suite::SmallModel<fake::Cuda> model({}, fake::Cuda({.graphs = graphs}));
    mr::train(model, augmented_images(90), mr::CrossEntropy{}, mr::SGD{}, options, watch);
    if (graphs) watch.check_graphs(5);
    return test::state_of(model);
  };
  for (const mr::TrainOptions& options : {mr::TrainOptions{}, {.keep_on_device = true}, {.augment_on_device = true}})
    CHECK((trained(options, true) == trained(options, false)));
}

TEST_CASE("accumulation keeps a large batch off the card, and says that the step is then no graph") {
  const auto data = mr::arrays(test::noise({256, 4096}), std::vector<int>(256, 1));  // 4 MiB
  const auto trained = [&](bool graphs) {
    const fake::Scene scene;
    const fake::Cuda card({.memory_limit = std::size_t{35} << 20U, .graphs = graphs});  // cuBLAS takes 32
    mr::Model<mr::Input<4096>, mr::Dense<2>, fake::Cuda> model({}, card);
    const mr::History history =
        mr::train(model, data, mr::CrossEntropy{}, mr::SGD{},
                  {.epochs = 4, .batch_size = 256, .progress = mr::Progress::silent, .accumulation = 128});
    CHECK(machine().graphs_launched == 0);
    std::ostringstream report;
    report << history.resources;
    CHECK((report.str().find("its later parts take more than 560") != std::string::npos) == graphs);
    return test::state_of(model);
  };
  CHECK((trained(true) == trained(false)));
}

TEST_CASE("an evaluation waits for the card as often for many batches as for few") {
  const auto waits = [](int samples) {
    const fake::Scene scene;
    suite::SmallModel<fake::Cuda> model;
    mr::evaluate(model, test::tinted_images(samples), {.batch_size = 4});
    return machine().stream_waits;
  };
  CHECK(waits(40) == waits(4));
}

TEST_CASE("with a report, a GPU times each layer, and every step is still one graph with the same result") {
  const auto wanted = test::state_of(suite::trained_on(fake::Cuda()));
  for (const bool graphs : {true, false}) {
    const fake::Scene scene({.engines = {{.number = 3, .milliseconds = 5}}});
    const test::ScratchFolder folder;
    fake::SteadySteps watch;
    suite::SmallModel<fake::Cuda> model({.seed = 1}, fake::Cuda({.graphs = graphs}));
    mr::train(model, test::tinted_images(60), mr::CrossEntropy{}, mr::SGD{0.02, 0.9}, suite::short_run(),
              mr::report_to(folder / "page"), watch);
    CHECK((test::state_of(model) == wanted));
    if (graphs) CHECK(watch.last.graphs_launched - watch.first.graphs_launched >= 15);
    // The double takes 5 ms for each convolution, and 0.125 ms between any two events.
    CHECK(model.layers()[0].seconds_forward == doctest::Approx(24 * 5.125e-3));
    CHECK(model.layers()[0].seconds_backward == doctest::Approx(24 * 5.125e-3));
    CHECK(model.layers()[1].seconds_forward == doctest::Approx(24 * 0.125e-3));
    CHECK(folder.read("page").find("Time per layer") != std::string::npos);
  }
}

TEST_CASE("data that does not fit on the card is refused, with the cure") {
  const fake::Scene scene;
  suite::SmallModel<fake::Cuda> model({}, fake::Cuda({.memory_limit = 100'000}));
  const mr::TrainOptions options{.keep_on_device = true};
  CHECK_FAILS(mr::DeviceError, "keep_on_device has no room for the data",
              mr::train(model, test::tinted_images(60), mr::CrossEntropy{}, mr::SGD{}, options));
  CHECK_FAILS(mr::DeviceError, "set augment_on_device",
              mr::train(model, augmented_images(60), mr::CrossEntropy{}, mr::SGD{}, options));
}

TEST_CASE("when a card waits for data, the advice names the cure") {
  using doctest::Contains;
  const auto times_for = [](const auto& data) {
    const fake::Scene scene;
    suite::SmallModel<fake::Cuda> model;
    return mr::train(model, data, mr::CrossEntropy{}, mr::SGD{}, {.max_steps = 1, .progress = mr::Progress::silent})
        .loading;
  };
  const auto advice = [](mr::LoadingTimes times, const char* slowest, int threads = 4096) {
    times.stages = {{slowest, 1}};
    times.seconds_computing = 1;
    return doctest::String(times.advice(threads).c_str());
  };
  mr::LoadingTimes times = times_for(augmented_images(64));
  CHECK(times.device.value().data_bytes == 64 * (sample_bytes + sizeof(int)));
  CHECK(advice(times, "augment") == Contains("set keep_on_device, which needs no loader: the data takes about 126"));

  times.device->memory_free = 1000;
  CHECK(advice(times, "augment") == Contains("and the GPU has 1000 B free. Instead, set augment_on_device"));
  CHECK(advice(times, "reading") == Contains("try cache(), with a memory limit above 126"));
  times.device->data_bytes = std::size_t{1} << 50U;
  CHECK(advice(times, "reading") == Contains("too large for cache(), so pack()"));
  CHECK(advice(times, "resize") != Contains("more loader threads"));
  if (mr::core_budget() > 1)
    CHECK(advice(times, "resize", 1) == Contains("use more loader threads, as there are 1 on"));

  CHECK(advice(times_for(test::tinted_images(8) | mr::random_resized_crop(24, 28)), "reading") ==
        Contains("keep_on_device cannot help, as random_resized_crop draws random numbers"));
}

TEST_CASE("volumes are augmented on the host, whatever the options ask for") {
  const auto data = mr::arrays(test::noise({8, 4, 4, 4, 1}), std::vector<int>(8, 1)) | mr::augment({.rotation = 20});
  const auto trained = [&](bool keeps, bool augments) {
    const fake::Scene scene;
    mr::Model<mr::Input<4, 4, 4, 1>, mr::Sequential<mr::Flatten, mr::Dense<2>>, fake::Cuda> model;
    mr::train(model, data, mr::CrossEntropy{}, mr::SGD{},
              {.progress = mr::Progress::silent, .keep_on_device = keeps, .augment_on_device = augments});
    return test::state_of(model);
  };
  const auto plain = trained(false, false);
  for (const bool keeps : {true, false})
    CHECK(test::warnings_of([&] { CHECK((trained(keeps, !keeps) == plain)); }) == doctest::Contains("[host-only]"));
}

}  // namespace cuda_feeding_tests
