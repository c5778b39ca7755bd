// Learns a value at every step of sequences of different lengths: the cycles that a jet engine has left.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <vector>

#include "common/training_flags.hpp"

namespace mr = millrace;

namespace {

using Sequences = std::vector<mr::Tensor<float>>;

using Net = mr::Sequential<mr::GRU<64>, mr::Dense<1, mr::PerStep, mr::FanInUniform>>;

/// A row has the engine's number, the cycle's number, and then the settings and the sensors.
Sequences read_engines(const std::filesystem::path& file) {
  const mr::Tensor<float> table = mr::read_csv(file);
  const mr::Index channels = table.shape()[1] - 2;
  if (channels < 1) throw mr::FileError(file, "a row needs an engine, a cycle and at least one sensor");
  Sequences engines;
  for (const mr::Tensor<float>& rows : mr::sequences_by_id(table, 0)) {
    mr::Tensor<float>& engine = engines.emplace_back(mr::Shape{rows.shape()[0], channels});
    for (mr::Index step = 0; step < rows.shape()[0]; ++step) {
      if (step > 0 && rows(step, 1) <= rows(step - 1, 1))
        throw mr::FileError(
            file, "the cycles of engine " + std::to_string(std::lround(rows[0])) + " are not in order; sort the rows");
      std::copy_n(&rows(step, 2), channels, &engine(step, 0));
    }
  }
  return engines;
}

/// The life that is left at each cycle, as a share of `most`. An engine fails after its last cycle. A young one shows
/// no wear yet, so any longer life counts as `most`.
Sequences lives_of(const Sequences& engines, mr::Index most) {
  Sequences lives;
  for (const mr::Tensor<float>& engine : engines) {
    const mr::Index cycles = engine.shape()[0];
    mr::Tensor<float>& life = lives.emplace_back(mr::Shape{cycles, 1});
    for (mr::Index step = 0; step < cycles; ++step)
      life[step] = std::min(static_cast<float>(cycles - 1 - step) / static_cast<float>(most), 1.0F);
  }
  return lives;
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: remaining_life FOLDER [FLAGS]\n"
      "FOLDER has NASA's C-MAPSS files: train.txt, with engines that ran until they failed; test.txt, with engines\n"
      "that still run; and truth.txt, with the cycles that each of those has left.");
  std::vector<std::string> folders;
  int epochs = 60;
  int longest_life = 125;
  std::optional<mr::Index> window;
  command_line.positional(folders);
  command_line.flag("--epochs", "N", epochs, "passes over the training engines (default: 60)");
  command_line.flag("--longest-life", "N", longest_life, "a longer life is learnt as this many cycles (default: 125)");
  command_line.flag("--window", "N", window,
                    "trains in windows of N cycles that carry the state (default: whole lives)");
  const example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  if (folders.size() != 1) throw mr::Error("give one FOLDER; see --help");
  if (longest_life < 1) throw mr::Error("--longest-life must be positive");

  const std::filesystem::path folder = folders[0];
  const Sequences engines = read_engines(folder / "train.txt");
  const Sequences running = read_engines(folder / "test.txt");
  const mr::Tensor<float> truth = mr::read_csv(folder / "truth.txt");
  if (truth.shape() != mr::Shape{running.size(), 1})
    throw mr::FileError(folder / "truth.txt", "it needs a row with one number for each of the " +
                                                  std::to_string(running.size()) + " test engines");
  const auto data = mr::arrays(engines, lives_of(engines, longest_life));

  flags.on_device([&]<class Backend>(const Backend& device) {
    mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, Backend> model({.seed = flags.seed}, device);
    mr::fit_scaling(model, data, {.constant_channels = mr::ConstantChannels::ignore});
    // The length of a sequence is the life that is to be learnt, so batches of similar lengths would each be biased.
    const mr::History history = mr::train(model, data, mr::MSE{}, mr::Adam{.learning_rate = 5e-3},
                                          {.epochs = epochs,
                                           .batch_size = 10,
                                           .schedule = mr::cosine_schedule(),
                                           .clipping = mr::clip_global_norm(1),
                                           .loader_threads = flags.loader_threads,
                                           .keep_on_device = flags.keep_on_device,
                                           .group_by_length = false,
                                           .window = window},
                                          flags.callbacks(data), flags.parallel());
    flags.finish<float>(model, history, {.lengths = true});

    // In service, the readings arrive one cycle at a time.
    mr::StreamingPredictor predictor(model);
    double squares = 0;
    for (std::size_t i = 0; i < running.size(); ++i) {
      predictor.reset();
      float share = 0;
      for (mr::Index step = 0; step < running[i].shape()[0]; ++step)
        share = predictor.step(mr::slice(running[i], step))[0];
      squares += std::pow(share * static_cast<float>(longest_life) - truth[i], 2);
    }
    std::cout << "engines=" << engines.size() << " rmse=" << std::sqrt(squares / static_cast<double>(running.size()))
              << '\n';
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
