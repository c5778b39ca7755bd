#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/train/run.hpp>
#include <string>
#include <utility>

namespace millrace {

/// Writes a row for each point of the training curve, and for each validation, in the order of their steps.
void write_csv(const History& history, const std::filesystem::path& file);

namespace detail {

/// Goes through the rows of a history, which may grow between the calls.
class HistoryRows {
 public:
  /// The rows that it has not given yet, up to and including those of `last_step`.
  std::string take_until(const History& history, Index last_step);

 private:
  std::size_t point_ = 0;
  std::size_t validation_ = 0;
  std::size_t epoch_ = 0;
  Index steps_before_epoch_ = 0;
};

/// The callback that `log_to_csv` makes. It appends to the file, so that a long run costs linear time. It writes the
/// whole file only if earlier rows change, as they do each time that the curve is thinned out.
class CsvLog {
 public:
  explicit CsvLog(std::filesystem::path file) : file_(std::move(file)) {}

  void on_start(const RunState& run) const;
  void on_validation(const RunState& run) const { update(run, false); }
  void on_epoch(const RunState& run) const { update(run, false); }
  void on_finish(const RunState& run) const { update(run, true); }

 private:
  /// What the file holds.
  struct Written {
    HistoryRows rows{};
    std::uintmax_t settled_bytes = 0;  // without the row of the latest step, which may still change
    Index steps_per_point = 0;         // 0 if the file is to be written afresh
    bool has_validations = false;
  };

  void update(const RunState& run, bool whole) const;
  void write(const History& history, bool whole) const;

  std::filesystem::path file_;
  mutable Written written_;  // A const callback may be passed to `train`.
};

}  // namespace detail

/// Keeps `write_csv`'s file up to date during a run. Once the run has begun, a failure to write is only a warning.
inline detail::CsvLog log_to_csv(std::filesystem::path file) { return detail::CsvLog(std::move(file)); }

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/report/history_csv.ipp>
#endif
