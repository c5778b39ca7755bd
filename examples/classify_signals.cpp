// Trains on recordings in a format that no library knows: headerless int16 files, one row for each sensor.
// It also takes recordings in MAT files.

#include <cstdint>
#include <filesystem>
#include <millrace/millrace.hpp>
#include <optional>

#include "common/classifying.hpp"
#include "common/mat_files.hpp"
#include "common/recordings.hpp"

namespace mr = millrace;

namespace {

// The padding lets a pooling take a signal of any length.
template <int Filters>
using Block = mr::Sequential<mr::Conv1d<Filters, 9, mr::NoBias, mr::FanInUniform>, mr::BatchNorm, mr::ReLU,
                             mr::MaxPool<4, mr::Padding<2>>>;

using Net =
    mr::Sequential<Block<16>, Block<32>, Block<64>, mr::GlobalAveragePool, mr::Dense<mr::dynamic, mr::FanInUniform>>;

template <class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, Backend>;

/// `read(path)` gives a file as length x channels. `parts()` gives the samples to train on and to validate on.
void train_or_predict(example::ClassifyingFlags& flags, const auto& read, const auto& parts) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<Classifier<Backend>>(device);
    if (flags.predicts()) return example::predict_files(model, flags, read);
    example::classify(parts(), mr::AugmentOptions{.translation = 0.02}, flags, [&](const mr::ModelOptions& options) {
      return model.is_built() ? std::move(model) : Classifier<Backend>(options, device);
    });
  });
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: classify_signals FOLDER --rows R --columns C [FLAGS]\n"
      "       classify_signals FOLDER --variable NAME [--window N] [FLAGS]\n"
      "       classify_signals predict FILE... {--rows R --columns C | --variable NAME} --weights FILE\n"
      "Trains on the little-endian int16 files, or the MAT files, under FOLDER, which has a subfolder for each class.\n"
      "If no MAT file is in a subfolder, each file is a class.");
  int rows = 0;
  int columns = 0;
  std::string extension;
  example::MatFlags mat;
  std::optional<int> window;
  command_line.flag("--rows", "R", rows, "rows in a file, which become channels");
  command_line.flag("--columns", "C", columns, "values in a row");
  mat.add_to(command_line,
             "the recording in each MAT file, such as s.x or '*_time'; several, with commas, are channels");
  command_line.flag("--window", "N", window,
                    "cuts those recordings into samples of N steps (default: 1024 if a class has only one recording)");
  command_line.flag("--extension", "EXT", extension, "takes only these files (default: all, or .mat with --variable)");
  example::ClassifyingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  const example::UnusedFlags unused(count, arguments);
  flags.warn_of(unused, {"--extension", "--window"});

  if (!mat.variable.empty()) {
    unused.warn("with --variable", {"--rows", "--columns"});
    const auto read = [&mat](const std::filesystem::path& file) { return mat.recording(file); };
    return train_or_predict(flags, read, [&] {
      return example::recording_parts(example::recording_folder(flags, extension.empty() ? ".mat" : extension, read),
                                      window, flags);
    });
  }
  unused.warn("without --variable", {"--channels", "--window"});
  if (rows <= 0 || columns <= 0)
    throw mr::Error("give the files' size as --rows R --columns C, or for MAT files --variable NAME");

  // This lambda is the whole format. It runs on the loader's threads, as a built-in reader does.
  const auto read = [rows, columns](const std::filesystem::path& file) {
    return mr::read_raw<std::int16_t>(file, {rows, columns}) | mr::transpose();  // channels come last
  };
  train_or_predict(flags, read, [&] {
    return example::split_parts(mr::file_folder(flags.folder(), extension, read, {.label_list = flags.label_list()}),
                                flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
