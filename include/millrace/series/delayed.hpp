#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <millrace/data/views/adaptor.hpp>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// Measurements at evenly spaced times. A NaN is a gap.
struct TimeSeries {
  Tensor<double> outputs{};  ///< rows x outputs, or just rows
  Tensor<double> inputs{};   ///< rows x inputs, or just rows; empty if there are none
};

/// Which rows a network sees, counted back from the row that it predicts.
struct Delays {
  std::vector<Index> inputs{};    ///< the delays of the inputs; 0 is the predicted row itself
  std::vector<Index> feedback{};  ///< the delays of the outputs, which start at 1

  /// The largest delay of either kind, which is the number of past rows that a prediction needs.
  Index longest() const {
    Index most = 0;
    for (const auto* list : {&inputs, &feedback})
      most = std::accumulate(list->begin(), list->end(), most, [](Index a, Index b) { return std::max(a, b); });
    return most;
  }
};

/// Input delays 0 to `most`, and feedback delays 1 to `most`.
inline Delays narx_delays(Extent most) {
  detail::check_option(most >= 0 && most <= 1'000'000, "the longest delay", most, "from 0 to 1000000");
  Delays delays{{0}};
  for (Index delay = 1; delay <= most; ++delay) {
    delays.inputs.push_back(delay);
    delays.feedback.push_back(delay);
  }
  return delays;
}

/// Feedback delays 1 to `most` and no input delays, for a series that has no inputs.
inline Delays nar_delays(Extent most) { return {{}, narx_delays(most).feedback}; }

/// Input delays 0 to `most` and no feedback delays, for a time-delay network.
inline Delays input_delays(Extent most) { return {narx_delays(most).inputs}; }

namespace detail {

inline Index rows_of(const Tensor<double>& table) { return table.shape().rank() > 0 ? table.shape()[0] : 0; }

inline Index columns_of(const Tensor<double>& table) {
  if (table.shape().rank() == 0 || table.shape().rank() > 2)
    fail<ShapeError>("a series must be rows x columns, but is ", table.shape());
  if (table.shape().rank() == 2) return table.shape()[1];
  return table.empty() ? 0 : 1;
}

/// Builds a network's input from the rows of a series: the inputs at each input delay, then the outputs
/// at each feedback delay.
struct DelayLine {
  Delays delays;
  Index inputs = 0;
  Index outputs = 0;

  DelayLine(Delays chosen, Index input_count, Index output_count)
      : delays(std::move(chosen)), inputs(input_count), outputs(output_count) {
    for (const Index delay : delays.inputs) check_option(delay >= 0, "an input delay", delay, "at least 0");
    for (const Index delay : delays.feedback) check_option(delay > 0, "a feedback delay", delay, "at least 1");
    if (outputs == 0) fail<DataError>("the series has no outputs");
    if (inputs == 0) delays.inputs.clear();
    if (delays.inputs.empty()) inputs = 0;
    if (features() == 0) fail("these delays leave the network with nothing to predict from");
  }

  Index features() const { return std::ssize(delays.inputs) * inputs + std::ssize(delays.feedback) * outputs; }

  /// The pointers are to the row that is predicted.
  void gather(const double* input_row, const double* output_row, double* to) const {
    for (const Index delay : delays.inputs) {
      for (Index i = 0; i < inputs; ++i) *to++ = input_row[i - delay * inputs];
    }
    for (const Index delay : delays.feedback) {
      for (Index i = 0; i < outputs; ++i) *to++ = output_row[i - delay * outputs];
    }
  }

  /// `name` is a phrase such as "series 2".
  void check(const TimeSeries& series, const std::string& name, Index least_rows) const {
    const Index rows = rows_of(series.outputs);
    if (rows < least_rows)
      fail<DataError>(name, " has ", rows, " row(s), but delays of up to ", delays.longest(), " need at least ",
                      least_rows);
    if (rows == 0) return;
    if (columns_of(series.outputs) != outputs || (inputs > 0 && columns_of(series.inputs) != inputs)) {
      fail<ShapeError>(name, " has ", columns_of(series.inputs), " input(s) and ", columns_of(series.outputs),
                       " output(s), where ", inputs, " and ", outputs, " are needed");
    }
    if (inputs > 0 && rows_of(series.inputs) != rows)
      fail<ShapeError>(name, " has ", rows_of(series.inputs), " rows of inputs, but ", rows, " of outputs");
  }
};

inline Index count_missing(const double* values, Index count) {
  return std::count_if(values, values + count, [](double value) { return std::isnan(value); });
}

}  // namespace detail

/// Series as a datastore: each sample is one row's outputs, with the delayed rows before it as its input. No sample
/// reaches across a gap, or from one series to the next. Copies share the data.
class Delayed {
 public:
  /// Consecutive samples, of consecutive rows.
  struct Stretch {
    std::size_t first_sample;  ///< the datastore's index for the first of them
    std::size_t series;        ///< which series they are from
    Index first_row;           ///< the row that the first sample predicts
    Index rows;                ///< how many samples there are
  };

