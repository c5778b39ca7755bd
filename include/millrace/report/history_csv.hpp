#pragma once

#include <filesystem>
#include <millrace/core/os/files.hpp>
#include <millrace/train/run.hpp>
#include <utility>

namespace millrace {

/// Writes a row for each point of the training curve, and for each validation, in the order of their steps.
void write_csv(const History& history, const std::filesystem::path& file);

namespace detail {

/// The callback that `log_to_csv` makes.
struct CsvLog {
  std::filesystem::path file;

  void on_start(const RunState& /*run*/) const { os::check_can_write(file); }
  void on_validation(const RunState& run) const { write_csv(run.history, file); }
  void on_epoch(const RunState& run) const { write_csv(run.history, file); }
  void on_finish(const RunState& run) const { write_csv(run.history, file); }
};

}  // namespace detail

/// Keeps `write_csv`'s file up to date during a run.
inline detail::CsvLog log_to_csv(std::filesystem::path file) { return {std::move(file)}; }

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/report/history_csv.ipp>
#endif
