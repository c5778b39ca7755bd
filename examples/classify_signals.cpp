// Trains on recordings in a format that no library knows: headerless int16 files, one row for each sensor.
// It also takes recordings in MAT files.

#include "flags/classify_signals.hpp"

#include <cstdint>
#include <filesystem>
#include <millrace/millrace.hpp>

#include "common/classifying.hpp"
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

/// `read(path)` gives a file as length x channels. `parts()` gives the samples to train on and to score.
void train_or_predict(const Flags& flags, const auto& read, const auto& parts) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    auto model = flags.saved_model<Classifier<Backend>>(device);
    if (flags.predicts()) return example::classify_files(model, flags, flags.extension, read);
    example::classify(parts(), mr::AugmentOptions{.translation = 0.02}, flags, [&](const mr::ModelOptions& options) {
      return model.is_built() ? std::move(model) : Classifier<Backend>(options, device);
    });
  });
}

void classify_raw_files(const Flags& flags) {
  // This lambda is the whole format. It runs on the loader's threads, as a built-in reader does.
  const auto read = [&flags](const std::filesystem::path& file) {
    return mr::read_raw<std::int16_t>(file, {flags.rows, flags.columns}) | mr::transpose();  // channels come last
  };
  const auto open = [&](const example::LabelledFolder& folder) {
    return mr::file_folder(folder.path, flags.extension, read, folder.options);
  };
  train_or_predict(flags, read, [&] { return example::read_folders(open, flags); });
}

void classify_mat_files(const Flags& flags) {
  const auto read = [&flags](const std::filesystem::path& file) { return flags.mat.recording(file); };
  const auto open = [&](const example::LabelledFolder& folder) {
    return example::recording_folder(folder, flags.extension, read);
  };
  train_or_predict(flags, read, [&] { return example::read_recordings(open, flags.window, flags); });
}

void classify(const Flags& flags) {
  flags.mat.variable.empty() ? classify_raw_files(flags) : classify_mat_files(flags);
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, classify>(count, arguments); }
