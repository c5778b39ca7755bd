#pragma once

#include <millrace/train/callbacks/validation.hpp>
#include <millrace/train/closing.hpp>

namespace millrace::detail {

MILLRACE_API ValidationSchedule::ValidationSchedule(ValidationOptions options) : options_(std::move(options)) {
  check_option(options_.every_steps >= 0 && options_.every_epochs > 0, "the time between validations", "not positive",
               "positive");
}

MILLRACE_API void ValidationSchedule::start(RunState& run, const AnyDatastore& data,
                                            const std::vector<bool>& classifies, std::function<void()> validate) const {
  if (data.size() == std::size_t{0}) fail<DataError>("the validation datastore is empty");
  [[maybe_unused]] const ClassMap matched(data.class_names(), run.parts.model->class_names());
  if (run.parts.validation) fail("train takes one validate_on; for more, call evaluate in a callback");
  ValidationPlan plan{{}, options_.every_steps == 0 ? options_.every_epochs.value : 0, std::move(validate)};
  check_metrics(options_.metrics, classifies.size());
  EvaluationSums blank;
  for (const bool has_classes : classifies) {
    blank.parts.push_back({.confusion = ConfusionMatrix(has_classes ? 1 : 0)});
    if (has_classes) blank.parts.back().confusion.add(0, 0);
  }
  for (const NamedValue& measure : blank.result({}).measures())
    plan.measures.push_back({measure.name, !measure.name.starts_with("loss")});
  for (const Metric& metric : options_.metrics)
    plan.measures.push_back({part_name(metric.name, metric.output, classifies.size()), metric.higher_is_better});
  run.parts.validation = std::move(plan);
}

MILLRACE_HOT_API bool ValidationSchedule::is_due_after_step(const RunState& run) const {
  const Index every = options_.every_steps > 0 || !run.iterates ? options_.every_steps.value : 1;
  return every > 0 && run.history.steps % every == 0;
}

MILLRACE_API bool ValidationSchedule::is_due_after_epoch(const RunState& run) {
  return run.closing || validates_after_this_epoch(run);
}

MILLRACE_API void ValidationSchedule::validate(RunState& run, FunctionRef<EvaluationSums(const Shard&)> own) const {
  History& history = run.history;
  if (!history.validations.empty() && history.validations.back().step == history.steps) return;
  run.settle();
  add_validation(history, run.parts.stepper->all_reduce_validation(own).result(options_.metrics));
}

MILLRACE_API EvaluateOptions ValidationSchedule::evaluate_options(const TrainOptions& training) const {
  const Index batch_size =
      options_.batch_size > 0 ? options_.batch_size.value : divide_up(training.batch_size, training.accumulation);
  return {batch_size, training.loader_threads, options_.metrics};
}

MILLRACE_API std::string ValidationSchedule::describe(const AnyDatastore& data) const {
  return text("the validation's metrics: ", options_.metrics.size(),
              "\nthe validation's batch size: ", options_.batch_size, '\n',
              data.size() ? text("the size of the validation data: ", *data.size(), '\n') : "");
}

}  // namespace millrace::detail
