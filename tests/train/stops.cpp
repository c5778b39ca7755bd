#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <millrace/millrace.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <thread>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"

namespace stop_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

enum class Way : std::uint8_t { none, budget, max_steps, fewer_epochs, signal, stop, exception, kill };
enum class When : std::uint8_t { step, validation, epoch, pause };

/// How one launch ends: at the first such event from a step on.
struct Stop {
  Way way = Way::none;
  Index step = 0;
  When when = When::step;
  bool is_first = true;  // among the callbacks, or else last
};

struct Stopper {
  Stop stop;
  bool is_first;

  void on_step(RunState& run) const { act(run, When::step); }
  void on_validation(RunState& run) const { act(run, When::validation); }
  void on_epoch(RunState& run) const { act(run, When::epoch); }
  void on_pause(RunState& run) const { act(run, When::pause); }

  void act(RunState& run, When when) const {
    if (is_first != stop.is_first || when != stop.when || run.history.steps < stop.step) return;
    if (stop.way == Way::stop) run.stop("paused");
    if (stop.way == Way::exception) throw std::runtime_error("a crash");
    if (stop.way == Way::signal || stop.way == Way::kill)
      REQUIRE(std::raise(stop.way == Way::kill ? SIGKILL : SIGTERM) == 0);
  }
};

/// A user's callback that changes the run, and keeps state.
struct Steering {
  Index thaw_step;
  int most_validations;
  int validations = 0;

  void on_step(auto& run) const {
    if (run.history.steps == thaw_step) run.model.set_layer_rates({{"4", 0.5}});
  }
  void on_validation(RunState& run) {
    if (++validations == most_validations) run.finish("had enough");
  }
  void on_checkpoint(const RunState& /*run*/, Archive& archive) { archive("validations", validations); }
};

/// The labels are noise, so the validation loss goes up and down.
struct Points {
  std::size_t first;
  std::size_t count;

  std::size_t size() const { return count; }
  Sample<Tensor<float>, int> read(std::size_t index) const {
    Random random(first + index);
    return {test::noise({3}, random), static_cast<int>(random.integer(0, 1))};
  }
};

struct PointStream {
  struct Reader {
    auto next() { return at < points.count ? std::optional(points.read(at++)) : std::nullopt; }

    Points points;
    std::size_t at = 0;
  };

  Points points;

  Reader open() const { return {points}; }
};

struct Outcome {
  std::string model;
  std::string best;
  History history;
};

/// A run whose length, intervals and callbacks follow from a seed.
struct Recipe {
  explicit Recipe(Random& random)
      : epochs(random.integer(2, 7)),
        steps_per_epoch(random.integer(1, 5)),
        is_stream(random.uniform() < 0.25),
        validation{.every_steps = random.uniform() < 0.5 ? 0 : random.integer(1, 7),
                   .every_epochs = random.integer(1, 3)},
        saving{.every_steps = random.integer(0, 4), .every_epochs = random.integer(0, 2)},
        patience(random.integer(0, 4)),
        cuts_rate(random.uniform() < 0.5),
        averages(random.uniform() < 0.5),
        steering{random.integer(1, 20), static_cast<int>(random.integer(2, 20))} {}

