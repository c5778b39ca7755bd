#if defined(__linux__)
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#endif

#include <csignal>
#include <millrace/millrace.hpp>
#include <millrace/report/page.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <sstream>
#include <thread>

#include "support/every_layer.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace resume_tests {

using namespace mr;  // NOLINT(*-using-namespace)
namespace fs = std::filesystem;

namespace {

using Net = Sequential<Conv2d<4, 3, Stride<2>>, BatchNorm, ReLU, MaxPool<4>, Flatten, Dropout<0.3>, Dense<dynamic>>;

/// Calls a function after each step, and hears what the run says.
struct Hook {
  std::function<void(RunState&)> action;
  std::string* said;

  void on_start(RunState& run) const {
    run.say = [to = said](const std::string& line) { *to += line; };
  }
  void on_step(RunState& run) const { action(run); }
};

/// A run with every kind of state: 4 epochs of 8 steps.
struct Trial {
  fs::path folder;
  int threads = 1;
  int seed = 1;
  int classes = 3;
  int samples = 80;
  int split_seed = 0;
  double rotation = 10;
  Adam rule{0.02};
  TrainOptions options{
      .epochs = 4, .batch_size = 8, .schedule = piecewise_schedule({2}, 0.5), .progress = Progress::silent};
  CheckpointOptions saving{.every_steps = 1};
  std::function<void(RunState&)> on_step = [](RunState&) {};

  std::string said{};
  History history{};

  /// The saved model's bytes.
  std::string run() {
    const auto [fit, held_out] = test::tinted_images(samples) | split(0.75, split_seed);
    Model<Input<dynamic, dynamic, 3>, Net, Cpu> model({.seed = seed, .widths = {classes}}, Cpu({.threads = threads}));
    options.loader_threads = threads - 1;
    history = train(model, fit | augment({.flip_x = true, .rotation = rotation}), CrossEntropy{}, rule, options,
                    Hook{on_step, &said}, checkpoint_to(folder, saving), validate_on(held_out, {.every_steps = 3}),
                    reduce_on_plateau({1, 0.8, 0, {.min_change = 0.1}}), restore_best(), average_weights({0.8}),
                    stop_on_signal());
    const test::ScratchFolder scratch;
    save(model, scratch / "model");
    return scratch.read("model");
  }

  Trial& until(Index step) {
    on_step = [step](RunState& state) {
      if (state.history.steps == step) throw std::runtime_error("a crash");
    };
    CHECK_THROWS_WITH(run(), "a crash");
    on_step = [](RunState&) {};
    return *this;
  }
};

const Trial& unbroken() {
  static const Trial trial = [] {
    const test::ScratchFolder folder;
    Trial whole{folder.path()};
    whole.said = whole.run();
    return whole;
  }();
  return trial;
}

bool ends_rightly(Trial trial) { return trial.run() == unbroken().said; }

#if defined(__linux__)
long status_of(const char* field) {
  std::ifstream status("/proc/self/status");
  long value = 0;
  for (std::string word; status >> word && word != field;) {
  }
  status >> value;
  return value;
}
#endif

}  // namespace

TEST_CASE("a long history keeps each validation's measures, but one matrix and a report of bounded size") {
  Evaluation result{.samples = 6, .accuracy = 0.5, .confusion = ConfusionMatrix(3)};
  result.confusion.add(0, 0, 3);
  result.confusion.add(0, 1, 2);
  result.confusion.add(2, 1);
  History history;
  const auto page_size_after = [&](Index epochs) {
    while (history.steps < epochs) {
      history.epochs.push_back({.steps = 1});
      if (++history.steps % 2 == 0) detail::add_validation(history, result);
    }
    return detail::html::curves(history, false).size();
  };
  const std::size_t early = page_size_after(256);
  CHECK(page_size_after(4000) < early * 11 / 10);
  CHECK(detail::html::curves(history, false).find("<title>4000: 0.5") != std::string::npos);

  detail::NumberTape written;
  detail::serialize_history(written, history);
  detail::NumberTape read(written.numbers());
  History restored;
  detail::serialize_history(read, restored);
  for (const History* each : {&history, &restored}) {
    CHECK(each->validations.back().result.confusion(0, 1) == 2);
    for (const Evaluation& old : {each->validations[0].result, each->epochs[1].validation.value_or(result)}) {
      CHECK(old.confusion.classes() == 0);
      CHECK(old.confusion.accuracy() == 0.5);
      CHECK(old.confusion.weighted_iou() == result.confusion.weighted_iou());
      for (const auto& [name, value] : result.measures()) CHECK(old.measure(name) == value);
      CHECK(old.confusion.recall(0) == 0.6);
      CHECK_FAILS(Error, "only the last validation", old.confusion.count(0));
    }
  }
}

