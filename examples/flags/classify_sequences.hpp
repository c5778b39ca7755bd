#pragma once

#include <filesystem>
#include <millrace/audio.hpp>
#include <string>
#include <vector>

#include "../common/predicting.hpp"
#include "../common/scaling_flags.hpp"
#include "../common/table_flags.hpp"

struct Flags : example::PredictingFlags {
  static constexpr const char* about =
      "usage: classify_sequences TRAIN [--test TEST] [FLAGS]\n"
      "       classify_sequences predict {FILE | FOLDER}... --weights FILE [--predictions CSV]\n"
      "TRAIN and TEST are folders of WAV, FLAC or Ogg files, with a subfolder for each class. With --id and --label,\n"
      "they are CSV files with a row for each step.";

  explicit Flags(example::CommandLine& line)
      : PredictingFlags(line, {0, "DATA", "sequences in the form of TRAIN (default: a tenth of each class)"},
                        "the model to predict with",
                        "writes the classes' probabilities for each predicted or scored sequence"),
        scaling(line) {
    line.flag("--learning-rate", "R", learning_rate,
              "the highest learning rate of the run (default: 0.005; 0.002 for the transformer)");
    line.flag("--network", "NAME", network, "gru (default), lstm, conv or transformer");
    line.flag("--epochs", "N", epochs, "passes over the training sequences (default: 30)");
    line.flag("--batch-size", "N", batch_size, "sequences in a step (default: 32)");
    line.group("Sound");
    line.flag("--rate", "HZ", audio.rate.value, "resamples every sound to this rate (default: all must have one)");
    line.toggle("--mono", audio.mono, "takes the mean of each sound's channels");
    line.group("Table");
    line.flag("--id", "COLUMN", id, "the table's column that says which sequence a row belongs to");
    line.flag("--label", "COLUMN", label, "its column of classes");
    line.flag("--ignore", "COLUMNS", ignored,
              "further columns that are not inputs, such as the time, with commas between them");
    line.toggle("--interleaved", table.interleaved, "the rows of different sequences may alternate");
    line.toggle(
        "--allow-missing", table.csv.allow_missing,
        "a class may stand on only some of its rows, and --skip-bad leaves out sequences with gaps in their inputs");
    example::add_table_flags(line, table.csv);
  }

  void check(const example::CommandLine& line) {
    if (!predicts() && arguments.size() != 1)
      throw millrace::Error("give TRAIN, or predict and some files or folders; see --help");
    PredictingFlags::check(line);
    predicts() ? take_from_model(line) : check_training(line);
    if (reads_tables) return example::refuse(line, {"Sound"}, "on a table");
    example::refuse(line, {"Table"}, "on sounds");
  }

  example::ScalingFlags scaling;
  std::string network = "gru";
  int epochs = 30;
  int batch_size = 32;
  millrace::AudioOptions audio;
  bool reads_tables = false;
  std::string id;
  std::string label;
  std::vector<std::string> ignored;
  millrace::SequenceTableOptions table;

 private:
  void check_training(const example::CommandLine& line) {
    example::refuse(line, {"--weights"}, "in training");
    if (learning_rate == 0) learning_rate = network == "transformer" ? 2e-3 : 5e-3;
    reads_tables = std::filesystem::is_regular_file(arguments[0]) || !id.empty();
    if (reads_tables && (id.empty() || label.empty() || id == label))
      throw millrace::Error("a table needs --id COLUMN and --label COLUMN, which are two columns");
  }

  /// New sounds are brought to the model's rate, and to one channel if the model's sounds had one.
  void take_from_model(const example::CommandLine& line) {
    example::refuse(line, {"--rate", "--mono", "--label", "--ignore"}, "in predict");
    network = saved_note("network");
    reads_tables = !saved_note("id").empty();
    if (!reads_tables && !example::parse_number(saved_note("rate"), audio.rate.value))
      throw millrace::FileError(weights, "classify_sequences did not save it");
    audio.mono = saved_note("channels") == "1";
    if (id.empty()) id = saved_note("id");
  }
};
