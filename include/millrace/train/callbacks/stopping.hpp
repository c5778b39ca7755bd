#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <millrace/core/os/signals.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/callbacks/watch.hpp>
#include <type_traits>
#include <vector>

// Callbacks that end a run or slow it down.
namespace millrace {

struct EarlyStopOptions {
  Extent patience = 5;  ///< validations with no improvement; 0 never stops
  Watch watch{};
  bool restore_best = true;  ///< the model ends as it was at its best validation
};

/// The callback that `stop_early` and `restore_best` make.
class EarlyStop {
 public:
  /// `name` is what a checkpoint has its state under.
  explicit EarlyStop(const EarlyStopOptions& options, std::string name = "early stopping")
      : options_(options), name_(std::move(name)), record_(options.watch) {
    detail::check_option(options.patience >= 0, "the patience", options.patience, "at least 0");
  }

  void on_start(const RunState& /*run*/) {
    record_.reset();
    best_.clear();
  }

  void on_step(const RunState& run) const {
    detail::check_validated(run, options_.patience > 0 ? "stop_early" : "restore_best");
  }

  void on_validation(auto& run) {
    if (record_.update(run.history) && options_.restore_best) {
      best_.clear();
      for (const ParameterInfo& info : run.model.parameters().table())
        best_.push_back(detail::converted<double>(run.model.parameters().read(info.name)));
    }
    stop_if_stale(run);
  }

  void on_checkpoint(auto& run, Archive& archive) {
    record_.exchange(archive, name_);
    const ParameterTable& table = run.model.parameters().table();
    if (archive.restoring() && archive.has(name_ + '/' + table[0].name)) best_.resize(table.size());
    for (std::size_t i = 0; i < best_.size(); ++i) archive(name_ + '/' + table[i].name, best_[i]);
    if (archive.restoring()) stop_if_stale(run);
  }

  void on_finish(auto& run) const {
    using T = typename std::remove_reference_t<decltype(run.model)>::Scalar;
    for (std::size_t i = 0; i < best_.size(); ++i)
      run.model.parameters().write(run.model.parameters().table()[i].name, detail::converted<T>(best_[i]));
    if (best_.empty() || record_.step == run.history.steps) return;
    run.say(detail::text("the model is that of step ", record_.step, ", whose validation ", record_.measure(), " was ",
                         detail::significant(record_.best, 4)));
  }

 private:
  void stop_if_stale(RunState& run) const {
    if (options_.patience == 0 || record_.waited < options_.patience) return;
    run.stop(
        detail::text("the validation ", record_.measure(), " has not improved in ", record_.waited, " validations"));
  }

  EarlyStopOptions options_;
  std::string name_;
  detail::Record record_;
  std::vector<Tensor<double>> best_;
};

/// Stops when the validations no longer improve, and gives back the best model.
inline EarlyStop stop_early(const EarlyStopOptions& options = {}) { return EarlyStop(options); }

/// Trains to the end, and gives back the best model.
inline EarlyStop restore_best(const Watch& watch = {}) { return EarlyStop({0, watch}); }

struct PlateauOptions {
  Extent patience = 2;  ///< validations with no improvement before each cut
  double factor = 0.1;
  double min_factor = 0;  ///< the cuts together go no lower
  Watch watch{};
};

/// The callback that `reduce_on_plateau` makes.
class Plateau {
 public:
  explicit Plateau(const PlateauOptions& options) : options_(options), record_(options.watch) {
    detail::check_option(options.patience > 0, "the patience", options.patience, "positive");
    detail::check_option(options.factor > 0 && options.factor < 1, "a plateau's factor", options.factor,
                         "between 0 and 1");
  }

  void on_start(const RunState& /*run*/) { record_.reset(); }
  static void on_step(const RunState& run) { detail::check_validated(run, "reduce_on_plateau"); }

  void on_validation(RunState& run) {
    record_.update(run.history);
    if (record_.waited < options_.patience || run.rate_factor <= options_.min_factor) return;
    record_.waited = 0;
    run.rate_factor = std::max(run.rate_factor * options_.factor, options_.min_factor);
    run.say(detail::text("on a plateau: the learning rate is now ", detail::significant(run.rate_factor, 3),
                         " of the schedule's"));
  }

  void on_checkpoint(const RunState& /*run*/, Archive& archive) {
    archive.require("the rule for plateaus", detail::text("a factor of ", options_.factor, " after ", options_.patience,
                                                          ", down to ", options_.min_factor));
    record_.exchange(archive, "plateaus");
  }

 private:
  PlateauOptions options_;
  detail::Record record_;
};

/// Cuts the learning rate when the validations no longer improve.
inline Plateau reduce_on_plateau(const PlateauOptions& options = {}) { return Plateau(options); }

/// The callback that `time_budget` makes.
class TimeBudget {
 public:
  explicit TimeBudget(double seconds) : seconds_(seconds) {
    detail::check_option(seconds >= 0, "the time budget", seconds, "at least 0");
  }

  void on_start(const RunState& /*run*/) { elapsed_ = {}; }

  void on_step(RunState& run) const {
    if (elapsed_.seconds() >= seconds_) run.stop("used up its time budget");
  }

 private:
  double seconds_;
  detail::Stopwatch elapsed_;
};

/// Stops after this long. A resumed run gets the whole time again, as a new job on a cluster does.
inline TimeBudget time_budget(double seconds) { return TimeBudget(seconds); }

/// The callback that `stop_on_signal` makes.
struct SignalStop {
  static void on_start(RunState& run) { hold_on_every_rank(run.held); }

  /// A scheduler signals all the ranks, and they must last until the first has saved.
  static void hold_on_every_rank(std::vector<std::shared_ptr<const void>>& held) {
    held.push_back(std::make_shared<const detail::os::SignalWatch>());
  }

  static void on_step(RunState& run) {
    if (const char* signal = detail::os::SignalWatch::received()) {
      run.stop(detail::text("interrupted by ", signal));
      run.history.interrupted = true;
    }
  }
};

/// On SIGINT or SIGTERM, the run finishes its step, saves any checkpoint, and returns with `history.interrupted`
/// set. A second signal ends the process. The earlier handlers come back when `train` returns.
inline SignalStop stop_on_signal() { return {}; }

}  // namespace millrace