TEST_CASE("a run resumed anywhere, with other threads, ends in the same bytes and history") {
  for (const Index step : {2, 8, 9, 10, 21, 32}) {
    const test::ScratchFolder folder;
    Trial{folder.path()}.until(step);
    Trial resumed{folder.path(), 3};
    CHECK((resumed.run() == unbroken().said));
    CHECK(resumed.said.find("after step " + std::to_string(step - 1)) != std::string::npos);
    const History& wanted = unbroken().history;
    REQUIRE(resumed.history.validations.size() == wanted.validations.size());
    CHECK(resumed.history.validations[0].result.confusion.mean_iou() ==
          wanted.validations[0].result.confusion.mean_iou());
    for (std::size_t epoch = 0; epoch < 4; ++epoch) {
      CHECK(resumed.history.epochs.at(epoch).loss == wanted.epochs[epoch].loss);
      CHECK(resumed.history.epochs[epoch].validation->loss == wanted.epochs[epoch].validation->loss);
    }
    CHECK(folder.entries() == 5);  // three checkpoints, the best model and the lock
    CHECK(ends_rightly(resumed));  // with nothing left to do
  }
  CHECK(unbroken().history.epochs[3].learning_rate < 0.01);
}

#if defined(__linux__)
TEST_CASE("a run that is killed again and again ends in the same bytes") {
  const long wanted_kills = std::stol(detail::os::environment_variable("MILLRACE_KILLS").value_or("8"));
  Random random(0);
  for (long kills = 0; kills < wanted_kills;) {
    const test::ScratchFolder folder;
    for (bool killed = true; killed; kills += killed ? 1 : 0) {
      Trial trial{folder.path(), static_cast<int>(random.integer(1, 3))};
      const auto delay = std::chrono::microseconds(random.integer(0, 4000));  // so in a step, a validation or a save
      trial.on_step = [&, started = false](RunState&) mutable {
        if (!std::exchange(started, true))
          std::thread([delay] { std::this_thread::sleep_for(delay), ::kill(::getpid(), SIGKILL); }).detach();
      };
      const pid_t child = ::fork();
      if (child == 0) std::_Exit(ends_rightly(trial) ? 0 : 1);
      int status = 0;
      ::waitpid(child, &status, 0);
      killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && kills < wanted_kills + 20;
      REQUIRE((status == 0 || WTERMSIG(status) == SIGKILL));
    }
    CHECK(ends_rightly({folder.path(), 2}));
  }
}
#endif

TEST_CASE("a signal ends the step, saves and returns, and more steps or epochs extend a run") {
  const test::ScratchFolder folder;
  Trial trial{.folder = folder.path(), .saving = {.every_epochs = 0}};
  trial.options.max_steps = 5;
  trial.run();
  trial.options.max_steps.reset();
  trial.on_step = [](RunState& run) { CHECK((run.history.steps != 11 || std::raise(SIGTERM) == 0)); };
  const auto earlier = std::signal(SIGTERM, SIG_IGN);
  trial.run();
  CHECK((std::signal(SIGTERM, earlier) == SIG_IGN));
  CHECK((trial.history.interrupted && trial.history.steps == 11 &&
         trial.history.stop_reason == "interrupted by SIGTERM"));
  trial.options.epochs = 3;  // whose last step is one with a validation anyway
  trial.run();
  trial.options.epochs = 4;
  CHECK(ends_rightly(trial));
}