  /// Throws a `DataError` if the gaps leave no sample.
  Delayed(std::vector<TimeSeries> series, const Delays& delays)
      : series_(std::make_shared<const std::vector<TimeSeries>>(std::move(series))), line_(line_for(*series_, delays)) {
    for (std::size_t number = 0; number < series_->size(); ++number) add_stretches(number);
    if (size_ == 0)
      detail::fail<DataError>("the gaps leave no ", line_.delays.longest() + 1,
                              " rows in a row, which the delays need");
  }

  std::size_t size() const { return size_; }

  Sample<Tensor<double>, Tensor<double>> read(std::size_t index, const ReadContext& context = {}) const {
    Sample sample{context.tensor<double>({line_.features()}), context.tensor<double>({line_.outputs})};
    read_into(index, sample.input.data(), sample.target.data());
    return sample;
  }

  void read_into(std::size_t index, double* input, double* target) const {
    const auto [number, row] = origin(index);
    const TimeSeries& series = (*series_)[number];
    const double* outputs = series.outputs.data() + row * line_.outputs;
    line_.gather(series.inputs.data() + row * line_.inputs, outputs, input);
    for (Index i = 0; i < line_.outputs; ++i) target[i] = outputs[i];
  }

  /// The series and the row that a sample predicts.
  std::pair<std::size_t, Index> origin(std::size_t index) const {
    detail::check_index(index, size_);
    const auto starts_after = [](std::size_t sample, const Stretch& stretch) { return sample < stretch.first_sample; };
    const Stretch& stretch = *(std::upper_bound(stretches_.begin(), stretches_.end(), index, starts_after) - 1);
    return {stretch.series, stretch.first_row + detail::to_index(index - stretch.first_sample)};
  }

  /// The rows before a sample that its delays reach: what a `Predictor` or `forecast` starts from.
  TimeSeries initial_state(std::size_t index) const {
    const std::pair<std::size_t, Index> at = origin(index);
    const Index count = line_.delays.longest();
    const auto before = [&](const Tensor<double>& table, Index columns) {
      return Tensor<double>({count, columns},
                            std::span(table.data() + (at.second - count) * columns, detail::to_size(count * columns)));
    };
    return {before((*series_)[at.first].outputs, line_.outputs), before((*series_)[at.first].inputs, line_.inputs)};
  }

  std::string name(std::size_t index) const {
    const auto [number, row] = origin(index);
    return detail::text("row ", row, series_->size() > 1 ? detail::text(" of series ", number) : "");
  }

  /// Internal.
  const detail::DelayLine& delay_line() const { return line_; }
  /// Internal.
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  static detail::DelayLine line_for(const std::vector<TimeSeries>& all, const Delays& delays) {
    if (all.empty()) detail::fail<DataError>("there is no series");
    return {delays, detail::columns_of(all[0].inputs), detail::columns_of(all[0].outputs)};
  }

  /// A row becomes a sample if at least one of its targets is present, and no input or fed-back output is missing
  /// within the longest delay.
  void add_stretches(std::size_t number) {
    const TimeSeries& series = (*series_)[number];
    const Index longest = line_.delays.longest();
    line_.check(series, series_->size() > 1 ? detail::text("series ", number) : "the series", longest + 1);
    Index whole_rows = 0;  // the number of consecutive complete rows just before `row`
    for (Index row = 0; row < detail::rows_of(series.outputs); ++row) {
      const bool has_inputs = detail::count_missing(series.inputs.data() + row * line_.inputs, line_.inputs) == 0;
      const Index missing = detail::count_missing(series.outputs.data() + row * line_.outputs, line_.outputs);
      if (whole_rows >= longest && has_inputs && missing < line_.outputs) {
        if (stretches_.empty() || stretches_.back().series != number ||
            stretches_.back().first_row + stretches_.back().rows != row)
          stretches_.push_back({size_, number, row, 0});
        ++stretches_.back().rows;
        ++size_;
      }
      whole_rows = has_inputs && (missing == 0 || line_.delays.feedback.empty()) ? whole_rows + 1 : 0;
    }
  }

  std::shared_ptr<const std::vector<TimeSeries>> series_;
  detail::DelayLine line_;
  std::vector<Stretch> stretches_;
  std::size_t size_ = 0;
};

/// One series as a datastore.
inline Delayed delayed(TimeSeries series, const Delays& delays) {
  std::vector<TimeSeries> one;
  one.push_back(std::move(series));
  return {std::move(one), delays};
}

/// Several series as one datastore, such as several experiments on one system.
inline Delayed delayed(std::vector<TimeSeries> series, const Delays& delays) { return {std::move(series), delays}; }

}  // namespace millrace
