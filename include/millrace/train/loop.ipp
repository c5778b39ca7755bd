#pragma once

#include <iostream>
#include <limits>
#include <millrace/core/os/signals.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/train/closing.hpp>
#include <millrace/train/loop.hpp>
#include <millrace/train/progress.hpp>
#include <optional>
#include <utility>

namespace millrace::detail {

class Loop {
 public:
  explicit Loop(RunState& run) : stepper_(*run.parts.stepper), run_(run), printer_(std::cerr, run.options.progress) {
    run.settle = [this] {
      collect(true);
      warnings_.move_to(run_.history.warnings);
    };
    run.say = [this](const std::string& line) { printer_.print(line); };
  }

  [[gnu::cold]] void run_all() {
    Resources& resources = run_.history.resources = resources_of(*run_.parts.model);
    stepper_.describe(resources);
    run_.steps_per_epoch = stepper_.steps_per_epoch();
    run_.total_steps = total_steps();
    run_.history.curve.reserve(most_curve_points);
    stepper_.attach(run_);
    tell(Event::start);
    for (const auto& check : run_.parts.checks) check();
    if (run_.parts.identify) run_.parts.identity = run_.parts.identify(run_);
    tell(Event::pause);
    announced_ = run_.history.validations.size();
    while (run_.in_epoch || (std::cmp_less(run_.history.epochs.size(), run_.options.epochs.value) && !must_stop())) {
      if (!run_epoch()) break;
    }
    close();
    run_.stop("finished the last epoch");
    resources.device.notes = run_.parts.model->device_info().notes;
    stepper_.describe(resources);
    tell(Event::finish);
    notice_signal();
    warnings_.move_to(run_.history.warnings);
  }

 private:
  std::optional<Index> total_steps() const {
    const TrainOptions& options = run_.options;
    if (!run_.steps_per_epoch) return options.max_steps;
    const Index most = options.max_steps.value_or(std::numeric_limits<Index>::max());
    return options.epochs > most / *run_.steps_per_epoch ? most : options.epochs * *run_.steps_per_epoch;
  }

  void tell(Event event) {
    warnings_.move_to(run_.history.warnings);
    for (const Callback& callback : run_.parts.callbacks) callback.tell(callback.object, event, run_, nullptr);
    if (event == Event::start) printer_.on_start(run_);
    if (event == Event::step) printer_.on_step(run_);
    if (event == Event::validation) printer_.on_validation(run_);
    if (event == Event::epoch) printer_.on_epoch(run_);
    if (event == Event::finish) printer_.on_finish(run_);
  }

  bool must_stop() {
    if (run_.history.steps == run_.options.max_steps) run_.stop("reached max_steps");
    return run_.stopping();
  }

  void notice_signal() {
    const char* signal = run_.parts.stops_on_signal ? os::SignalWatch::received() : nullptr;
    if (signal == nullptr) return;
    run_.history.stop_reason = text("interrupted by ", signal);
    run_.history.interrupted = true;
  }

  /// Gives false if it leaves the epoch's callbacks to `close`.
  bool run_epoch() {
    if (!run_.in_epoch) {
      run_.history.epochs.emplace_back();
      run_.in_epoch = true;
      run_.progress.epoch_loss = {};
    }
    if (!must_stop()) run_steps();
    collect(true);
    run_.history.loading = stepper_.loading_times();
    if (run_.history.interrupted || (run_.stopping() && !epoch_is_complete(run_))) return false;
    const bool is_last = run_.stopping() || std::ssize(run_.history.epochs) == run_.options.epochs;
    if (is_last && needs_closing_validation(run_) && !validates_after_this_epoch(run_)) return false;
    tell(Event::epoch);
    announce_validation();
    run_.in_epoch = false;
    notice_signal();
    tell(Event::pause);
    return true;
  }

  /// Saves the last checkpoint, and then does what only a stop calls for: see closing.hpp.
  [[gnu::cold]] void close() {
    check_weights(run_);
    run_.closing = true;
    if (run_.parts.save_before_closing) run_.parts.save_before_closing();
    if (run_.history.interrupted) return;
    if (run_.in_epoch) tell(Event::epoch);
    if (needs_closing_validation(run_)) run_.parts.validation->validate();
    announce_validation();
    run_.in_epoch = run_.in_epoch && run_.stopping() && !epoch_is_complete(run_);
    notice_signal();
  }

  void run_steps() {
    const Index epoch = to_index(run_.history.epochs.size()) - 1;
    Stopwatch elapsed;
    double waited = stepper_.seconds_waited();
    stepper_.start_epoch(epoch, run_.epoch().steps);
    while (const Index samples = stepper_.next()) {
      run_.progress.point = {run_.history.steps, epoch, run_.total_steps};
      run_.progress.factor = run_.options.schedule ? run_.options.schedule(run_.progress.point) : 1;
      const double rate = stepper_.submit(run_.progress.factor * run_.rate_factor);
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
      tell(Event::step);
      announce_validation();
      notice_signal();
      must_stop();
      tell(Event::pause);
      if (run_.stopping()) break;
      elapsed = {};
    }
  }

  void announce_validation() {
    if (std::exchange(announced_, run_.history.validations.size()) < run_.history.validations.size())
      tell(Event::validation);
  }

  void collect(bool wait, bool just_submitted = false) {
    try {
      while (const std::optional<LossTotal> loss = stepper_.collect(wait)) {
        curve_point_of(run_.history, run_.history.steps - --uncollected_).loss += *loss;
        run_.batch_loss = loss->mean();
        if (run_.iterates) run_.progress.epoch_loss = {};
        run_.epoch().loss = (run_.progress.epoch_loss += *loss).mean();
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
  WarningLog warnings_;
  ProgressPrinter printer_;
  Index uncollected_ = 0;      // steps whose losses have not arrived yet
  std::size_t announced_ = 0;  // validations that the callbacks have heard of
};

MILLRACE_API void check_weights(const RunState& run) {
  const std::string tensor = run.history.steps > 0 ? first_non_finite_tensor(*run.parts.model) : std::string();
  if (tensor.empty()) return;
  fail<DivergenceError>("step ", run.history.steps, " left a NaN or an infinity in ", tensor,
                        "; try a lower learning rate, clipping or scaled inputs");
}

MILLRACE_API History run_loop(RunState& run) {
  Loop loop(run);
  loop.run_all();
  run.parts.model->release_memory();
  return std::move(run.history);
}

}  // namespace millrace::detail
