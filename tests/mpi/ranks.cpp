// One scene of check.sh, on each rank: ranks SCENE [FOLDER]

#include <csignal>
#include <iostream>
#include <millrace/mpi.hpp>

#include "support/replicated.hpp"

namespace mr = millrace;

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw mr::Error(std::string("not true: ") + what);
}

auto in_step(mr::Mpi& world) { return mr::replicas(world, {.synchronize_norms = true}); }

/// Each rank compares its own model and history with those of a run on one replica.
void require_same_as_alone(mr::Mpi& world, test::BlotRun run) {
  auto model = test::blot_model();
  const mr::History history = run(model, in_step(world));
  auto alone = test::blot_model();
  mr::Mpi self(MPI_COMM_SELF);
  const mr::History expected = test::BlotRun{}(alone, in_step(self));
  require(test::distance(model, alone) < 1e-10, "the weights are one replica's");
  const mr::Evaluation& result = history.validations.back().result;
  require(history.steps == 20 && history.stop_reason == expected.stop_reason, "the history is whole");
  require(result.samples == 11 && result.accuracy == expected.validations.back().result.accuracy,
          "the validation is exact");
  if (world.rank() == 0) std::cout << world.size() << " rank(s) agree with one\n";
}

void solve_same_as_alone(mr::Mpi& world) {
  mr::Tensor<double> levels({1500});
  for (std::size_t t = 1; t < levels.size(); ++t) levels[t] = 0.1 + 3.4 * levels[t - 1] * (1 - levels[t - 1]);
  const mr::Delayed samples = mr::delayed({levels}, mr::nar_delays(1));
  const auto after = [&](mr::Mpi& ranks) {
    auto model = mr::series_model(samples, {.hidden = 3});
    const mr::History history = mr::train(model, samples, mr::MSE{}, mr::LevenbergMarquardt{{5}},
                                          {.progress = mr::Progress::silent}, mr::replicas(ranks));
    require(history.steps == 5, "the history is whole");
    return model;
  };
  mr::Mpi self(MPI_COMM_SELF);
  require(test::distance(after(world), after(self)) < 1e-8, "the solver's weights are one rank's");
  std::cout << "solved\n";
}

void broadcast_from_nowhere(mr::Mpi& world) {
  int value = world.rank();
  try {
    world.broadcast(std::as_writable_bytes(std::span(&value, 1)), world.size());
  } catch (const mr::Error& error) {
    std::cout << std::string(error.what()) + '\n';
  }
  world.broadcast(std::as_writable_bytes(std::span(&value, 1)), 0);
  require(value == 0, "the ranks go on after an error");
}

void play(mr::Mpi& world, const std::string& scene, const std::string& folder) {
  if (scene == "error") return broadcast_from_nowhere(world);
  const bool is_last = world.rank() + 1 == world.size();
  test::BlotRun run;
  if (!folder.empty()) run.checkpoints = mr::checkpoint_to(folder, {.every_steps = 1});
  if (scene == "solver") return solve_same_as_alone(world);
  if (scene == "same") {
    require(mr::core_budget() == std::max(mr::detail::os::usable_cores() / world.size(), 1), "the cores are shared");
    require(world.local_rank() == world.rank(), "the ranks are neighbours");
    return require_same_as_alone(world, run);
  }
  auto model = test::blot_model(mr::Cpu(), scene == "network" && is_last ? 5 : 900);
  if (scene == "stream") {
    const mr::History history =
        mr::train(model, test::BlotStream{29}, mr::CrossEntropy{}, mr::SGD{0.01}, test::twenty_steps(), in_step(world));
    if (is_last) std::cout << history.epochs[0].samples << " samples\n";
    return;
  }
  if (scene == "size" && is_last) run.data = {42};
  if (scene == "options" && is_last) run.options.batch_size = 8;
  if (scene == "reader" && is_last) run.data.unreadable = 6;
  if (scene == "reader") run.options.shuffle = mr::Shuffle::never;
  if (scene == "leaves" && is_last) return;
  int victim = ::getpid();
  world.broadcast(std::as_writable_bytes(std::span(&victim, 1)), world.size() - 1);
  run.each_step.action = [&](mr::RunState& state) {
    if (state.history.steps == 9 && scene == "killed") ::kill(victim, SIGKILL);
    if (state.history.steps == 9 && scene == "callback") throw mr::Error("a callback's fault");
  };
  run(model, in_step(world));
}

/// An application that has started MPI, and trains in two halves.
void play_with_own_communicator() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  {
    mr::Mpi ranks(half);
    require(mr::core_budget() == std::max(mr::detail::os::usable_cores() / size, 1), "the halves share the cores");
    {
      const mr::Mpi self(MPI_COMM_SELF);
      require(mr::core_budget() == std::max(mr::detail::os::usable_cores() / size, 1), "single ranks share the cores");
    }
    require_same_as_alone(ranks, {});
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (std::string(arguments[1]) == "own") {
      play_with_own_communicator();
    } else {
      mr::Mpi world;
      play(world, arguments[1], count > 2 ? arguments[2] : "");
    }
  } catch (const std::exception& error) {
    std::cerr << std::string("error: ") + error.what() + '\n';
    return 1;
  }
  return 0;
}
