#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/image.hpp>
#include <optional>
#include <string>
#include <vector>

#include "output_files.hpp"
#include "parts.hpp"
#include "unit_images.hpp"

// The folders that super_resolve reads and writes.
namespace example {

/// A datastore of the lumas of the images under a folder.
struct Lumas {
  millrace::FileList files;
  ImageFlags flags;

  std::size_t size() const { return files.size(); }
  millrace::Tensor<float> read(std::size_t index) const { return UnitImage(files[index], flags).luma(); }
  std::string name(std::size_t index) const { return files.name(index); }
};

/// Reads every image once, so that a bad one is found before the work.
inline Lumas read_lumas(const std::string& folder, const ImageFlags& images, bool skip_bad) {
  Lumas lumas{millrace::FileList(folder, millrace::image_extensions()), images};
  std::vector<bool> is_good(lumas.size(), true);
  struct Probe {  // `check_datastore` takes samples that have a target.
    const Lumas* lumas;

    std::size_t size() const { return lumas->size(); }
    std::string name(std::size_t index) const { return lumas->name(index); }
    millrace::Sample<millrace::Tensor<float>, int> read(std::size_t index) const { return {lumas->read(index), 0}; }
  };
  const millrace::DatastoreReport report = millrace::check_datastore(Probe{&lumas});
  refuse_or_list(report, skip_bad);
  for (const auto& bad : report.bad) is_good[bad.index] = false;
  lumas.files.keep_if([&](std::size_t index) -> bool { return is_good[index]; }, "it cannot be read");
  return lumas;
}

struct LumaParts {
  Lumas fit;
  Lumas validation;  ///< It is the same as `fit`, unless a flag asks for validations.
  std::optional<Lumas> test{};
};

inline LumaParts read_luma_parts(const PredictingFlags& flags, const ImageFlags& images) {
  const auto open = [&](const std::string& folder) { return read_lumas(folder, images, flags.skip_bad); };
  const Lumas all = open(flags.arguments[1]);
  LumaParts parts{all, flags.validate.empty() ? all : open(flags.validate), open_given(flags.test, open)};
  if (!flags.patience || !flags.validate.empty()) return parts;
  if (all.size() < 2)
    throw millrace::DataError("there are too few images to hold some out; give a validation set with --validate");
  parts.fit.files.keep_if([](std::size_t index) { return index % 10 != 0; }, "it is held out");
  parts.validation.files.keep_if([](std::size_t index) { return index % 10 == 0; }, "it is trained on");
  return parts;
}

struct ImageJob {
  std::filesystem::path input;
  std::filesystem::path output;
};

/// Pairs two files, or each image under a folder with its place under another. There, an array stays an array, and any
/// other image becomes a PNG.
inline std::vector<ImageJob> image_jobs(const std::filesystem::path& source, const std::filesystem::path& target) {
  if (!is_directory(source)) return {{source, target}};
  std::vector<InputFile> files = files_at(source, millrace::image_extensions());
  for (InputFile& file : files) {
    if (file.relative.extension() != ".npy") file.relative.replace_extension(".png");
  }
  const std::vector<std::filesystem::path> outputs = output_files(files, target);
  std::vector<ImageJob> jobs(files.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i] = {files[i].path, outputs[i]};
  return jobs;
}

}  // namespace example
