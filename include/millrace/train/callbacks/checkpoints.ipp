#pragma once

#include <memory>
#include <millrace/model/save.hpp>
#include <millrace/train/callbacks/checkpoints.hpp>
#include <millrace/train/checkpoint/folder.hpp>

namespace millrace::detail {

MILLRACE_API Checkpoints::Checkpoints(std::filesystem::path folder, const CheckpointOptions& options)
    : path_(std::move(folder)), options_(options), best_(options.best) {
  check_option(options.keep > 0, "the number of checkpoints to keep", options.keep, "positive");
  check_option(options.every_steps >= 0 && options.every_epochs >= 0 && options.every_seconds >= 0,
               "the time between checkpoints", "negative", "at least 0");
}

MILLRACE_API void Checkpoints::on_start(RunState& run) {
  const auto folder = std::make_shared<const CheckpointFolder>(path_);
  run.held.push_back(folder);
  folder_ = folder.get();
  best_.reset();
  saved_at_ = -1;
}

MILLRACE_API void Checkpoints::on_validation(const RunState& run) {
  if (best_.update(run.history)) save_model(*run.parts.model, folder_->path() / "best.safetensors");
}

MILLRACE_HOT_API void Checkpoints::on_pause(RunState& run) {
  if (saved_at_ < 0) {
    folder_->resume(run);
  } else if (position(run) != saved_at_ && is_due(run)) {
    folder_->save(run, options_.keep);
  } else {
    return;
  }
  saved_at_ = position(run);
  since_ = {};
}

MILLRACE_API void Checkpoints::on_checkpoint(const RunState& /*run*/, Archive& archive) {
  best_.serialize(archive, "the best model");
}

MILLRACE_HOT_API bool Checkpoints::is_due(const RunState& run) const {
  const auto divides = [](Index every, Index count) { return every > 0 && count % every == 0; };
  const Index epochs = std::ssize(run.history.epochs);
  return run.stopping() || (options_.every_seconds > 0 && since_.seconds() >= options_.every_seconds) ||
         (run.in_epoch ? divides(options_.every_steps, run.history.steps)
                       : divides(options_.every_epochs, epochs) || epochs == run.options.epochs);
}

}  // namespace millrace::detail
