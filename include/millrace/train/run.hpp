#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <millrace/core/type_list.hpp>
#include <millrace/optim/clipping.hpp>
#include <millrace/optim/schedules.hpp>
#include <millrace/train/history.hpp>
#include <millrace/train/stepper.hpp>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// What `train` takes, and what it shows its callbacks.
namespace millrace {

/// How `train` reports on standard error.
enum class Progress : std::uint8_t {
  automatic,  ///< a bar on a terminal, and lines elsewhere
  bar,
  lines,  ///< one for each epoch, and one a minute within a long one
  silent,
};

namespace detail {

/// Stands for an option that other libraries take among their training options, so that the compiler says where it
/// goes.
struct OptionOfRule {
  OptionOfRule() = default;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr OptionOfRule(Number /*value*/) {  // NOLINT(*-explicit-*)
    static_assert(
        never<Number>,
        "millrace: the learning rate, the weight decay and the momentum are options of the update rule, as in "
        "train(model, data, loss, Adam{.learning_rate = 1e-3}, {.epochs = 5})");
  }
};

}  // namespace detail

/// How long `train` runs, and how it forms its batches. The learning rate is an option of the update rule.
struct TrainOptions {
  Extent epochs = 1;                        ///< the passes over the datastore
  Extent batch_size = 32;                   ///< the samples behind each update
  Schedule schedule = constant_schedule();  ///< the factor on the learning rate at each step
  Clipping clipping{};                      ///< such as `clip_global_norm(1)`; by default none
  std::optional<Index> max_steps{};         ///< ends the run early, inside an epoch if need be
  /// These two are as in `LoaderOptions`.
  Shuffle shuffle = Shuffle::every_epoch;
  LastBatch last_batch = LastBatch::keep;
  std::optional<int> loader_threads{};      ///< see `LoaderOptions::threads`
  std::optional<int> loader_depth{};        ///< see `LoaderOptions::depth`
  Progress progress = Progress::automatic;  ///< what is printed to standard error
  bool keep_on_device = false;  ///< on a GPU, read the data once, hold it there, and crop and augment it there
  Extent accumulation = 1;      ///< each batch goes through in this many parts, whose gradients add up, to save memory
  /// For data that is too large to keep on a GPU: upload each sample undistorted, and do the closing `augment` there.
  bool augment_on_device = false;

  /// Batches sequences of similar lengths together: see `LoaderOptions::group_by_length`.
  bool group_by_length = true;

  /// Cuts each batch of sequences into windows of this many steps, with an update after each. The recurrent layers'
  /// state goes on from one window to the next, and the gradient does not. A batch still counts as one step of the run.
  std::optional<Index> window{};

  /// Internal. These three exist so that setting one is a compile error that points to the update rule.
  detail::OptionOfRule learning_rate{};
  detail::OptionOfRule weight_decay{};
  detail::OptionOfRule momentum{};
};

namespace detail {

class AnyDatastore;
struct RunIdentity;

enum class Event : std::uint8_t { start, step, validation, epoch, pause, finish, checkpoint };

/// One entry of the table that `train` makes of its callbacks. Only `Event::checkpoint` comes with an archive.
struct Callback {
  const void* object;
  void (*tell)(const void* object, Event event, RunState& run, Archive* archive);
};

/// A measure that a run's validations will have.
struct MeasureInfo {
  std::string name;
  std::optional<bool> higher_is_better;
};

/// What `validate_on` tells the loop and the other callbacks before the first step.
struct ValidationPlan {
  std::vector<MeasureInfo> measures{};
  Index every_epochs = 0;  // 0 if epochs do not count
  std::function<void()> validate{};
};

/// What a run is made of, without the types.
struct RunParts {
  AnyModel* model = nullptr;
  const AnyDatastore* data = nullptr;
  Stepper* stepper = nullptr;
  std::span<const Callback> callbacks{};

