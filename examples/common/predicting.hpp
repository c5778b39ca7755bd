#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <iostream>
#include <millrace/millrace.hpp>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "training_flags.hpp"

// What the examples that have a `predict` share: its flags, its list of files, `--skip-bad` and `--predictions`.
namespace example {

struct InputFile {
  std::filesystem::path path;
  std::filesystem::path relative;  ///< from the folder that was given, or else the file's name
};

/// One file, or the files under a folder.
inline std::vector<InputFile> files_at(const std::filesystem::path& source, const millrace::Extensions& extensions) {
  if (!is_directory(source)) return {{source, source.filename()}};
  const millrace::FileList list(source, extensions);
  std::vector<InputFile> files;
  files.reserve(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) files.push_back({list[i], list.relative(i)});
  return files;
}

inline void check_predictions_file(const std::string& predictions, const std::vector<std::string>& inputs) {
  check_writable(predictions);
  for (const std::string& input : inputs) {
    if (std::error_code unknown; std::filesystem::equivalent(input, predictions, unknown))
      throw millrace::FileError(predictions, "the predictions would replace the data; give --predictions another file");
  }
}

struct PredictingFlags : TrainingFlags {
  PredictingFlags(CommandLine& line, const Usual& usual, const char* about_weights, const char* about_predictions)
      : TrainingFlags(line, usual) {
    line.positional(arguments);
    line.group("");
    line.flag("--weights", "FILE", weights, about_weights);
    line.flag("--predictions", "CSV", predictions, about_predictions);
    line.toggle("--skip-bad", skip_bad, "leaves out the files that cannot be read, and lists them");
    line.group("Training");
  }

  void check(const CommandLine& line) const {
    if (predicts()) refuse(line, {"Training"}, "in predict");
    if (predicts() && weights.empty()) throw millrace::Error("predict needs --weights FILE");
    TrainingFlags::check(line);
    check_predictions_file(predictions, arguments);
    check_predictions_file(predictions, {validate, test, weights});
  }

  bool predicts() const { return arguments.size() > 1 && arguments[0] == "predict"; }

