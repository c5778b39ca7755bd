// Learns a dynamic system from the columns of a CSV or MAT file, with a NARX network and Levenberg-Marquardt.

#include <cmath>
#include <iostream>
#include <millrace/millrace.hpp>

#include "common/mat_files.hpp"
#include "common/scaling_flags.hpp"
#include "common/table_flags.hpp"
#include "common/training_flags.hpp"
#include "common/unused_flags.hpp"

namespace mr = millrace;

namespace {

using example::names_in;

struct Settings {
  std::vector<std::string> files;
  mr::CsvOptions table{.allow_missing = true, .last_gaps = false};  // Gaps after its end do not change a series.
  std::string missing;
  example::MatFlags mat;
  std::string outputs;
  std::string inputs;
  std::string train;
  std::string test;
  int delays = 2;
  int hidden = 10;
  int iterations = 200;
  int closed_loop = 0;
  bool bayesian = false;
  std::string predictions = "predictions.csv";

  bool reads_mat() const { return !mat.variable.empty() || example::is_mat_file(files[0]); }
};

struct Rows {
  mr::Index first = 0;
  mr::TimeSeries series{};
};

/// The rows that a flag such as "--train 10:500" names, of a table whose first columns are the outputs.
Rows rows_of(const mr::Tensor<double>& table, mr::Index outputs, const std::string& flag, const std::string& range) {
  mr::Index first = -1;
  mr::Index end = -1;
  char colon = 0;
  std::istringstream words(range);
  if (!(words >> first >> colon >> end) || colon != ':' || !words.eof() || first < 0 || end <= first)
    throw mr::Error(flag + " needs rows such as 0:500, counted from 0 and without the last, but is \"" + range + '"');
  if (end > table.shape()[0])
    throw mr::Error(flag + " is " + range + ", but the file has " + std::to_string(table.shape()[0]) + " rows");
  const auto columns = [&](mr::Index left, mr::Index right) {
    mr::Tensor<double> part({end - first, right - left});
    for (mr::Index row = first; row < end; ++row) {
      for (mr::Index column = left; column < right; ++column) part(row - first, column - left) = table(row, column);
    }
    return part;
  };
  return {first, {.outputs = columns(0, outputs), .inputs = columns(outputs, table.shape()[1])}};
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

void write_predictions(const Settings& settings, const Rows& test, const mr::Tensor<double>& one_step,
                       const mr::Tensor<double>& free_run) {
  const std::vector<std::string> outputs = names_in(settings.outputs);
  std::vector<std::string> headings{"row"};
  for (const std::string& name : outputs)
    headings.insert(headings.end(), {"measured_" + name, "one_step_" + name, "free_run_" + name});
  mr::Tensor<double> table({one_step.shape()[0], headings.size()});
  for (mr::Index row = 0; row < table.shape()[0]; ++row) {
    table(row, 0) = static_cast<double>(test.first + row);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      table(row, 3 * k + 1) = test.series.outputs(row, k);
      table(row, 3 * k + 2) = one_step(row, k);
      table(row, 3 * k + 3) = free_run(row, k);
    }
  }
  mr::write_csv(table, settings.predictions, headings);
}

template <class Backend>
void fit_and_test(const Backend& device, const Settings& settings, const example::ScalingFlags& scaling,
                  const example::TrainingFlags& flags) {
  mr::CsvOptions reading = settings.table;
  reading.missing = names_in(settings.missing);
  std::vector<std::string>& columns = reading.columns = names_in(settings.outputs);
  const mr::Index outputs = std::ssize(columns);
  for (const std::string& name : names_in(settings.inputs)) {
    if (std::find(columns.begin(), columns.end(), name) != columns.end())
      throw mr::Error("the column " + name + " is named twice");
    columns.push_back(name);
  }
  const std::string& file = settings.files[0];
  const auto table = settings.reads_mat() ? settings.mat.columns(file, columns) : mr::read_csv<double>(file, reading);
  const Rows test = rows_of(table, outputs, "--test", settings.test);

  // Each sample is one row's outputs, with the rows before it as its input. An empty cell is a gap, which none spans.
  const mr::Delays delays = mr::narx_delays(settings.delays);
  const mr::Delayed fit = mr::delayed(rows_of(table, outputs, "--train", settings.train).series, delays);
  const mr::Delayed held_out = mr::delayed(test.series, delays);
  mr::SeriesOptions options{.hidden = settings.hidden, .seed = flags.seed};
  options.scaling = scaling.applied_to(options.scaling);
  auto model = mr::series_model(fit, options, device);

  // Each output counts by its own range, whatever its unit.
  mr::WeightedMSE loss;
  for (const double scale : model.parameters().read("3.scale"))
    loss.weights.push_back(outputs > 1 ? 1 / (scale * scale) : 1);
  const mr::Stopping stop{.iterations = settings.iterations};
  const mr::History history =
      mr::train(model, fit, loss, mr::LevenbergMarquardt{.stop = stop, .bayesian = settings.bayesian}, {},
                flags.callbacks(held_out), flags.parallel());
  if (settings.closed_loop != 0 && !history.interrupted)
    mr::train(model, mr::closed_loop(fit, settings.closed_loop), loss, mr::LBFGS{stop});
  flags.finish<double>(model, history);

  const mr::Tensor<double> one_step = mr::simulate(model, test.series, mr::Feedback::measured);
  const mr::Tensor<double> free_run = mr::simulate(model, test.series, mr::Feedback::predicted);
  write_predictions(settings, test, one_step, free_run);
  std::cout << "wrote " << settings.predictions << " and " << flags.report
            << "\none_step_rmse=" << rmse(one_step, test.series.outputs)
            << " free_run_rmse=" << rmse(free_run, test.series.outputs) << " ms_per_iteration="
            << 1e3 * history.epochs[0].seconds / static_cast<double>(std::max<mr::Index>(history.steps, 1)) << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "forecast FILE.csv: learns how some columns follow from earlier rows, and predicts them.\n"
      "forecast FILE.mat: the same, where --output and --input name vectors. With --variable, they name that\n"
      "struct's fields, or that matrix's columns, counted from 1; by default it predicts all but the inputs.");
  Settings settings;
  command_line.positional(settings.files);
  command_line.flag("--output", "COLUMNS", settings.outputs,
                    "the names of the columns to predict, with commas between them");
  command_line.flag("--input", "COLUMNS", settings.inputs, "those of the columns that drive them, if any");
  settings.mat.add_to(command_line, "the matrix or the struct that holds the columns, in a MAT file");
  example::add_table_flags(command_line, settings.table, settings.missing);
  command_line.flag("--train", "A:B", settings.train, "the rows to learn from, counted from 0 and without B");
  command_line.flag("--test", "C:D", settings.test, "the rows to predict");
  command_line.flag("--delays", "D", settings.delays, "input delays 0 to D, and feedback delays 1 to D (default: 2)");
  command_line.flag("--hidden", "H", settings.hidden, "tanh units (default: 10)");
  command_line.flag("--iterations", "N", settings.iterations, "at most (default: 200)");
  command_line.toggle("--bayesian", settings.bayesian, "regularises the weights, which helps on a short series");
  command_line.flag("--closed-loop", "STEPS", settings.closed_loop, "then fine-tunes on free runs of this length");
  command_line.flag("--predictions", "FILE", settings.predictions, "where to write them (default: predictions.csv)");
  example::ScalingFlags scaling(command_line);
  example::TrainingFlags flags(command_line);
  flags.report = "forecast.html";
  if (!command_line.parse(count, arguments)) return;
  if (settings.files.size() == 1 && !settings.mat.variable.empty() && settings.outputs.empty())
    settings.outputs = settings.mat.columns_except(settings.files[0], names_in(settings.inputs));
  if (settings.files.size() != 1 || settings.outputs.empty())
    throw mr::Error("give one FILE.csv or FILE.mat, --output, --train and --test; see --help");
  const example::UnusedFlags unused(count, arguments);
  if (settings.reads_mat()) {
    unused.warn("on a MAT file",
                {"--encoding", "--delimiter", "--header-line", "--data-line", "--row-names", "--decimal",
                 "--footer-rows", "--missing", "--comments", "--skip-empty-rows", "--short-rows"});
  } else {
    unused.warn("on a CSV file", {"--channels"});
  }
  if (std::error_code unknown; std::filesystem::equivalent(settings.files[0], settings.predictions, unknown))
    throw mr::FileError(settings.predictions, "the predictions would replace the data; give --predictions FILE");
  flags.on_device([&](const auto& device) { fit_and_test(device, settings, scaling, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
