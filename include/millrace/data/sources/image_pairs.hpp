#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/data/sources/file_pairs.hpp>
#include <millrace/data/sources/image_folder.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// See `image_files`.
template <Element T>
class Images {
 public:
  explicit Images(const std::filesystem::path& folder, const ImageOptions& reading = {})
      : files_(std::make_shared<const FileList>(folder, image_extensions(reading))), reader_{reading} {}

  std::size_t size() const { return files_->size(); }

  Tensor<T> read(std::size_t index, const ReadContext& context = {}) const {
    check_index(index, size());
    return reader_.recycling((*files_)[index], context);
  }

  std::string name(std::size_t index) const { return files_->name(index); }
  const FileList& files() const { return *files_; }

 private:
  std::shared_ptr<const FileList> files_;
  ImageReader<T> reader_;
};

/// Reads the targets of `image_pairs`.
struct TargetImageReader {
  ImageOptions options;

  Tensor<float> operator()(const std::filesystem::path& file) const {
    return read_image<float>({.bytes = {}, .file = file, .options = options, .is_target = true});
  }
};

/// Images, each with a file of the same name in another folder. `Targets` reads those.
template <class T, class Targets>
class PairedImages {
 public:
  PairedImages(const std::filesystem::path& inputs, const std::filesystem::path& targets, const Suffixes& suffixes,
               const ImageOptions& reading, Targets read_target)
      : pairs_(std::make_shared<const FilePairs>(inputs, targets, image_extensions(reading), suffixes)),
        reader_{reading},
        targets_(std::move(read_target)) {}

  std::size_t size() const { return files().size(); }

  auto read(std::size_t index, const ReadContext& context = {}) const {
    check_index(index, size());
    Sample sample{reader_.recycling(files()[index], context), targets_(pairs_->target(index))};
    pairs_->check_same_size(index, sample.input.shape(), sample.target.shape(), sample.target.shape().rank() == 3);
    return sample;
  }

  std::string name(std::size_t index) const { return files().name(index); }
  std::vector<std::string> class_names() const { return class_names_of(targets_); }

  /// The inputs, in natural order.
  const FileList& files() const { return pairs_->inputs; }

  /// The entries of both folders that are in no pair, each with the reason why it was left out.
  const std::vector<SkippedFile>& skipped() const { return pairs_->skipped; }

 private:
  std::shared_ptr<const FilePairs> pairs_;
  ImageReader<T> reader_;
  Targets targets_;
};

}  // namespace detail

/// The images under a folder, with no classes: its items are tensors, for patches and restoration pairs.
template <Element T = std::uint8_t>
auto image_files(const std::filesystem::path& folder, const ImageOptions& reading = {}) {
  return detail::Images<T>(folder, reading);
}

/// Images paired by name with target images, which may be a whole number of times as large. The targets are
/// floats: from 0 to 1 for `uint8` and `uint16` files, as a model's scaled input is, and otherwise the stored values.
template <Element T = std::uint8_t>
auto image_pairs(const std::filesystem::path& inputs, const std::filesystem::path& targets,
                 const Suffixes& suffixes = {}, const ImageOptions& reading = {}) {
  detail::TargetImageReader read_target{reading};
  read_target.options.rescale = true;
  return detail::PairedImages<T, detail::TargetImageReader>(inputs, targets, suffixes, reading, std::move(read_target));
}

}  // namespace millrace