  Outcome launch(const test::ScratchFolder& folder, const Stop& stop = {}) const {
    const auto when = [](bool wanted, auto callback) { return wanted ? std::optional(callback) : std::nullopt; };
    using Net = Sequential<Dense<6>, BatchNorm, Tanh, Dropout<0.2>, Dense<2>>;
    Model<Input<3>, Net, Cpu> model({.layer_rates = {{"0", 0}}}, Cpu({.threads = 1}));
    const TrainOptions options{.epochs = stop.way == Way::fewer_epochs ? stop.step / steps_per_epoch : epochs,
                               .batch_size = 4,
                               .schedule = piecewise_schedule({3}, 0.5),
                               .max_steps = when(stop.way == Way::max_steps, stop.step),
                               .loader_threads = 0,
                               .progress = Progress::silent};
    std::tuple callbacks(Stopper{stop, true}, when(stop.way == Way::budget, time_budget(0)),
                         checkpoint_to(folder.path(), saving), validate_on(Points{100, 9}, validation),
                         when(patience > 0, stop_early({patience})), when(cuts_rate, reduce_on_plateau({1, 0.7})),
                         when(averages, average_weights({0.7})), steering, stop_on_signal(), Stopper{stop, false});
    const Points points{0, static_cast<std::size_t>(4 * steps_per_epoch)};
    History history = is_stream ? train(model, PointStream{points}, CrossEntropy{}, Adam{0.2}, options, callbacks)
                                : train(model, points, CrossEntropy{}, Adam{0.2}, options, callbacks);
    save(model, folder / "model");
    return {folder.read("model"), folder.read("best.safetensors"), std::move(history)};
  }

  Index epochs;
  Index steps_per_epoch;
  bool is_stream;
  ValidationOptions validation;
  CheckpointOptions saving;
  Index patience;
  bool cuts_rate;
  bool averages;
  Steering steering;
};

/// All of a history but its times.
std::string digest(History history) {
  for (CurvePoint& point : history.curve) point.seconds = point.seconds_waiting = 0;
  std::string lines = history.stop_reason;
  for (EpochRecord& epoch : history.epochs) {
    epoch.seconds = epoch.seconds_waiting = 0;
    lines += detail::text('\n', epoch.validation ? epoch.validation->loss : -1);
  }
  detail::NumberTape tape;
  detail::serialize_history(tape, history);
  return lines + '\n' + detail::joined(tape.numbers());
}

/// Runs `work` in a child process, and gives the signal that ended the child, or else 0.
int fatal_signal_of(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    work();
    std::_Exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

/// Gives whether the stop took effect.
bool launch_until(const Recipe& recipe, const test::ScratchFolder& folder, const Stop& stop, const History& whole) {
  if (stop.way == Way::kill) return fatal_signal_of([&] { recipe.launch(folder, stop); }) == SIGKILL;
  try {
    return recipe.launch(folder, stop).history.steps < whole.steps;
  } catch (const std::runtime_error& error) {
    REQUIRE(std::string(error.what()) == "a crash");
    return true;
  }
}

Index newest_checkpoint(const test::ScratchFolder& folder) {
  Index newest = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() == ".checkpoint")
      newest = std::max<Index>(newest, std::stol(entry.path().stem().string().substr(5)));
  }
  return newest;
}

using Line = Model<Input<3>, Dense<2>, Cpu>;

History train_line(auto&&... callbacks) {
  Line model({}, Cpu({.threads = 1}));
  return train(model, Points{0, 8}, CrossEntropy{}, SGD{},
               {.epochs = 3, .batch_size = 2, .loader_threads = 0, .progress = Progress::silent}, callbacks...);
}

struct AtStep {
  Index step;
  std::function<void(RunState&)> action;

  void on_step(RunState& run) const {
    if (run.history.steps == step) action(run);
  }
};

}  // namespace

