#pragma once

#include <filesystem>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/callbacks/watch.hpp>
#include <optional>
#include <utility>

namespace millrace {

/// When `checkpoint_to` saves, and what it keeps. A checkpoint is saved when any of the three intervals is up, and when
/// the run ends. 0 turns an interval off.
struct CheckpointOptions {
  /// These three are the intervals between checkpoints, in steps, in epochs and by the clock.
  Extent every_steps = 0;
  Extent every_epochs = 1;
  double every_seconds = 600;
  Extent keep = 3;  ///< the newest ones
  Watch best{};     ///< with validation, the best model so far is kept too, as "best.safetensors"
};

namespace detail {

class CheckpointFolder;

/// The callback that `checkpoint_to` makes.
class Checkpoints {
 public:
  Checkpoints(std::filesystem::path folder, const CheckpointOptions& options);

  void on_start(RunState& run);
  void on_validation(const RunState& run);
  void on_pause(RunState& run);
  void on_checkpoint(const RunState& run, Archive& archive);

 private:
  /// What tells one checkpoint of a run from another.
  struct Position {
    Index steps;
    bool in_epoch;
    bool finished;
    bool holds_best_model;

    bool operator==(const Position&) const = default;
  };

  static Position position(const RunState& run);
  bool is_due(const RunState& run) const;
  void save_if_new(RunState& run);
  std::filesystem::path best_file() const;

  /// A closing validation may replace the best model's file, so the checkpoint before it holds a copy of that file.
  void serialize_best_file(const RunState& run, Archive& archive);

  std::filesystem::path path_;
  CheckpointOptions options_;
  BestValidation best_;
  const CheckpointFolder* folder_ = nullptr;  // which the run keeps alive
  std::optional<Position> saved_at_;          // empty until the first pause
  bool restored_best_file_ = false;
  Stopwatch since_;
};

}  // namespace detail

/// A callback that saves the run in a folder, and carries it on from there when the same program runs again, to
/// the same bytes. A folder that holds another run, or is in use, is refused. More epochs or steps extend a run.
inline detail::Checkpoints checkpoint_to(std::filesystem::path folder, const CheckpointOptions& options = {}) {
  return {std::move(folder), options};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/callbacks/checkpoints.ipp>
#endif
