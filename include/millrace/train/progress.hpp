#pragma once

#include <cstddef>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/run.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {
namespace detail {

/// Such as "4.2 s", "3:07" or "1:02:45".
std::string duration_text(double seconds);

}  // namespace detail

/// The callback behind `TrainOptions::progress`. Pass your own to send the lines to a file as well.
class ProgressPrinter {
 public:
  /// `Progress::automatic` looks at standard error, whatever `out` is.
  explicit ProgressPrinter(std::ostream& out, Progress style = Progress::lines);
  ProgressPrinter(const ProgressPrinter&) = delete;
  ProgressPrinter& operator=(const ProgressPrinter&) = delete;

  /// Ends the bar's line, so that an error's message does not land in the middle of it.
  ~ProgressPrinter();

  void on_start(const RunState& run);
  void on_step(const RunState& run);
  void on_validation(const RunState& run);
  void on_epoch(const RunState& run);
  void on_finish(const RunState& run);

  /// Prints a line of your own over the bar, unless the style is `silent`.
  void print(const std::string& line);

 private:
  static std::string heading(const RunState& run);
  static std::string figures(const RunState& run);
  std::string scores(const RunState& run);
  std::string time_left(const RunState& run) const;
  void draw_bar(const RunState& run);
  void overwrite(std::string line, const char* end);

  std::ostream* out_;
  Progress style_;
  std::size_t bar_width_ = 0;  // of the bar that is on the screen
  std::vector<std::string> notes_shown_;
  bool advised_ = false;
  Index shown_ = 0;       // the step of the last validation that was printed
  Index steps_here_ = 0;  // without those before a checkpoint
  detail::Stopwatch running_;
  detail::Stopwatch quiet_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/progress.ipp>
#endif
