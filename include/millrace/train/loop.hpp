#pragma once

#include <cstdint>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/checkpoint/run_state.hpp>
#include <millrace/train/stepper.hpp>
#include <optional>
#include <utility>

namespace millrace::detail {

enum class Event : std::uint8_t { step, validation, epoch, pause };

/// The epochs and steps of one run.
class Loop {
 public:
  Loop(Stepper& stepper, RunState& run, FunctionRef<void(Event)> tell) : stepper_(stepper), run_(run), tell_(tell) {
    run.settle = [this] { collect(true); };
    run.share_out = [&stepper](FunctionRef<Tally(const Shard&)> own) { return stepper.share_out(own); };
    run.history.curve.reserve(most_curve_points);
  }

  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  [[gnu::cold]] void run_all() {
    tell_(Event::pause);
    announced_ = run_.history.validations.size();
    while (run_.in_epoch || (std::cmp_less(run_.history.epochs.size(), run_.options.epochs.value) && !must_stop())) {
      if (!run_epoch()) break;
    }
    run_.stop("finished the last epoch");
  }

  LoopProgress& progress() { return progress_; }

 private:
  bool must_stop() {
    if (run_.history.steps == run_.options.max_steps) run_.stop("reached max_steps");
    return run_.stopping();
  }

  /// False if it was cut short. What callbacks then do at its end is in no checkpoint, so a longer run can go on as
  /// if it had never stopped.
  bool run_epoch() {
    if (!run_.in_epoch) {
      run_.history.epochs.emplace_back();
      run_.in_epoch = true;
      progress_.epoch_loss = {};
    }
    if (!must_stop()) run_steps();
    collect(true);
    run_.history.loading = stepper_.loading_times();
    const bool whole = !run_.stopping() || run_.epoch().steps == run_.steps_per_epoch;
    if (run_.history.interrupted) return false;
    tell_(Event::epoch);
    announce_validation();
    if (!whole) return false;
    run_.in_epoch = false;
    tell_(Event::pause);
    return true;
  }

  void run_steps() {
    const Index epoch = to_index(run_.history.epochs.size()) - 1;
    Stopwatch elapsed;
    double waited = stepper_.seconds_waited();
    stepper_.start_epoch(epoch, run_.epoch().steps);
    while (const Index samples = stepper_.next()) {
      progress_.point = {run_.history.steps, epoch, run_.total_steps};
      progress_.factor = run_.options.schedule ? run_.options.schedule(progress_.point) : 1;
      const double rate = stepper_.submit(progress_.factor * run_.rate_factor);
      ++uncollected_;
      ++run_.history.steps;
      ++run_.epoch().steps;
      CurvePoint& point = curve_point_of(run_.history, run_.history.steps);
      collect(false, true);
      const double waited_before = std::exchange(waited, stepper_.seconds_waited());
      const auto add_to = [&, seconds = elapsed.seconds()](auto& figures) {
        figures.samples += samples;
        figures.learning_rate = rate;
        figures.seconds += seconds;
        figures.seconds_waiting += waited - waited_before;
      };
      add_to(run_.epoch());
      add_to(point);
      point.step = run_.history.steps;
      tell_(Event::step);
      announce_validation();
      must_stop();
      tell_(Event::pause);
      if (run_.stopping()) break;
      elapsed = {};
    }
  }

  void announce_validation() {
    if (std::exchange(announced_, run_.history.validations.size()) < run_.history.validations.size())
      tell_(Event::validation);
  }

  void collect(bool wait, bool just_submitted = false) {
    try {
      while (const std::optional<LossTotal> loss = stepper_.collect(wait)) {
        curve_point_of(run_.history, run_.history.steps - --uncollected_).loss += *loss;
        run_.batch_loss = loss->mean();
        if (run_.iterates) progress_.epoch_loss = {};
        run_.epoch().loss = (progress_.epoch_loss += *loss).mean();
        const double busy_before = std::exchange(run_.usage, stepper_.usage()).value_or(DeviceUsage{}).busy_seconds;
        if (run_.usage)
          run_.epoch().seconds_busy = run_.epoch().seconds_busy.value_or(0) + run_.usage->busy_seconds - busy_before;
      }
    } catch (const DivergenceError& error) {
      const Index epochs = std::ssize(run_.history.epochs);
      fail<DivergenceError>(
          "step ", run_.history.steps + 1 - uncollected_, ", in epoch ", epochs, ": ", error.what(), ". ",
          stepper_.blame(epochs - 1, run_.epoch().steps - uncollected_, just_submitted && uncollected_ == 1));
    }
  }

  Stepper& stepper_;
  RunState& run_;
  FunctionRef<void(Event)> tell_;
  LoopProgress progress_;
  Index uncollected_ = 0;
  std::size_t announced_ = 0;  // of the validations
};

}  // namespace millrace::detail