  /// The files that follow `predict`. A folder stands for those under it that have one of the extensions.
  std::vector<InputFile> files(const millrace::Extensions& extensions) const {
    std::vector<InputFile> all;
    for (std::size_t i = 1; i < arguments.size(); ++i) {
      const std::vector<InputFile> more = files_at(arguments[i], extensions);
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  /// The model in the file that `--weights` names. Without that flag, a training gets one that is not built yet.
  template <class Model>
  Model saved_model(const auto& backend) const {
    Model model({.seed = seed}, backend);
    if (!weights.empty()) millrace::load(model, weights);
    return model;
  }

  /// A note that the training left in that file. It is empty if there is none.
  std::string saved_note(const std::string& name) const {
    return std::string(millrace::TensorFile(weights).metadata("note." + name));
  }

  std::vector<std::string> arguments;
  std::string weights;
  std::string predictions;
  bool skip_bad = false;
};

/// Collects a row of predictions for each sample, and counts the bad files.
class PredictionTable {
 public:
  PredictionTable(const PredictingFlags& flags, std::vector<std::string> columns,
                  millrace::PredictionKind kind = millrace::PredictionKind::values)
      : file_(flags.predictions), skip_bad_(flags.skip_bad), output_{.kind = kind, .names = std::move(columns)} {}

  /// Calls `predict`, which reads one sample and runs the model on it. Returns false if the sample is skipped.
  bool attempt(const std::string& name, const std::function<void()>& predict) {
    try {
      predict();
      return true;
    } catch (const millrace::FileError& error) {
      skip(name, error.what());
    } catch (const millrace::DataError& error) {
      skip(name, error.what());
    } catch (const millrace::ShapeError& error) {
      skip(name, error.what());
    }
    return false;
  }

  /// Either every row has `actual` values, or none does.
  void add(const std::string& name, const std::vector<double>& predicted, const std::vector<double>& actual = {}) {
    names_.push_back(name);
    predicted_.insert(predicted_.end(), predicted.begin(), predicted.end());
    actual_.insert(actual_.end(), actual.begin(), actual.end());
  }

  /// Adds a row of values, and prints it. A value that is not finite makes the sample a bad one.
  void print_and_add(const std::string& name, const std::vector<double>& predicted) {
    if (!std::ranges::all_of(predicted, [](double value) { return std::isfinite(value); }))
      throw millrace::DataError(name + ": its prediction is not finite; look for a NaN in the input");
    std::cout << millrace::printable(name) << ':';
    for (std::size_t k = 0; k < predicted.size(); ++k)
      std::cout << ' ' << millrace::printable(output_.names[k]) << '=' << predicted[k];
    std::cout << '\n';
    add(name, predicted);
  }

  std::size_t size() const { return names_.size(); }

  /// Writes the file that `--predictions` names, if it is given.
  void write() {
    if (names_.empty()) throw millrace::DataError("there is no file that could be predicted");
    if (file_.empty()) return;
    const millrace::Shape shape{names_.size(), output_.names.size()};
    output_.values = millrace::Tensor<double>(shape, predicted_);
    if (!actual_.empty()) output_.targets = millrace::Tensor<double>(shape, actual_);
    millrace::write_csv(millrace::Predictions{names_, {output_}}, file_);
  }

  /// Writes the file, and ends the program's last line with the number of rows, under `key`.
  void finish(const char* key) {
    write();
    std::cout << key << '=' << size() << (skip_bad_ ? " skipped=" + std::to_string(skipped_) : "") << '\n';
  }

 private:
  void skip(const std::string& name, const std::string& cause) {
    const std::string message = cause.find(name) == std::string::npos ? name + ": " + cause : cause;
    if (!skip_bad_) throw millrace::Error(message + " (--skip-bad lists the bad files and goes on)");
    std::cerr << "skipped " << millrace::printable(message) << '\n';
    ++skipped_;
  }

  std::string file_;
  bool skip_bad_;
  millrace::OutputPredictions output_;
  std::vector<std::string> names_;
  std::vector<double> predicted_;
  std::vector<double> actual_;
  std::size_t skipped_ = 0;
};

/// Prints a sample's likeliest class, and its probability.
inline void print_class(const std::string& sample, const millrace::ClassPrediction& best) {
  std::cout << millrace::printable(sample + ": " + best.name) << " (" << best.probability << ")\n";
}

/// Classifies one sample, which `read()` gives as the model takes it.
void add_class(PredictionTable& table, auto& model, const std::string& name, const auto& read) {
  millrace::ClassPrediction best;
  if (!table.attempt(name, [&] { best = millrace::predict_class(model, read()); })) return;
  print_class(name, best);
  table.add(name, best.probabilities);
}

/// The `predict` of a classifier. `read(path)` gives a file as the model takes it.
void classify_files(auto& model, const PredictingFlags& flags, const millrace::Extensions& extensions,
                    const auto& read) {
  PredictionTable table(flags, model.class_names(), millrace::PredictionKind::classes);
  for (const InputFile& file : flags.files(extensions))
    add_class(table, model, file.path.string(), [&] { return read(file.path); });
  table.finish("predicted");
}

/// Scores a trained classifier. The history's last validation would not do, as `--patience` may have gone back from it.
void print_scores(auto& model, const auto& parts, int batch_size, const PredictingFlags& flags) {
  namespace mr = millrace;
  if (!flags.predictions.empty()) mr::write_csv(mr::predict_all(model, parts.test, {batch_size}), flags.predictions);
  const mr::Evaluation result = mr::evaluate(model, parts.test, mr::CrossEntropy{}, {batch_size});
  std::cout << '\n' << result << '\n';
  for (std::size_t i = 0; i < parts.test.size(); i += parts.test.size() / 4 + 1)
    print_class(parts.test.name(i), mr::predict_class(model, parts.test.read(i).input));
  const char* key = flags.test.empty() ? " " : " test_";
  std::cout << "classes=" << model.class_names().size() << " samples=" << parts.samples << " skipped=" << parts.skipped
            << key << "loss=" << result.loss << key << "accuracy=" << result.accuracy.value_or(0) << '\n';
}

}  // namespace example