  // These two are for checkpoints, and are set only if a callback has `on_pause`. The loop calls the first after
  // `on_start`, and keeps its result in the second.
  std::function<std::shared_ptr<const RunIdentity>(const RunState&)> identify{};
  std::shared_ptr<const RunIdentity> identity{};

  // Callbacks set the rest in `on_start`.
  std::optional<ValidationPlan> validation{};
  std::vector<std::function<void()>> checks{};  // The loop calls them once all the callbacks have started.
  std::function<void()> save_before_closing{};
  bool stops_on_signal = false;
};

/// The loop's own state, which a checkpoint holds too.
struct LoopProgress {
  LossTotal epoch_loss{};
  SchedulePoint point{};        // of the last step
  double factor = 1;            // that the schedule gave for the last step
  std::string finish_reason{};  // set by `RunState::finish`
};

}  // namespace detail

/// The state of a run, apart from its model.
struct RunState {
  const TrainOptions& options;             ///< as `train` got them
  std::optional<Index> steps_per_epoch{};  ///< unknown for a stream
  std::optional<Index> total_steps{};      ///< of the whole run, if that is known
  History history{};                       ///< its last epoch is the one in progress
  bool in_epoch = false;                   ///< false once that epoch has had all its steps and its `on_epoch`
  double batch_loss = 0;                   ///< of the last step whose result has arrived
  double rate_factor = 1;                  ///< on top of the schedule's. A callback may change it.
  std::optional<DeviceUsage> usage{};      ///< on a GPU, over this call of `train`

  /// Internal. The last checkpoint is saved, so a resumed run will know nothing of what happens from here on.
  bool closing = false;
  /// A solver is at work: there is one epoch, and each step is an iteration over all the samples.
  bool iterates = false;
  /// Internal. What callbacks hold for as long as the run lasts, however it ends.
  std::vector<std::shared_ptr<const void>> held{};

  /// A GPU runs a few steps behind the loop, and so do the losses. This waits until they have all arrived.
  std::function<void()> settle{};
  /// Prints a line among those of the progress. A callback may replace it, to take the lines itself.
  std::function<void(const std::string&)> say{};

  /// Internal.
  detail::RunParts parts{};
  /// Internal.
  detail::LoopProgress progress{};

  /// The record of the latest epoch. One must have started.
  EpochRecord& epoch() { return history.epochs.back(); }
  const EpochRecord& epoch() const { return history.epochs.back(); }

  /// Ends this call of `train` before its next step. It is a pause: with checkpoints, the next launch carries on. The
  /// epoch's and the run's callbacks are still called.
  void stop(std::string reason) {
    if (!stopping()) history.stop_reason = reason.empty() ? "a callback stopped it" : std::move(reason);
  }

  /// Like `stop`, but ends the run for good: a launch that resumes from its checkpoint takes no further step.
  void finish(std::string reason) {
    if (reason.empty()) reason = "a callback finished it";
    if (closing || !progress.finish_reason.empty()) return stop(std::move(reason));
    history.stop_reason = progress.finish_reason = std::move(reason);
  }

  /// Whether the run has a reason to stop, so that it will take no further step.
  bool stopping() const { return !history.stop_reason.empty(); }
};

/// What a callback gets. A callback is an object with any of these, each taking a `Run&` (write `auto&`):
///
/// - `on_start`, before any checkpoint is restored, and `on_finish`;
/// - `on_step` and `on_epoch`, and after either of them `on_validation` if there was one;
/// - `on_pause`, after those and once before the first step: all other callbacks are then up to date.
///
/// They are called in the order in which `train` got them. One with state to resume also has `on_checkpoint(run,
/// archive)`. With replicas, only rank 0 calls them.
template <class Model, class Loss>
struct Run : RunState {
  Model& model;      ///< the one that is being trained, with its live weights
  const Loss& loss;  ///< as `train` got it
};

}  // namespace millrace
