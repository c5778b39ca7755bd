#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "../common/image_flags.hpp"
#include "../common/predicting.hpp"
#include "../common/scaling_flags.hpp"
#include "../common/table_flags.hpp"

struct Flags : example::PredictingFlags {
  static constexpr const char* about =
      "usage: photo_and_table CSV --files COLUMN [--inputs A,B] --targets C,D [FLAGS]\n"
      "       photo_and_table predict {CSV | IMAGE | FOLDER}... --weights FILE [--predictions CSV]\n"
      "Learns the targets from each row's photo and inputs. To predict, a model that has --inputs needs a table, or a\n"
      "folder of tables. Any other model also takes photos, or a folder of photos.";

  explicit Flags(example::CommandLine& line)
      : PredictingFlags(line, {3e-3, "CSV", "a table with the same columns (default: a fifth of the rows)"},
                        "the model to predict with", "writes the prediction for each predicted or scored photo"),
        images(line),
        scaling(line) {
    line.flag("--inputs", "A,B", inputs, "columns of numbers to give the network beside the photo");
    line.flag("--targets", "C,D", targets, "the columns of numbers to predict");
    line.flag("--size", "N", size, "the side that photos are brought to (default: 64)");
    line.flag("--epochs", "N", epochs, "passes over the training part (default: 30)");
    line.flag("--batch-size", "N", batch_size, "samples in a step (default: 32)");
    line.group("Table");
    line.flag("--files", "COLUMN", file_column, "the column that names each row's photo");
    line.flag("--folder", "DIR", folder, "where the photos are (default: the table's folder, or below it)");
    example::add_table_flags(line, csv);
  }

  void check(const example::CommandLine& line) {
    if (!predicts() && (arguments.size() != 1 || file_column.empty() || targets.empty()))
      throw millrace::Error("give one CSV file, --files COLUMN and --targets C,D; see --help");
    PredictingFlags::check(line);
    if (predicts()) return take_from_model();
    example::refuse(line, {"--weights"}, "in training");
    std::set<std::string> columns;
    for (const std::string& name : example::parts_of(example::joined(targets) + ',' + example::joined(inputs))) {
      if (!columns.insert(name).second)
        throw millrace::Error("--inputs and --targets name the column \"" + name + "\" twice");
    }
  }

  /// Adds what `predict` needs to a model's notes.
  std::map<std::string, std::string> noted(std::map<std::string, std::string> notes) const {
    notes.insert({{"files", file_column}, {"inputs", example::joined(inputs)}, {"targets", example::joined(targets)}});
    return notes;
  }

  millrace::FileTable open_table(const std::filesystem::path& file) const {
    return {file, file_column, {folder, millrace::image_extensions(), csv}};
  }

  /// The tables and the photos that follow `predict`.
  std::vector<example::InputFile> sources() const {
    std::vector<example::InputFile> all = files(inputs.empty() ? millrace::image_extensions() : table_extensions());
    for (const example::InputFile& file : all) {
      if (!inputs.empty() && !is_table(file.path))
        throw millrace::FileError(file.path,
                                  "the model also takes " + example::joined(inputs) + ", so give a CSV file");
    }
    return all;
  }

  static bool is_table(const std::filesystem::path& file) { return table_extensions().ending_of(file.string()) > 0; }

  example::ImageFlags images;
  example::ScalingFlags scaling;
  std::vector<std::string> inputs;
  std::vector<std::string> targets;
  int size = 64;
  int epochs = 30;
  int batch_size = 32;
  std::string file_column;
  std::string folder;
  millrace::CsvOptions csv;

 private:
  static millrace::Extensions table_extensions() { return {"csv", "tsv", "txt"}; }

  void take_from_model() {
    inputs = example::parts_of(saved_note("inputs"));
    targets = example::parts_of(saved_note("targets"));
    if (targets.empty()) throw millrace::FileError(weights, "photo_and_table did not save it");
    if (file_column.empty()) file_column = saved_note("files");
  }
};
