#pragma once

#include <algorithm>
#include <filesystem>
#include <millrace/core/stopwatch.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <millrace/report/samples.hpp>
#include <millrace/train/run.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace millrace {

/// What the page of `report_to` shows, and how often it is written.
struct ReportOptions {
  std::string title{};        ///< by default, the file's name
  double every_seconds = 15;  ///< the time between updates, which is lengthened to keep them under 1% of the time
  Extent samples = 10;        ///< the predictions to show
  Extent explanations = 4;    ///< how many of those get a Grad-CAM map, and on the last page an occlusion map too
};

namespace detail {

/// Keeps a run's page up to date.
class ReportFile {
 public:
  ReportFile(std::filesystem::path file, ReportOptions options);

  void start();
  bool is_due() const { return since_.seconds() >= pause_; }

  /// `samples` returns the cards about the model's predictions. A sample that cannot be read or a page that cannot be
  /// written causes only a warning, because reporting must not end a run.
  void write(const RunState& run, bool finished, FunctionRef<std::string(const ReportOptions&)> samples);

  /// What `draw` gives. If it fails, the page goes without `what`.
  std::string cards_or_warning(const char* what, FunctionRef<std::string()> draw) const;

 private:
  std::filesystem::path file_;
  ReportOptions options_;
  Stopwatch since_;
  double pause_ = 0;
};

/// The callback that `report_to` makes. `D` is void if it shows no samples.
template <class D>
class Report {
 public:
  Report(std::filesystem::path file, Held<D> data, ReportOptions options)
      : file_(std::move(file), std::move(options)), data_(std::move(data)) {}

  void on_start(auto& run) {
    file_.start();
    if constexpr (requires { run.model; }) run.model.times_layers() = true;  // A wrapper may pass a bare `RunState`.
  }

  void on_step(auto& run) {
    if (file_.is_due()) write(run, false);
  }

  void on_finish(auto& run) { write(run, true); }

 private:
  /// A saved model records the shape of its last sample, which must not depend on when the report was written.
  void write(auto& run, bool finished) {
    AnyModel& model = *run.parts.model;
    const Shapes shapes = model.is_built() ? model.input_shapes() : Shapes();
    write_page(run, finished);
    if (shapes.size() > 0 && shapes != model.input_shapes()) model.build_for(shapes);
  }

  void write_page(auto& run, bool finished) {
    file_.write(run, finished, [&]([[maybe_unused]] const ReportOptions& options) {
      std::string cards;
      if constexpr (!std::is_void_v<D>) {
        cards = html::regression_plots(run.model, *data_);
        if (!cards.empty()) return cards;
        const bool is_last = finished && !run.history.interrupted;  // Curves and occlusion maps take many passes.
        cards = html::sample_predictions(run.model, *data_, options.samples);
        cards += file_.cards_or_warning("maps", [&] {
          return html::sample_maps(run.model, *data_, std::min<Index>(options.samples, options.explanations), is_last);
        });
        if (is_last)
          cards += file_.cards_or_warning("curves", [&] { return html::prediction_curves(run.model, *data_); });
      }
      return cards;
    });
  }

  ReportFile file_;
  Held<D> data_;
};

}  // namespace detail

/// A callback that keeps one self-contained HTML page about the run up to date.
inline detail::Report<void> report_to(std::filesystem::path file, ReportOptions options = {}) {
  return {std::move(file), nullptr, std::move(options)};
}

/// Like the overload above, but the page also shows the model's predictions for some samples of `data`,
/// or the plots of a regression. The last page adds ROC and precision-recall curves.
template <class Data>
  requires(!std::same_as<std::remove_cvref_t<Data>, ReportOptions>)
detail::Report<detail::Store<Data>> report_to(std::filesystem::path file, Data&& data, ReportOptions options = {}) {
  static_assert(detail::require_indexed<detail::Store<Data>>() &&
                detail::require_mini_batchable<detail::Store<Data>>());
  return {std::move(file), detail::hold(std::forward<Data>(data)), std::move(options)};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/report/report.ipp>
#endif
