#pragma once

#include <filesystem>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/callbacks/watch.hpp>
#include <utility>

namespace millrace {

/// A checkpoint is saved when any of the three is due, and when the run ends. 0 turns one off.
struct CheckpointOptions {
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
  static Index position(const RunState& run) { return 2 * run.history.steps + (run.in_epoch ? 0 : 1); }
  bool is_due(const RunState& run) const;

  std::filesystem::path path_;
  CheckpointOptions options_;
  BestValidation best_;
  const CheckpointFolder* folder_ = nullptr;  // which the run keeps alive
  Index saved_at_ = -1;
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
