#pragma once

#include <optional>
#include <string>

#include "../common/classifying_flags.hpp"
#include "../common/mat_files.hpp"

struct Flags : example::ClassifyingFlags {
  static constexpr const char* about =
      "usage: classify_signals FOLDER --rows R --columns C [FLAGS]\n"
      "       classify_signals FOLDER --variable NAME [--window N] [FLAGS]\n"
      "       classify_signals predict {FILE | FOLDER}... {--rows R --columns C | --variable NAME} --weights FILE\n"
      "Trains on the little-endian int16 files, or the MAT files, under FOLDER, which has a subfolder for each class.\n"
      "If no MAT file is in a subfolder, each file is a class.";

  explicit Flags(example::CommandLine& line) : ClassifyingFlags(line) {
    line.flag("--window", "N", window,
              "cuts MAT recordings into samples of N steps (default: 1024 if a class has only one recording)");
    line.group("");
    line.flag("--rows", "R", rows, "rows in a file, which become channels");
    line.flag("--columns", "C", columns, "values in a row");
    line.flag("--extension", "EXT", extension,
              "takes only these files of a folder (default: all, or .mat with --variable)");
    mat.add_to(line, "the recording in each MAT file, such as s.x or '*_time'; several, with commas, are channels");
  }

  void check(const example::CommandLine& line) {
    ClassifyingFlags::check(line);
    if (!mat.variable.empty()) {
      if (extension.empty()) extension = ".mat";
      return example::refuse(line, {"--rows", "--columns"}, "with --variable");
    }
    example::refuse(line, {"--channels", "--window"}, "without --variable");
    if (rows <= 0 || columns <= 0)
      throw millrace::Error("give the files' size as --rows R --columns C, or for MAT files --variable NAME");
  }

  int rows = 0;
  int columns = 0;
  std::string extension;
  example::MatFlags mat;
  std::optional<int> window;
};
