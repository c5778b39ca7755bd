#pragma once

#include <algorithm>
#include <memory>
#include <millrace/model/save.hpp>
#include <millrace/train/callbacks/checkpoints.hpp>
#include <millrace/train/checkpoint/folder.hpp>
#include <millrace/train/closing.hpp>
#include <millrace/train/loop.hpp>
#include <string>
#include <system_error>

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
  best_.start(run, nullptr);
  saved_at_.reset();
  restored_best_file_ = false;
  run.parts.save_before_closing = [this, &run] { save_if_new(run); };
}

MILLRACE_API void Checkpoints::on_validation(const RunState& run) {
  if (best_.update(run.history)) save_model(*run.parts.model, best_file());
}

MILLRACE_HOT_API void Checkpoints::on_pause(RunState& run) {
  if (saved_at_) {
    if (is_due(run)) save_if_new(run);
    return;
  }
  folder_->resume(run);
  saved_at_ = position(run);
  saved_at_->holds_best_model = restored_best_file_;
  since_ = {};
}

MILLRACE_API void Checkpoints::on_checkpoint(const RunState& run, Archive& archive) {
  best_.serialize(archive, "the best model");
  serialize_best_file(run, archive);
}

MILLRACE_HOT_API Checkpoints::Position Checkpoints::position(const RunState& run) {
  return {run.history.steps, run.in_epoch, !run.progress.finish_reason.empty(),
          is_ending(run) && needs_closing_validation(run)};
}

/// Each checkpoint holds the whole history. Once that outweighs the model, only one in so many of the periodic
/// checkpoints is saved, or else the time for them would grow with the square of the run's length.
inline Index thinning(const RunState& run) {
  constexpr Index parameters_per_record = 8;  // which take about as many bytes
  const Index records = std::ssize(run.history.epochs) + std::ssize(run.history.validations);
  return 1 + records / std::max<Index>(run.parts.model->parameter_table().values_size() / parameters_per_record, 4096);
}

MILLRACE_HOT_API bool Checkpoints::is_due(const RunState& run) const {
  const auto divides = [&](Index every, Index count) {
    return every > 0 && count % every == 0 && count / every % thinning(run) == 0;
  };
  if (run.stopping() || (is_ending(run) && (!run.in_epoch || needs_closing_validation(run)))) return true;
  if (options_.every_seconds > 0 && since_.seconds() >= options_.every_seconds) return true;
  return run.in_epoch ? divides(options_.every_steps, run.history.steps)
                      : divides(options_.every_epochs, std::ssize(run.history.epochs));
}

MILLRACE_API void Checkpoints::save_if_new(RunState& run) {
  if (run.history.steps == 0 || position(run) == saved_at_) return;
  run.settle();
  check_weights(run);
  folder_->save(run, options_.keep);
  saved_at_ = position(run);
  since_ = {};
}

MILLRACE_API std::filesystem::path Checkpoints::best_file() const { return folder_->path() / "best.safetensors"; }

MILLRACE_API void Checkpoints::serialize_best_file(const RunState& run, Archive& archive) {
  constexpr std::string_view key = "best.safetensors";
  std::error_code absent;
  if (archive.saving() && position(run).holds_best_model) {
    std::string bytes;
    if (best_.step > 0 && exists(best_file(), absent)) bytes = as_text(os::read_file(best_file()));
    archive(key, bytes);
  }
  if (!archive.restoring() || !archive.has(key)) return;
  restored_best_file_ = true;
  if (archive.saved_text(key).empty()) {
    remove(best_file(), absent);
  } else {
    os::write_file(best_file(), archive.saved_text(key));
  }
}

}  // namespace millrace::detail