TEST_CASE("no way of stopping changes the final model, the best model or the history") {
  const int runs = std::stoi(detail::os::environment_variable("MILLRACE_STOPPED_RUNS").value_or("60"));
  std::array<int, 8> stops{};
  for (int seed = 0; seed < runs; ++seed) {
    Random random(static_cast<std::uint64_t>(seed));
    const Recipe recipe(random);
    const Outcome unbroken = recipe.launch(test::ScratchFolder());
    const test::ScratchFolder folder;
    std::string story = detail::text("seed ", seed);
    for (int launch = 0; launch < 6; ++launch) {
      Stop stop{static_cast<Way>(random.integer(1, 7)), newest_checkpoint(folder) + random.integer(1, 4),
                static_cast<When>(random.integer(0, 3)), random.uniform() < 0.5};
      if (stop.way == Way::fewer_epochs) stop.step = detail::round_up(stop.step, recipe.steps_per_epoch);
      if (stop.step > recipe.epochs * recipe.steps_per_epoch) break;
      story += detail::text(", way ", static_cast<int>(stop.way), " at step ", stop.step);
      CAPTURE(story);
      stops.at(static_cast<std::size_t>(stop.way)) += launch_until(recipe, folder, stop, unbroken.history) ? 1 : 0;
    }
    CAPTURE(story);
    for (int launch = 0; launch < 2; ++launch) {  // The second has nothing left to do.
      const Outcome resumed = recipe.launch(folder);
      CHECK((resumed.model == unbroken.model));
      CHECK((resumed.best == unbroken.best && !resumed.best.empty()));
      CHECK(digest(resumed.history) == digest(unbroken.history));
    }
  }
  for (std::size_t way = 1; way < stops.size(); ++way) CHECK(stops.at(way) >= runs / 6);
}

TEST_CASE("a stop is a pause that ends with a validation, and a finish is for good") {
  const test::ScratchFolder paused;
  const test::ScratchFolder finished;
  const auto launch = [](const test::ScratchFolder& folder, void (RunState::*end)(std::string)) {
    return train_line(validate_on(Points{9, 4}, {.every_epochs = 2}), checkpoint_to(folder.path()),
                      AtStep{4, [end](RunState& run) { (run.*end)("good enough"); }});
  };
  CHECK(launch(paused, &RunState::stop).validations.at(0).step == 4);
  CHECK(exists(paused / "best.safetensors"));
  CHECK(launch(paused, &RunState::stop).validations.at(0).step == 8);
  for (int again = 0; again < 3; ++again) {
    const History history = launch(finished, &RunState::finish);
    CHECK((history.steps == 4 && history.stop_reason == "good enough" && history.validations.size() == 1));
  }
}

TEST_CASE("a signal that arrives twice at once saves the run, and one that is repeated later ends the process") {
  const auto signalled_twice = [](const test::ScratchFolder& folder, std::chrono::milliseconds gap) {
    return fatal_signal_of([&] {
      train_line(stop_on_signal(), checkpoint_to(folder.path()), AtStep{3, [&](RunState& /*run*/) {
                                                                          ::kill(::getpid(), SIGTERM);
                                                                          std::this_thread::sleep_for(gap);
                                                                          ::kill(::getpid(), SIGTERM);
                                                                        }});
    });
  };
  const test::ScratchFolder folder;
  CHECK(signalled_twice(folder, std::chrono::milliseconds(1100)) == SIGTERM);
  CHECK(newest_checkpoint(folder) == 0);
  CHECK(signalled_twice(folder, {}) == 0);
  CHECK(newest_checkpoint(folder) == 3);
}

TEST_CASE("Ctrl-C saves the run though it has closed the pipe that takes the progress") {
  const test::ScratchFolder folder;
  const auto press = [](RunState& /*run*/) {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) return;
    ::dup2(ends[1], STDERR_FILENO);
    ::close(ends[0]);
    ::kill(::getpid(), SIGINT);
    std::cerr << "nobody reads this\n";
  };
  CHECK(fatal_signal_of([&] { train_line(AtStep{3, press}, stop_on_signal(), checkpoint_to(folder.path())); }) == 0);
  CHECK(newest_checkpoint(folder) == 3);
}

TEST_CASE("a signal in the last validation is reported") {
  for (const int every_steps : {0, 5, 12}) {
    const test::ScratchFolder folder;
    const History history =
        train_line(stop_on_signal(), validate_on(Points{9, 4}, {.every_steps = every_steps}),
                   Stopper{{Way::signal, 12, When::validation}, true}, checkpoint_to(folder.path()));
    CHECK((history.interrupted && history.stop_reason == "interrupted by SIGTERM"));
    CHECK(newest_checkpoint(folder) == 12);
  }
}

}  // namespace stop_tests
