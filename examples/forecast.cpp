// Learns a dynamic system from the columns of a CSV or MAT file, with a NARX network and Levenberg-Marquardt.

#include "flags/forecast.hpp"

#include <cmath>
#include <iostream>
#include <millrace/millrace.hpp>
#include <string>
#include <vector>

namespace mr = millrace;

namespace {

/// Some rows of a table whose first columns are the outputs.
mr::TimeSeries series_in(const mr::Tensor<double>& table, Rows rows, mr::Index outputs) {
  const auto columns = [&](mr::Index left, mr::Index right) {
    mr::Tensor<double> part({rows.end - rows.first, right - left});
    for (mr::Index row = rows.first; row < rows.end; ++row) {
      for (mr::Index column = left; column < right; ++column)
        part(row - rows.first, column - left) = table(row, column);
    }
    return part;
  };
  return {.outputs = columns(0, outputs), .inputs = columns(outputs, table.shape()[1])};
}

/// Over the values that were both measured and predicted.
double rmse(const mr::Tensor<double>& predicted, const mr::Tensor<double>& measured) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    if (std::isnan(predicted[i] - measured[i])) continue;
    sum += std::pow(predicted[i] - measured[i], 2);
    ++count;
  }
  return std::sqrt(sum / count);
}

void write_predictions(const Flags& flags, mr::Index first_row, const mr::Tensor<double>& measured,
                       const mr::Tensor<double>& one_step, const mr::Tensor<double>& free_run) {
  const std::vector<std::string>& outputs = flags.outputs;
  std::vector<std::string> headings{"row"};
  for (const std::string& name : outputs)
    headings.insert(headings.end(), {"measured_" + name, "one_step_" + name, "free_run_" + name});
  mr::Tensor<double> table({one_step.shape()[0], headings.size()});
  for (mr::Index row = 0; row < table.shape()[0]; ++row) {
    table(row, 0) = static_cast<double>(first_row + row);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      table(row, 3 * k + 1) = measured(row, k);
      table(row, 3 * k + 2) = one_step(row, k);
      table(row, 3 * k + 3) = free_run(row, k);
    }
  }
  mr::write_csv(table, flags.predictions, headings);
}

/// A solver goes where an update rule does. Levenberg-Marquardt reaches far lower errors, but Adam takes a network of
/// any size.
mr::History fit_one_step(auto& model, const mr::Delayed& fit, const mr::Delayed& validation,
                         const mr::WeightedMSE& loss, const Flags& flags) {
  const auto train_by = [&](const auto& rule, const mr::TrainOptions& options, auto... more) {
    return mr::train(model, fit, loss, rule, options, example::when(flags.validates(), mr::validate_on(validation)),
                     more..., flags.records(validation), flags.parallel());
  };
  if (flags.learning_rate != 0) {
    return train_by(mr::Adam{.learning_rate = flags.learning_rate},
                    flags.with_loading({.epochs = flags.iterations, .schedule = mr::cosine_schedule()}),
                    flags.early_stop());
  }
  const mr::Stopping stop{.iterations = flags.iterations, .validation_failures = flags.patience.value_or(0)};
  return train_by(mr::LevenbergMarquardt{.stop = stop, .bayesian = flags.bayesian}, {});
}

template <class Backend>
void fit_and_test(const Backend& device, const Flags& flags) {
  const mr::Tensor<double> table = flags.read_table();
  const mr::Index outputs = std::ssize(flags.outputs);
  const RowParts rows = flags.rows(table.shape()[0]);

  // Each sample is one row's outputs, with the rows before it as its input. An empty cell is a gap, which none spans.
  const mr::Delays delays = mr::narx_delays(flags.delays);
  const mr::Delayed fit = mr::delayed(series_in(table, rows.fit, outputs), delays);
  const mr::Delayed validation = mr::delayed(series_in(table, rows.validation, outputs), delays);
  mr::SeriesOptions options{.hidden = flags.hidden, .seed = flags.seed};
  options.scaling = flags.scaling.applied_to(options.scaling);
  auto model = mr::series_model(fit, options, device);

  // Each output counts by its own range, whatever its unit.
  mr::WeightedMSE loss;
  for (const double scale : model.parameters().read("3.scale"))
    loss.weights.push_back(outputs > 1 ? 1 / (scale * scale) : 1);
  const mr::History history = fit_one_step(model, fit, validation, loss, flags);
  if (flags.closed_loop != 0 && !history.interrupted)
    mr::train(model, mr::closed_loop(fit, flags.closed_loop), loss, mr::LBFGS{{.iterations = flags.iterations}});
  flags.finish<double>(model, history);

  const mr::TimeSeries test = series_in(table, rows.test, outputs);
  const mr::Tensor<double> one_step = mr::simulate(model, test, mr::Feedback::measured);
  const mr::Tensor<double> free_run = mr::simulate(model, test, mr::Feedback::predicted);
  write_predictions(flags, rows.test.first, test.outputs, one_step, free_run);
  const mr::Index iterations = flags.learning_rate != 0 ? 1 : std::max<mr::Index>(history.steps, 1);
  std::cout << "wrote " << mr::printable(flags.predictions + " and " + flags.report)
            << "\none_step_rmse=" << rmse(one_step, test.outputs) << " free_run_rmse=" << rmse(free_run, test.outputs)
            << " ms_per_iteration=" << 1e3 * history.epochs[0].seconds / static_cast<double>(iterations) << '\n';
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) { fit_and_test(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
