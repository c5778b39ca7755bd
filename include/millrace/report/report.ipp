#pragma once

#include <algorithm>
#include <exception>
#include <millrace/core/os/files.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/report/page.hpp>
#include <millrace/report/report.hpp>

namespace millrace::detail {

MILLRACE_API ReportFile::ReportFile(std::filesystem::path file, ReportOptions options)
    : file_(std::move(file)), options_(std::move(options)) {
  if (options_.title.empty()) options_.title = utf8(file_.stem());
  check_option(options_.every_seconds >= 0, "the time between reports", options_.every_seconds, "at least 0");
  check_option(options_.samples >= 0, "the number of samples", options_.samples, "at least 0");
  check_option(options_.explanations >= 0, "the number of explanations", options_.explanations, "at least 0");
}

MILLRACE_API void ReportFile::start() {
  os::check_can_write(file_);
  since_ = {};
  pause_ = std::min(options_.every_seconds, 2.0);
}

MILLRACE_API std::string ReportFile::cards_or_warning(const char* what, FunctionRef<std::string()> draw) const {
  try {
    return draw();
  } catch (const WarningError&) {
    throw;
  } catch (const std::exception& error) {
    warn_file("report-samples", file_, "it shows no ", what, ": ", error.what());
    return {};
  }
}

MILLRACE_API void ReportFile::write(const RunState& run, bool finished,
                                    FunctionRef<std::string(const ReportOptions&)> samples) {
  run.settle();
  const Stopwatch cost;
  const History& history = run.history;
  std::string cards = html::curves(history, run.iterates);
  if (!history.validations.empty()) {
    const Evaluation& last = history.validations.back().result;
    cards += last.labels.empty() ? html::confusion(last.confusion) : html::label_measures(last.labels);
  }
  cards += html::layer_times(run.parts.model->layers()) + html::time_and_resources(history);
  cards += cards_or_warning("predictions", [&] { return samples(options_); });
  run.settle();  // The samples may have added warnings.
  const std::string body = text(html::tiles(run), html::warnings(history.warnings), "<main>", cards, "</main>");
  try {
    os::write_file(file_, html::page(options_.title, finished ? "Stopped: " + history.stop_reason : "Running",
                                     finished ? 0 : options_.every_seconds, body));
  } catch (const FileError& error) {
    warn("log-not-written", error.what(), "; the training goes on without that report");
  }
  pause_ = std::max(options_.every_seconds, 100 * cost.seconds());
  since_ = {};
}

}  // namespace millrace::detail
