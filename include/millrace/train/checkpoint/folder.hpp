#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <memory>
#include <millrace/core/os/lock.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/train/checkpoint/checkpoint_archive.hpp>
#include <millrace/train/checkpoint/serialize_run.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A run's folder, which is locked against other runs while this object lives.
class CheckpointFolder {
 public:
  /// It fails now if saving would fail later for want of a folder or a permission.
  explicit CheckpointFolder(std::filesystem::path path)
      : path_(os::made_folder(std::move(path))), lock_(path_ / ".lock") {
    if (!lock_.held()) fail_file(path_, "another run is using it; give each run a folder of its own");
    os::check_can_write(file_for(0));
  }

  const std::filesystem::path& path() const { return path_; }

  /// Restores the run from the newest checkpoint that is whole, if there is any.
  void resume(RunState& run) const {
    const std::vector<Index> steps = saved_steps();
    std::string first_fault;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      std::string fault;
      const std::unique_ptr<SafetensorsFile> file = open(file_for(*step), fault);
      if (!file) {
        warn("checkpoint-damaged", fault, "; trying the checkpoint before it");
        if (first_fault.empty()) first_fault = fault;
        continue;
      }
      for (const bool restoring : {false, true}) {
        CheckpointArchive archive(*file, restoring);
        serialize_run(archive, run);
      }
      for (auto damaged = steps.rbegin(); damaged != step; ++damaged)
        rename(file_for(*damaged), file_for(*damaged) += ".damaged");
      return run.say(text("resuming from ", file->path(), ", after step ", run.history.steps));
    }
    if (!steps.empty())
      fail_file(path_, "none of its checkpoints is whole (", first_fault, "); empty it to start afresh");
  }

  /// Saves a checkpoint. Older ones are removed only once the new one is safe.
  void save(RunState& run, Index keep) const {
    CheckpointArchive archive;
    serialize_run(archive, run);
    archive.write(file_for(run.history.steps), model_metadata(*run.parts.model));
    const std::vector<Index> steps = saved_steps();
    std::error_code ignored;
    for (Index i = 0; i < std::ssize(steps) - keep; ++i) remove(file_for(steps[to_size(i)]), ignored);
    for (const std::string& name : names()) {  // what a killed run left
      if (name.ends_with(".partial") && (name.starts_with("step-") || name.starts_with("best.")))
        remove(path_ / name, ignored);
    }
  }

 private:
  std::filesystem::path file_for(Index step) const { return path_ / text("step-", step, ".checkpoint"); }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    std::error_code error;
    for (std::filesystem::directory_iterator next(path_, error), end; !error && next != end; next.increment(error))
      all.push_back(utf8(next->path().filename()));
    if (error) fail_file(path_, "cannot list it: ", error.message());
    return all;
  }

  /// In rising order.
  std::vector<Index> saved_steps() const {
    std::vector<Index> steps;
    for (const std::string& name : names()) {
      Index step = 0;
      if (name.starts_with("step-")) std::from_chars(name.data() + 5, name.data() + name.size(), step);
      if (name == utf8(file_for(step).filename()))
        steps.insert(std::lower_bound(steps.begin(), steps.end(), step), step);
    }
    return steps;
  }

  /// Gives null for a damaged file. It throws for a file that cannot be read at all, or is of a newer format.
  static std::unique_ptr<SafetensorsFile> open(const std::filesystem::path& path, std::string& fault) {
    if (const std::string cause = fault_at_start(path); !cause.empty()) {
      fault = text(path, ": ", cause);
      return nullptr;
    }
    std::vector<std::byte> bytes = os::read_file(path);
    std::unique_ptr<SafetensorsFile> file;
    try {
      file = std::make_unique<SafetensorsFile>(std::move(bytes), path);
    } catch (const FileError& error) {
      fault = error.what();
      return nullptr;
    }
    if (file->metadata("format") == checkpoint_format) check_version(*file, checkpoint_format_version);
    if (file->metadata("checksum") == model_checksum(file->tensors(), file->metadata())) return file;
    fault = text(path, ": its contents do not match its checksum");
    return nullptr;
  }

  std::filesystem::path path_;
  os::FileLock lock_;
};

}  // namespace millrace::detail
