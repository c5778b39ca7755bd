// Classifies sequences of any length: sound files in a folder for each class, or the rows of a long table.

#include <filesystem>
#include <iostream>
#include <millrace/audio.hpp>
#include <millrace/millrace.hpp>

#include "common/bad_files.hpp"
#include "common/scaling_flags.hpp"
#include "common/table_flags.hpp"
#include "common/training_flags.hpp"
#include "common/unused_flags.hpp"

namespace mr = millrace;

namespace {

using Head = mr::Dense<mr::dynamic, mr::FanInUniform>;
using Gru = mr::Sequential<mr::GRU<64, mr::Bidirectional, mr::LastStep>, Head>;
using Lstm = mr::Sequential<mr::LSTM<64, mr::Bidirectional, mr::LastStep>, Head>;
using Convolutions =
    mr::Sequential<mr::Repeat<3, mr::Conv1d<64, 5>, mr::LayerNorm, mr::ReLU>, mr::GlobalAveragePool, Head>;
using Transformer = mr::Sequential<mr::Conv1d<64, 3>, mr::SinusoidalPositions,
                                   mr::Repeat<2, mr::TransformerBlock<64, 4, mr::Dropout<0.1>>>, mr::LayerNorm,
                                   mr::GlobalAveragePool, Head>;

/// Calls `program(network, learning_rate)`.
void with_network(const std::string& name, const auto& program) {
  if (name == "gru") return program(Gru{}, 5e-3);
  if (name == "lstm") return program(Lstm{}, 5e-3);
  if (name == "conv") return program(Convolutions{}, 5e-3);
  if (name == "transformer") return program(Transformer{}, 2e-3);
  throw mr::Error("there is no network named \"" + name + "\"; there are gru, lstm, conv and transformer");
}

struct Flags : example::TrainingFlags {
  explicit Flags(example::CommandLine& line) : TrainingFlags(line), scaling(line) {
    line.positional(train);
    line.flag("--test", "TEST", test, "the sequences to test on, in the same form as TRAIN");
    line.flag("--network", "NAME", network, "gru (default), lstm, conv or transformer");
    line.flag("--epochs", "N", epochs, "passes over the training sequences (default: 30)");
    line.flag("--batch-size", "N", batch_size, "sequences in a step (default: 32)");
    line.toggle("--skip-bad", skip_bad, "leaves out the sequences that cannot be read, and lists them");
    line.flag("--rate", "HZ", audio.rate.value, "resamples every sound to this rate (default: all must have one)");
    line.toggle("--mono", audio.mono, "takes the mean of each sound's channels");
    line.flag("--id", "COLUMN", id, "the table's column that says which sequence a row belongs to");
    line.flag("--label", "COLUMN", label, "its column of classes");
    line.flag("--ignore", "COLUMNS", ignored,
              "further columns that are not inputs, such as the time, with commas between them");
    line.toggle("--interleaved", table.interleaved, "the rows of different sequences may alternate");
    line.toggle(
        "--allow-missing", table.csv.allow_missing,
        "a class may stand on only some of its rows, and --skip-bad leaves out sequences with gaps in their inputs");
    example::add_table_flags(line, table.csv, missing);
  }