TEST_CASE("another run's checkpoint is refused with the difference, and left as it is") {
  const test::ScratchFolder folder;
  const Trial first = Trial{folder.path()}.until(20);
  const std::string newest = folder.read("step-19.checkpoint");
  const auto changed = [&](const auto& change) {
    Trial trial = first;
    change(trial);
    return trial.run();
  };
  CHECK_FAILS(FileError, "the seed was \"1\" there, and is \"2\" here", changed([](Trial& t) { t.seed = 2; }));
  CHECK_FAILS(FileError, "the batch size was \"8\"", changed([](Trial& t) { t.options.batch_size = 4; }));
  CHECK_FAILS(FileError, "and is \"Adam(0.9, 0.999, 1e-08) at a rate of 0.5",
              changed([](Trial& t) { t.rule.learning_rate = 0.5; }));
  CHECK_FAILS(FileError, "and is \"Adam(0.5,", changed([](Trial& t) { t.rule.beta1 = 0.5; }));
  CHECK_FAILS(FileError, "the schedule gave 0.5 there at step 19, and gives 1 here",
              changed([](Trial& t) { t.options.schedule = {}; }));
  CHECK_FAILS(FileError, "the training data was \"60 samples\" there", changed([](Trial& t) { t.samples = 84; }));
  CHECK_FAILS(FileError, "a list of files, or a split", changed([](Trial& t) { t.split_seed = 1; }));
  CHECK_FAILS(FileError, "transforms of the training samples differ", changed([](Trial& t) { t.rotation = 30; }));
  CHECK_FAILS(FileError, "more than this run is to have", changed([](Trial& t) { t.options.epochs = 2; }));

  Model<Input<24, 28, 3>, Sequential<Flatten, Dense<3>>, Cpu> other({.seed = 1});
  const auto fit = (test::tinted_images(80) | split(0.75)).first | augment({.flip_x = true, .rotation = 10});
  CHECK_FAILS(FileError, "the network was \"0 Conv2d(4, 3x3, stride 2)\" there, and is \"0 Flatten\" here",
              train(other, fit, CrossEntropy{}, first.rule, first.options, checkpoint_to(folder.path())));
  CHECK_FAILS(FileError, "another run is using it",
              changed([&](Trial& t) { t.on_step = [&](RunState&) { Trial{folder.path()}.run(); }; }));
  CHECK((folder.read("step-19.checkpoint") == newest));
  folder.write("step-19.checkpoint",
               std::string(newest).replace(newest.find(R"("version":"1")"), 13, R"("version":"2")"));
  CHECK_FAILS(FileError, "its format version is 2", Trial{folder.path()}.run());
}

TEST_CASE("a damaged checkpoint gives way to the one before, and a failed save loses none") {
  const test::ScratchFolder folder;
  Trial trial = Trial{folder.path()}.until(20);
  folder.write("step-19.checkpoint", folder.read("step-19.checkpoint").substr(0, 9000));
  folder.write("step-18.checkpoint", folder.read("step-18.checkpoint").replace(9000, 4, "oops"));
  CHECK_WARNS("step-18.checkpoint: its contents do not match its checksum; trying the checkpoint before it",
              Trial{folder.path()}.until(18));

#if defined(__linux__)
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit nearly_full{4000, usual.rlim_max};
  const auto earlier = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &nearly_full);
  const doctest::String failure = test::failure_of<FileError>([&] { trial.run(); });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, earlier));
  CHECK(failure == doctest::Contains("cannot write it: File too large"));
#endif
  CHECK((trial.run() == unbroken().said));
  CHECK(trial.said.find("after step 17") != std::string::npos);

  Trial nowhere{folder.write("plain", "") / "run"};
  nowhere.on_step = [](RunState&) { FAIL("it took a step"); };
  CHECK_FAILS(FileError, "run: cannot make that folder", nowhere.run());
}

#if defined(__linux__)
TEST_CASE("twenty trainings in a row leave threads and memory flat") {
  long threads = 0;
  long kilobytes = 0;
  for (int round = 0; round < 23; ++round) {
    const test::ScratchFolder folder;
    Trial trial{.folder = folder.path(), .threads = 3, .saving = {}};
    trial.options.epochs = 1;
    trial.run();
    if (round == 2) std::tie(threads, kilobytes) = std::pair(status_of("Threads:"), status_of("VmRSS:"));
  }
  CHECK(status_of("Threads:") <= threads + 1);  // one that was joined may not have left the count yet
  // ASan holds on to freed memory, and finds leaks by itself.
  const bool under_asan = ::dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
  if (!under_asan) CHECK(status_of("VmRSS:") < kilobytes + 4096);
}
#endif

TEST_CASE("a run is recognised by its first weights, before any callback's on_pause has changed them") {
  struct SetBias {
    float value;
    void on_pause(mr::Run<mr::Model<mr::Input<2>, mr::Dense<2>, mr::Cpu>, mr::CrossEntropy>& run) const {
      if (run.history.steps == 0) run.model.parameters().write("0.bias", mr::Tensor<float>({2}, value));
    }
  };
  const test::ScratchFolder folder;
  for (const int epochs : {1, 2}) {
    mr::Model<mr::Input<2>, mr::Dense<2>, mr::Cpu> model;
    const mr::History history =
        mr::train(model, mr::arrays(test::noise({4, 2}), std::vector{0, 1, 0, 1}), mr::CrossEntropy{}, mr::SGD{},
                  {.epochs = epochs, .progress = mr::Progress::silent}, SetBias{static_cast<float>(epochs)},
                  mr::checkpoint_to(folder / "run"));
    CHECK(history.steps == epochs);
    CHECK(model.parameters().read("0.bias")[0] == doctest::Approx(1).epsilon(0.1));  // The second run has resumed.
  }
}

}  // namespace resume_tests
