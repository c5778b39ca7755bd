#pragma once

#include <cstddef>
#include <millrace/model/any_model.hpp>
#include <millrace/train/callbacks/early_stop.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API EarlyStop::EarlyStop(const EarlyStopOptions& options, std::string name, bool needs_validation)
    : options_(options), name_(std::move(name)), needs_validation_(needs_validation), best_(options.watch) {
  check_option(options.patience >= 0, "the patience", options.patience, "at least 0");
}

MILLRACE_API void EarlyStop::on_start(RunState& run) {
  const char* callback = options_.patience > 0 ? "stop_early" : "restore_best";
  best_.start(run, needs_validation_ ? callback : nullptr);
  best_weights_.clear();
}

MILLRACE_API void EarlyStop::on_validation(RunState& run) {
  if (best_.update(run.history) && options_.restore_best) {
    const AnyModel& model = *run.parts.model;
    best_weights_.clear();
    for (const ParameterInfo& info : model.parameter_table()) best_weights_.push_back(model.read_parameter(info.name));
  }
  stop_if_stale(run);
}

MILLRACE_API void EarlyStop::on_checkpoint(RunState& run, Archive& archive) {
  best_.serialize(archive, name_);
  const ParameterTable& table = run.parts.model->parameter_table();
  if (archive.restoring() && archive.has(text(name_, '/', table[0].name))) best_weights_.resize(table.size());
  for (std::size_t i = 0; i < best_weights_.size(); ++i) archive(text(name_, '/', table[i].name), best_weights_[i]);
  if (archive.restoring()) stop_if_stale(run);
}

MILLRACE_API void EarlyStop::on_finish(const RunState& run) const {
  AnyModel& model = *run.parts.model;
  for (std::size_t i = 0; i < best_weights_.size(); ++i)
    model.write_parameter(model.parameter_table()[i].name, best_weights_[i]);
  if (best_weights_.empty() || best_.step == run.history.steps) return;
  run.say(text("the model is that of step ", best_.step, ", whose validation ", best_.measure(), " was ",
               significant(best_.best, 4)));
}

MILLRACE_API void EarlyStop::stop_if_stale(RunState& run) const {
  if (options_.patience == 0 || best_.waited < options_.patience) return;
  run.stop(text("the validation ", best_.measure(), " has not improved in ", best_.waited, " validations"));
}

}  // namespace millrace::detail
