#pragma once

#include <filesystem>
#include <millrace/millrace.hpp>
#include <string>

#include "predicting.hpp"
#include "scaling_flags.hpp"
#include "table_flags.hpp"

namespace example {

/// A folder, and how its files get their classes.
struct LabelledFolder {
  std::string path;
  millrace::FolderOptions options{};
};

/// The flags of the examples that classify a folder.
struct ClassifyingFlags : PredictingFlags {
  explicit ClassifyingFlags(CommandLine& line, int usual_epochs = 10,
                            const char* about_weights = "the model to predict with, or to start from")
      : PredictingFlags(line,
                        {3e-3, "FOLDER",
                         "a folder with a subfolder for each class, or a second list like that of --labels (default: a "
                         "tenth of each class)"},
                        about_weights, "writes the classes' probabilities for each predicted or scored file"),
        scaling(line),
        epochs(usual_epochs) {
    line.flag("--epochs", "N", epochs,
              ("passes over the training part (default: " + std::to_string(epochs) + ')').c_str());
    line.flag("--batch-size", "N", batch_size, "samples in a step (default: 32)");
    line.flag("--labels", "CSV", labels, "a list of files and classes, in place of a subfolder for each class");
    line.flag("--sheet", "PNG", sheet, "writes a contact sheet of some training samples");
    add_label_list_flags(line, list);
    line.group("Training");
  }

  void check(const CommandLine& line) const {
    if (!predicts() && arguments.size() != 1)
      throw millrace::Error("give one FOLDER, or predict and some files or folders; see --help");
    PredictingFlags::check(line);
    if (predicts()) refuse(line, {"Label list"}, "in predict");
    if (labels.empty()) refuse(line, {"Label list"}, "without --labels");
    check_predictions_file(predictions, {labels});
  }

  LabelledFolder training_folder() const { return listed_by(labels); }

  /// What `--validate` or `--test` names: a folder, or a list of files under the training folder.
  LabelledFolder folder_at(const std::string& path) const {
    return std::filesystem::is_regular_file(path) && !labels.empty() ? listed_by(path) : LabelledFolder{path};
  }

  ScalingFlags scaling;
  int epochs;
  int batch_size = 32;
  std::string labels;
  millrace::LabelList list;
  std::string sheet;

 private:
  LabelledFolder listed_by(const std::string& file) const {
    LabelledFolder folder{arguments[0], {.label_list = list}};
    folder.options.label_list.file = file;
    return folder;
  }
};

}  // namespace example
