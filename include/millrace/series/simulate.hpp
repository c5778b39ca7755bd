#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/series/series_model.hpp>
#include <span>
#include <vector>

namespace millrace {

/// Predicts one row at a time, without allocating memory. The model must outlive the predictor.
template <class Model>
class Predictor {
 public:
  /// Starts after the last row of `history`, which needs as many rows as the longest delay.
  Predictor(Model& model, const TimeSeries& history) : Predictor(model) {
    line_.check(history, "the history", past_);
    for (Index row = detail::rows_of(history.outputs) - past_; row < detail::rows_of(history.outputs); ++row)
      skip(row_of(history.inputs, row, line_.inputs), row_of(history.outputs, row, line_.outputs));
  }

  /// Starts with no history, and predicts NaN until `skip` or `observe` have supplied enough rows.
  explicit Predictor(Model& model)
      : model_(&model),
        line_(detail::delay_line_of(model)),
        past_(line_.delays.longest()),
        inputs_(detail::to_size((past_ + 1) * line_.inputs), unknown),
        outputs_(detail::to_size((past_ + 1) * line_.outputs), unknown),
        features_(model.input_shape().stacked(1)),
        result_(detail::to_size(line_.outputs)) {
    model.forward(features_);
  }

  /// Predicts the next row's outputs from its inputs. The outputs are fed back, unless `observe` replaces them.
  std::span<const double> step(std::span<const double> inputs = {}) {
    advance(inputs);
    double* outputs = outputs_.data() + past_ * line_.outputs;
    line_.gather(inputs_.data() + past_ * line_.inputs, outputs, features_.data());
    model_->backend().download(result_.data(), model_->forward(features_).data, std::span(result_).size_bytes());
    std::copy(result_.begin(), result_.end(), outputs);
    return {outputs, result_.size()};
  }

  /// Whether the last step lacked a value that it needs, and so predicted NaN.
  bool is_in_gap() const { return detail::count_missing(features_.data(), std::ssize(features_)) > 0; }

  /// Replaces the last predicted row by its measured outputs. Where an output is NaN, the prediction is kept.
  void observe(std::span<const double> outputs) {
    check_count(outputs, line_.outputs, "output(s)");
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!std::isnan(outputs[i])) outputs_[detail::to_size(past_ * line_.outputs) + i] = outputs[i];
    }
  }

  /// Takes in a measured row without predicting it.
  void skip(std::span<const double> inputs, std::span<const double> outputs) {
    advance(inputs);
    std::fill(outputs_.end() - line_.outputs, outputs_.end(), unknown);
    observe(outputs);
  }

  /// Internal.
  const detail::DelayLine& delay_line() const { return line_; }

  /// Internal.
  static std::span<const double> row_of(const Tensor<double>& table, Index row, Index columns) {
    return {table.data() + row * columns, detail::to_size(columns)};
  }

 private:
  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  static void check_count(std::span<const double> values, Index wanted, const char* what) {
    if (std::ssize(values) != wanted)
      detail::fail<ShapeError>("the model has ", wanted, ' ', what, ", but was given ", values.size());
  }

  void advance(std::span<const double> inputs) {
    check_count(inputs, line_.inputs, "input(s)");
    std::shift_left(inputs_.begin(), inputs_.end(), line_.inputs);
    std::shift_left(outputs_.begin(), outputs_.end(), line_.outputs);
    std::copy(inputs.begin(), inputs.end(), inputs_.end() - line_.inputs);
  }

  Model* model_;
  detail::DelayLine line_;
  Index past_;
  std::vector<double> inputs_;  // the past rows, and then the current row
  std::vector<double> outputs_;
  Tensor<double> features_;
  std::vector<typename Model::Scalar> result_;
};

/// Which past outputs a network sees in `simulate`.
enum class Feedback : std::uint8_t {
  measured,   ///< open loop: each row is predicted one step ahead
  predicted,  ///< closed loop: a free run
};

/// Returns the model's outputs for each row of a series, as rows x outputs. The first rows serve as the initial state,
/// and so do the first rows after a gap that the model cannot predict across. The outputs for those rows are NaN. Where
/// the network diverges, the outputs are infinite.
template <class Model>
Tensor<double> simulate(Model& model, const TimeSeries& series, Feedback feedback = Feedback::predicted) {
  Predictor predictor(model);
  const detail::DelayLine& line = predictor.delay_line();
  line.check(series, "the series", line.delays.longest() + 1);
  Tensor<double> outputs({detail::rows_of(series.outputs), line.outputs});
  for (Index row = 0; row < outputs.shape()[0]; ++row) {
    const std::span<const double> predicted = predictor.step(predictor.row_of(series.inputs, row, line.inputs));
    std::copy(predicted.begin(), predicted.end(), &outputs[row * line.outputs]);
    if (!predictor.is_in_gap() && detail::count_missing(predicted.data(), line.outputs) > 0) {
      const Index end = feedback == Feedback::measured ? row + 1 : outputs.shape()[0];
      std::fill_n(&outputs[row * line.outputs], (end - row) * line.outputs, std::numeric_limits<double>::infinity());
      row = end - 1;
    }
    if (feedback == Feedback::measured || predictor.is_in_gap())
      predictor.observe(predictor.row_of(series.outputs, row, line.outputs));
  }
  return outputs;
}

/// Predicts the `steps` rows after a history, in closed loop. If the model has inputs, `inputs` holds
/// them for those rows.
template <class Model>
Tensor<double> forecast(Model& model, const TimeSeries& history, Extent steps, const Tensor<double>& inputs = {}) {
  detail::check_option(steps >= 0, "the number of steps", steps, "at least 0");
  Predictor predictor(model, history);
  const detail::DelayLine& line = predictor.delay_line();
  if (detail::to_index(inputs.size()) != steps * line.inputs)
    detail::fail<ShapeError>("a forecast of ", steps, " steps needs inputs of ", Shape{steps, line.inputs},
                             ", but they are ", inputs.shape());
  Tensor<double> outputs({steps, line.outputs});
  for (Index row = 0; row < steps; ++row) {
    const std::span<const double> predicted = predictor.step(predictor.row_of(inputs, row, line.inputs));
    if (row == 0 && predictor.is_in_gap())
      detail::fail<DataError>(
          "a forecast cannot start from a gap: its last rows of history, or its inputs, hold a NaN");
    std::copy(predicted.begin(), predicted.end(), &outputs[row * line.outputs]);
  }
  return outputs;
}

}  // namespace millrace