  example::ScalingFlags scaling;
  std::vector<std::string> train;
  std::string test;
  std::string network = "gru";
  int epochs = 30;
  int batch_size = 32;
  bool skip_bad = false;
  mr::AudioOptions audio;
  std::string id;
  std::string label;
  std::string ignored;
  std::string missing;
  mr::SequenceTableOptions table;
};

/// The datastores give length x channels. Nothing here pads them or sorts them: `train` and `evaluate` do that.
void classify(const auto& all_training, const auto& all_test, const Flags& flags) {
  const auto training = example::checked(all_training, flags.skip_bad);
  const auto test = example::checked(all_test, flags.skip_bad);
  if (training.class_names().size() < 2)
    throw mr::DataError(flags.train[0] + " has only the class " + training.class_names()[0]);

  const auto fit = [&]<class Backend, class Net>(const Backend& device, Net /*network*/, double learning_rate) {
    mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, Backend> model(
        {.seed = flags.seed, .class_names = training.class_names()}, device);
    mr::fit_scaling(model, training, flags.scaling.applied_to({}));
    const mr::History history = mr::train(model, training, mr::CrossEntropy{}, mr::Adam{.learning_rate = learning_rate},
                                          {.epochs = flags.epochs,
                                           .batch_size = flags.batch_size,
                                           .schedule = mr::cosine_schedule(),
                                           .clipping = mr::clip_global_norm(1),
                                           .loader_threads = flags.loader_threads,
                                           .keep_on_device = flags.keep_on_device},
                                          mr::validate_on(test), flags.callbacks(test), flags.parallel());
    flags.finish<float>(model, history, {.lengths = true});
    const mr::Evaluation& result = history.validations.back().result;
    std::cout << '\n' << result << '\n';
    std::cout << "classes=" << training.class_names().size() << " samples=" << training.size()
              << " skipped=" << all_training.size() + all_test.size() - training.size() - test.size()
              << " test_accuracy=" << result.accuracy.value_or(0) << '\n';
  };
  flags.on_device([&](const auto& device) {
    with_network(flags.network, [&](auto network, double learning_rate) { fit(device, network, learning_rate); });
  });
}

void classify_sounds(const Flags& flags) {
  const mr::AudioFolder training = mr::audio_folder(flags.train[0], {}, flags.audio);
  const mr::AudioFolder test = mr::audio_folder(flags.test, {}, flags.audio);
  if (test.rate() != training.rate()) {
    throw mr::DataError("the sampling rate of " + flags.test + " is " + std::to_string(test.rate()) +
                        " Hz, but that of " + flags.train[0] + " is " + std::to_string(training.rate()) +
                        " Hz; give --rate, to resample all the files to one");
  }
  if (test.channels() != training.channels())
    throw mr::DataError(flags.test + " and " + flags.train[0] + " have different numbers of channels; give --mono");
  const auto features = mr::log_mel(training.rate()) | mr::cache();
  classify(training | features, test | features, flags);
}

void classify_tables(Flags flags) {
  if (flags.id.empty() || flags.label.empty() || flags.id == flags.label)
    throw mr::Error("a table needs --id COLUMN and --label COLUMN, which are two columns");
  flags.table.csv.missing = example::names_in(flags.missing);
  const mr::SequenceTable training(flags.train[0], flags.id, flags.table);
  const mr::SequenceTable test(flags.test, flags.id, flags.table);
  std::vector<std::string> others = example::names_in(flags.ignored);
  others.push_back(flags.label);
  const std::vector<std::string> inputs = training.columns_except(others);
  std::cout << "inputs:";
  for (const std::string& column : inputs) std::cout << ' ' << mr::printable(column);
  std::cout << '\n';
  classify(mr::combine(training.steps(inputs), training.classes(flags.label)),
           mr::combine(test.steps(inputs), test.classes(flags.label)), flags);
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: classify_sequences TRAIN --test TEST [FLAGS]\n"
      "TRAIN and TEST are folders of WAV, FLAC or Ogg files, with a subfolder for each class. With --id and --label,\n"
      "they are CSV files with a row for each step.");
  Flags flags(command_line);  // NOLINT(misc-const-correctness): parse writes to it
  if (!command_line.parse(count, arguments)) return;
  if (flags.train.size() != 1 || flags.test.empty()) throw mr::Error("give TRAIN and --test TEST; see --help");

  const example::UnusedFlags unused(count, arguments);
  if (std::filesystem::is_regular_file(flags.train[0]) || !flags.id.empty()) {
    unused.warn("on a table", {"--rate", "--mono"});
    classify_tables(flags);
  } else {
    unused.warn("on sounds", {"--label", "--ignore", "--interleaved", "--allow-missing"});
    classify_sounds(flags);
  }
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
