// Learns a value at every step of sequences of different lengths: the cycles that a jet engine has left.

#include "flags/remaining_life.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <string>
#include <vector>

#include "common/parts.hpp"

namespace mr = millrace;

namespace {

using Sequences = std::vector<mr::Tensor<float>>;

using Net = mr::Sequential<mr::GRU<64>, mr::Dense<1, mr::PerStep, mr::FanInUniform>>;

template <class Backend>
using Estimator = mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, Backend>;

struct Engines {
  std::vector<std::string> names;
  Sequences readings;
};

/// A row has the engine's number, the cycle's number, and then the settings and the sensors.
Engines read_engines(const std::filesystem::path& file) {
  const mr::Tensor<float> table = mr::read_csv(file);
  const mr::Index channels = table.shape()[1] - 2;
  if (channels < 1) throw mr::FileError(file, "a row needs an engine, a cycle and at least one sensor");
  Engines engines;
  for (const mr::Tensor<float>& rows : mr::sequences_by_id(table, 0)) {
    const std::string name = "engine " + std::to_string(std::lround(rows[0]));
    engines.names.push_back(name + " of " + file.string());
    mr::Tensor<float>& engine = engines.readings.emplace_back(mr::Shape{rows.shape()[0], channels});
    for (mr::Index step = 0; step < rows.shape()[0]; ++step) {
      if (step > 0 && rows(step, 1) <= rows(step - 1, 1))
        throw mr::FileError(file, "the cycles of " + name + " are not in order; sort the rows");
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

/// The cycles that each engine has left. In service, the readings arrive one cycle at a time.
std::vector<double> cycles_left(auto& model, const Sequences& engines, int longest_life) {
  mr::StreamingPredictor predictor(model);
  std::vector<double> cycles;
  for (const mr::Tensor<float>& engine : engines) {
    predictor.reset();
    float share = 0;
    for (mr::Index step = 0; step < engine.shape()[0]; ++step) share = predictor.step(mr::slice(engine, step))[0];
    cycles.push_back(share * static_cast<float>(longest_life));
  }
  return cycles;
}

template <class Backend>
void train_and_test(const Backend& device, const Flags& flags) {
  const auto open = [&](const std::filesystem::path& folder) {
    const Sequences engines = read_engines(folder / "train.txt").readings;
    return mr::arrays(engines, lives_of(engines, flags.longest_life));
  };
  const auto all = open(flags.arguments[0]);
  const auto tenth = [&](const auto& engines) { return mr::split(engines, 0.9, flags.seed); };
  const auto data = example::divide_if_asked(all, example::open_given(flags.validate, open), tenth, flags);

  const std::filesystem::path folder = flags.test;
  const Engines running = read_engines(folder / "test.txt");
  const mr::Tensor<float> truth = mr::read_csv(folder / "truth.txt");
  if (truth.shape() != mr::Shape{running.names.size(), 1})
    throw mr::FileError(folder / "truth.txt", "it needs a row with one number for each of the " +
                                                  std::to_string(running.names.size()) + " test engines");

  Estimator<Backend> model({.seed = flags.seed, .notes = {{"longest_life", std::to_string(flags.longest_life)}}},
                           device);
  mr::fit_scaling(model, data.fit, {.constant_channels = mr::ConstantChannels::ignore});
  // The length of a sequence is the life that is to be learnt, so batches of similar lengths would each be biased.
  const mr::History history = mr::train(model, data.fit, mr::MSE{}, mr::Adam{.learning_rate = flags.learning_rate},
                                        flags.with_loading({.epochs = flags.epochs,
                                                            .batch_size = 10,
                                                            .schedule = mr::cosine_schedule(),
                                                            .clipping = mr::clip_global_norm(1),
                                                            .group_by_length = false,
                                                            .window = flags.window}),
                                        example::when(flags.validates(), mr::validate_on(data.validation)),
                                        flags.callbacks(data.validation), flags.parallel());
  flags.finish<float>(model, history, {.lengths = true});

  example::PredictionTable table(flags, {"cycles_left"});
  const std::vector<double> cycles = cycles_left(model, running.readings, flags.longest_life);
  double squares = 0;
  for (std::size_t i = 0; i < cycles.size(); ++i) {
    table.add(running.names[i], {cycles[i]}, {truth[i]});
    squares += std::pow(cycles[i] - truth[i], 2);
  }
  table.write();
  std::cout << "engines=" << all.size() << " rmse=" << std::sqrt(squares / static_cast<double>(cycles.size())) << '\n';
}

template <class Backend>
void predict(const Backend& device, const Flags& flags) {
  auto model = flags.saved_model<Estimator<Backend>>(device);
  example::PredictionTable table(flags, {"cycles_left"});
  for (const example::InputFile& file : flags.files({"txt", "csv", "tsv"})) {
    table.attempt(file.path.string(), [&] {
      const Engines engines = read_engines(file.path);
      const std::vector<double> cycles = cycles_left(model, engines.readings, flags.longest_life);
      for (std::size_t i = 0; i < cycles.size(); ++i) table.print_and_add(engines.names[i], {cycles[i]});
    });
  }
  table.finish("predicted");
}

void run(const Flags& flags) {
  flags.on_device(
      [&](const auto& device) { flags.predicts() ? predict(device, flags) : train_and_test(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
