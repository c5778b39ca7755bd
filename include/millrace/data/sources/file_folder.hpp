#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/data/sources/labelled_files.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <mutex>
#include <utility>

namespace millrace {

namespace detail {

/// A folder of files, each read by a function: see `file_folder`. Copies share the list and the reader.
template <class Reader>
class FileFolder {
  static_assert(std::invocable<Reader&, const std::filesystem::path&>,
                "millrace: a folder's reader must take a `const std::filesystem::path&`");
  using Contents = std::invoke_result_t<Reader&, const std::filesystem::path&>;
  static constexpr bool labelled = !is_sample<Contents>;
  static_assert(!labelled || is_sample_side<Contents>,
                "millrace: a folder's reader must give a Tensor, a std::tuple of them, or a whole Sample");

 public:
  /// Internal. See `file_folder`.
  FileFolder(const std::filesystem::path& folder, const Extensions& extensions, Reader reader,
             const FolderOptions& options)
      : shared_(std::make_shared<Shared>(LabelledFiles(folder, extensions, options, labelled), std::move(reader))),
        serial_(!options.thread_safe || !std::invocable<const Reader&, const std::filesystem::path&>) {}

  std::size_t size() const { return files().size(); }

  auto read(std::size_t index, [[maybe_unused]] const ReadContext& context = {}) const {
    return sample(index, [&](const std::filesystem::path& file) {
      if constexpr (requires { shared_->reader.recycling(file, context); }) {
        return shared_->reader.recycling(file, context);
      } else {
        return shared_->reader(file);
      }
    });
  }

  /// For a crop that follows: the reader may then decode only the region that `choose(height, width)` gives.
  auto read_region(std::size_t index, const ReadContext& context, const auto& choose) const
    requires requires(const Reader reader) { reader.region(std::filesystem::path(), context, choose); }
  {
    return sample(index,
                  [&](const std::filesystem::path& file) { return shared_->reader.region(file, context, choose); });
  }

  int label(std::size_t index) const
    requires labelled
  {
    check_index(index, size());
    return shared_->list.labels[index];
  }

  std::string name(std::size_t index) const { return files().name(index); }
  const std::vector<std::string>& class_names() const { return shared_->list.class_names; }

  /// The file of each sample, in the samples' order.
  const FileList& files() const { return shared_->list.files; }

  /// The entries of the folder that are not samples, each with the reason why it was left out.
  const std::vector<SkippedFile>& skipped() const { return files().skipped(); }

 private:
  struct Shared {
    Shared(LabelledFiles files, Reader function) : list(std::move(files)), reader(std::move(function)) {}

    LabelledFiles list;
    Reader reader;
    std::mutex mutex;
  };

  auto sample(std::size_t index, const auto& read_file) const {
    check_index(index, size());
    const auto turn = serial_ ? std::unique_lock(shared_->mutex) : std::unique_lock<std::mutex>();
    if constexpr (labelled) {
      return Sample{read_file(files()[index]), label(index)};
    } else {
      return read_file(files()[index]);
    }
  }

  std::shared_ptr<Shared> shared_;
  bool serial_;
};

}  // namespace detail

/// The files under `folder` that have one of `extensions`. `reader(path)` gives a file's `Tensor`, which
/// is paired with its class, or a whole `Sample`. It may capture. A `mutable` one is called by one thread at a time.
template <class Reader>
detail::FileFolder<Reader> file_folder(const std::filesystem::path& folder, const Extensions& extensions, Reader reader,
                                       const FolderOptions& options = {}) {
  return {folder, extensions, std::move(reader), options};
}

}  // namespace millrace
