// Trains on recordings in a format that no library knows: headerless int16 files, one row for each sensor.

#include <cstdint>
#include <filesystem>
#include <millrace/millrace.hpp>

#include "common/classifying.hpp"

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

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: classify_signals FOLDER --rows R --columns C [FLAGS]\n"
      "       classify_signals predict FILE... --rows R --columns C --weights FILE\n"
      "Trains on the little-endian int16 files under FOLDER, which has a subfolder for each class.");
  int rows = 0;
  int columns = 0;
  std::string extension;
  command_line.flag("--rows", "R", rows, "rows in a file, which become channels");
  command_line.flag("--columns", "C", columns, "values in a row");
  command_line.flag("--extension", "EXT", extension, "takes only these files (default: all)");
  example::ClassifyingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  flags.warn_of({count, arguments}, {"--extension"});
  if (rows <= 0 || columns <= 0) throw mr::Error("give the files' size as --rows R --columns C");

  // This lambda is the whole format. It runs on the loader's threads, as a built-in reader does.
  const auto read = [rows, columns](const std::filesystem::path& file) {
    return mr::read_raw<std::int16_t>(file, {rows, columns}) | mr::transpose();  // channels come last
  };

  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<Classifier<Backend>>(device);
    if (flags.predicts()) return example::predict_files(model, flags, read);
    const auto signals = mr::file_folder(flags.folder(), extension, read, {.label_list = flags.label_list()});
    example::classify(example::split_parts(signals, flags), mr::AugmentOptions{.translation = 0.02}, flags,
                      [&](const mr::ModelOptions& options) {
                        return model.is_built() ? std::move(model) : Classifier<Backend>(options, device);
                      });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
