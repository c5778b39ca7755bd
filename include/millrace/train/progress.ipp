#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/os/terminal.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/train/progress.hpp>

namespace millrace {

MILLRACE_API std::string detail::duration_text(double seconds) {
  if (seconds < 59.95) return fixed(seconds, 1) + " s";
  const auto whole = static_cast<Index>(std::round(std::min(seconds, 1e12)));
  const auto two_digits = [](Index value) { return digits(100 + value % 60).substr(1); };
  return (whole < 3600 ? digits(whole / 60) : text(whole / 3600, ':', two_digits(whole / 60))) + ':' +
         two_digits(whole);
}

MILLRACE_API ProgressPrinter::ProgressPrinter(std::ostream& out, Progress style) : out_(&out), style_(style) {
  if (style == Progress::automatic) style_ = detail::os::errors_go_to_terminal() ? Progress::bar : Progress::lines;
}

MILLRACE_API ProgressPrinter::~ProgressPrinter() {
  if (bar_width_ > 0) *out_ << '\n';
}

MILLRACE_API void ProgressPrinter::on_start(const RunState& run) {
  running_ = quiet_ = {};
  steps_here_ = 0;
  notes_shown_ = run.history.resources.device.notes;
  print(to_string(run.history.resources));
}

MILLRACE_HOT_API void ProgressPrinter::on_step(const RunState& run) {
  ++steps_here_;
  if (style_ == Progress::bar && (bar_width_ == 0 || quiet_.seconds() > 0.1)) draw_bar(run);
  if (style_ == Progress::lines && quiet_.seconds() > 60) print(heading(run) + "  " + figures(run) + time_left(run));
}

MILLRACE_HOT_API void ProgressPrinter::on_validation(const RunState& run) {
  if (shown_ != run.history.steps && (!run.iterates || (style_ == Progress::lines && quiet_.seconds() > 1)))
    print(detail::text("step ", run.history.steps, scores(run)));
}

MILLRACE_API void ProgressPrinter::on_epoch(const RunState& run) {
  const EpochRecord& epoch = run.epoch();
  std::string line = detail::text(heading(run), "  ", figures(run), "  ", detail::duration_text(epoch.seconds));
  if (epoch.seconds_waiting > 0.1 * epoch.seconds) {
    line += detail::text(" (", detail::fixed(100 * epoch.seconds_waiting / epoch.seconds, 0), "% waiting for data)");
  }
  const std::vector<ValidationRecord>& validations = run.history.validations;
  if (!validations.empty() && validations.back().step == run.history.steps && shown_ != run.history.steps)
    line += scores(run);
  print(line);
  if (!advised_ && epoch.seconds_waiting > 0.1 * epoch.seconds && epoch.seconds_waiting > 0.1) {
    print("note: " + run.history.loading.advice(run.history.resources.loader_threads));
    advised_ = true;
  }
}

MILLRACE_API void ProgressPrinter::on_finish(const RunState& run) {
  for (const std::string& note : run.history.resources.device.notes) {
    if (std::find(notes_shown_.begin(), notes_shown_.end(), note) == notes_shown_.end()) print("note: " + note);
  }
  print(detail::text(run.history.steps, run.iterates ? " iterations in " : " steps in ",
                     detail::duration_text(running_.seconds()), ": ", run.history.stop_reason));
}

MILLRACE_API void ProgressPrinter::print(const std::string& line) {
  if (style_ != Progress::silent) overwrite(detail::printable_lines(line), "\n");
  bar_width_ = 0;
}

MILLRACE_API std::string ProgressPrinter::scores(const RunState& run) {
  shown_ = run.history.steps;
  const Evaluation& result = run.history.validations.back().result;
  std::string line = "  validation loss " + detail::significant(result.loss, 4);
  if (result.accuracy) line += "  accuracy " + detail::fixed(*result.accuracy, 4);
  for (const auto& [name, value] : result.metrics) line += detail::text("  ", name, ' ', detail::significant(value, 4));
  return line;
}

MILLRACE_API std::string ProgressPrinter::heading(const RunState& run) {
  if (run.iterates) return detail::text("iteration ", run.history.steps, '/', run.total_steps.value_or(0));
  return detail::text("epoch ", run.history.epochs.size(), '/', run.options.epochs);
}

MILLRACE_API std::string ProgressPrinter::figures(const RunState& run) {
  const EpochRecord& epoch = run.epoch();
  const double speed = static_cast<double>(epoch.samples) / std::max(epoch.seconds, 1e-9);
  std::string line = detail::text("loss ", detail::significant(epoch.loss, 4), "  ",
                                  detail::fixed(speed, speed < 100 ? 1 : 0), " samples/s");
  if (epoch.seconds_busy && run.usage) {
    const double busy = std::min(*epoch.seconds_busy / std::max(epoch.seconds, 1e-9), 1.0);
    line += detail::text("  GPU ", detail::fixed(100 * busy, 0), "% ", detail::byte_size(run.usage->memory_in_use));
  }
  return line;
}

MILLRACE_API std::string ProgressPrinter::time_left(const RunState& run) const {
  if (!run.total_steps) return detail::text("  step ", run.history.steps);

  return "  " +
         detail::duration_text(running_.seconds() * static_cast<double>(*run.total_steps - run.history.steps) /
                               static_cast<double>(steps_here_)) +
         " left";
}

MILLRACE_API void ProgressPrinter::draw_bar(const RunState& run) {
  constexpr Index length = 16;
  std::string line = heading(run);
  if (run.steps_per_epoch) {
    const auto full = detail::to_size(length * run.epoch().steps / *run.steps_per_epoch);
    line += " [" + std::string(full, '#') + std::string(detail::to_size(length) - full, '-') + ']';
  }
  line += "  " + figures(run) + time_left(run);
  line.resize(std::min(line.size(), detail::os::terminal_columns() - 1));  // a line that wraps cannot be redrawn
  overwrite(line, "");
  bar_width_ = line.size();
}

MILLRACE_API void ProgressPrinter::overwrite(std::string line, const char* end) {
  line.resize(std::max(line.size(), bar_width_), ' ');
  *out_ << ((bar_width_ > 0 ? "\r" : "") + line + end) << std::flush;
  quiet_ = {};
}

}  // namespace millrace
