#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "../common/mat_files.hpp"
#include "../common/predicting.hpp"
#include "../common/scaling_flags.hpp"
#include "../common/table_flags.hpp"

/// The rows from `first` up to, but not including, `end`.
struct Rows {
  millrace::Index first;
  millrace::Index end;
};

struct RowParts {
  Rows fit;
  Rows validation;
  Rows test;
};

struct Flags : example::TrainingFlags {
  static constexpr const char* about =
      "forecast FILE.csv: learns how some columns follow from earlier rows, and predicts them.\n"
      "forecast FILE.mat: the same, where --output and --input name vectors. With --variable, they name that\n"
      "struct's fields, or that matrix's columns, counted from 1; by default it predicts all but the inputs.";

  explicit Flags(example::CommandLine& line)
      : TrainingFlags(line, {0, "A:B",
                             "rows like those of --train, whose best iteration Levenberg-Marquardt keeps (default with "
                             "--patience: the last tenth of --train)",
                             "an iteration"}),
        scaling(line) {
    line.positional(files);
    line.flag("--learning-rate", "R", learning_rate,
              "trains by Adam at this highest rate, with an epoch for each iteration (default: Levenberg-Marquardt, "
              "which has no rate)");
    line.flag("--train", "A:B", train, "the rows to learn from, counted from 0 and without B");
    line.flag("--delays", "D", delays, "input delays 0 to D, and feedback delays 1 to D (default: 2)");
    line.flag("--hidden", "H", hidden, "tanh units (default: 10)");
    line.flag("--iterations", "N", iterations, "at most (default: 200)");
    line.toggle("--bayesian", bayesian, "regularises the weights, which helps on a short series");
    line.flag("--closed-loop", "STEPS", closed_loop,
              "then fine-tunes on free runs of this length, without validations");
    line.group("");
    line.flag("--output", "COLUMNS", outputs, "the names of the columns to predict, with commas between them");
    line.flag("--input", "COLUMNS", inputs, "those of the columns that drive them, if any");
    line.flag("--predictions", "CSV", predictions, "where to write those of --test (default: predictions.csv)");
    mat.add_to(line, "the matrix or the struct that holds the columns, in a MAT file");
    example::add_table_flags(line, table);
    report = "forecast.html";
  }

  void check(const example::CommandLine& line) {
    TrainingFlags::check(line);
    if (files.size() == 1 && !mat.variable.empty() && outputs.empty())
      outputs = example::parts_of(mat.columns_except(files[0], inputs));
    if (files.size() != 1 || outputs.empty())
      throw millrace::Error("give one FILE.csv or FILE.mat, --output, --train and --test; see --help");
    example::refuse(line, {reads_mat() ? "Table" : "MAT file"}, reads_mat() ? "on a MAT file" : "on a CSV file");
    if (learning_rate != 0) example::refuse(line, {"--bayesian"}, "with --learning-rate");
    if (learning_rate == 0) example::refuse(line, {"--keep-on-device"}, "without --learning-rate");
    example::check_predictions_file(predictions, files);
    table.columns = outputs;
    for (const std::string& name : inputs) {
      if (std::ranges::find(table.columns, name) != table.columns.end())
        throw millrace::Error("the column " + name + " is named twice");
      table.columns.push_back(name);
    }
  }

  /// The file's columns: first the outputs, and then the inputs.
  millrace::Tensor<double> read_table() const {
    return reads_mat() ? mat.columns(files[0], table.columns) : millrace::read_csv<double>(files[0], table);
  }

  /// The rows that the flags name, of a table with `count` rows. Unless a flag asks for validations, the validation's
  /// rows are the test's.
  RowParts rows(millrace::Index count) const {
    const Rows tested = rows_of("--test", test, count);
    RowParts parts{rows_of("--train", train, count), tested, tested};
    if (!validate.empty()) {
      parts.validation = rows_of("--validate", validate, count);
    } else if (patience) {
      parts.validation = {parts.fit.end - (parts.fit.end - parts.fit.first + 9) / 10, parts.fit.end};
      parts.fit.end = parts.validation.first;
    }
    return parts;
  }

  example::ScalingFlags scaling;
  std::vector<std::string> files;
  millrace::CsvOptions table{.allow_missing = true, .last_gaps = false};  // Gaps after its end do not change a series.
  example::MatFlags mat;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  std::string train;
  int delays = 2;
  int hidden = 10;
  int iterations = 200;
  int closed_loop = 0;
  bool bayesian = false;
  std::string predictions = "predictions.csv";

 private:
  bool reads_mat() const { return !mat.variable.empty() || example::is_mat_file(files[0]); }

  static Rows rows_of(const std::string& flag, const std::string& range, millrace::Index count) {
    Rows rows{-1, -1};
    char colon = 0;
    std::istringstream words(range);
    if (!(words >> rows.first >> colon >> rows.end) || colon != ':' || !words.eof() || rows.first < 0 ||
        rows.end <= rows.first) {
      throw millrace::Error(flag + " needs rows such as 0:500, counted from 0 and without the last, but is \"" + range +
                            '"');
    }
    if (rows.end > count)
      throw millrace::Error(flag + " is " + range + ", but the file has " + std::to_string(count) + " rows");
    return rows;
  }
};
