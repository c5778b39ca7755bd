#pragma once

#include <functional>
#include <millrace/evaluation/evaluate.hpp>
#include <millrace/train/checkpoint/identity.hpp>
#include <millrace/train/run.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace {

/// When `validate_on` evaluates the model, and what it measures.
/// The last step is always followed by a validation, and by default so is each iteration of a solver. A run that is
/// resumed or extended knows only the scheduled validations.
struct ValidationOptions {
  Extent every_steps = 0;         ///< if it is set, epochs do not count
  Extent every_epochs = 1;        ///< the epochs from one validation to the next
  std::vector<Metric> metrics{};  ///< as in `EvaluateOptions`
  Extent batch_size = 0;          ///< by default, that of one part of a training batch
};

namespace detail {

/// Decides when to validate, and puts the results into the history.
class ValidationSchedule {
 public:
  explicit ValidationSchedule(ValidationOptions options);

  /// Reports now whatever can be known to be wrong, and not after the first epoch.
  /// `classifies` says for each loss whether the validations count its classes, and `validate` makes a validation.
  void start(RunState& run, const AnyDatastore& data, const std::vector<bool>& classifies,
             std::function<void()> validate) const;

  bool is_due_after_step(const RunState& run) const;
  static bool is_due_after_epoch(const RunState& run);

  /// `own` evaluates this replica's shard. A step is validated only once.
  void validate(RunState& run, FunctionRef<EvaluationSums(const Shard&)> own) const;

  EvaluateOptions evaluate_options(const TrainOptions& training) const;

  /// The lines that all ranks must agree on.
  std::string describe(const AnyDatastore& data) const;

 private:
  ValidationOptions options_;
};

/// The callback that `validate_on` makes.
template <class D>
class Validation {
  static_assert(require_mini_batchable<D>());

 public:
  Validation(Held<D> data, ValidationOptions options) : data_(std::move(data)), schedule_(std::move(options)) {}

  template <class Model, class Loss>
  void on_start(Run<Model, Loss>& run) const {
    Criterion<Model, Loss> criterion(run.model, run.loss);
    std::vector<bool> classifies(criterion.size());
    for (std::size_t k = 0; k < criterion.size(); ++k) classifies[k] = criterion.part(k).rules().classifies();
    schedule_.start(run, Erased<D>(*data_), classifies, [this, &run] { validate(run); });
  }

  void on_step(auto& run) const {
    if (schedule_.is_due_after_step(run)) validate(run);
  }

  void on_epoch(auto& run) const {
    if (ValidationSchedule::is_due_after_epoch(run)) validate(run);
  }

  void on_checkpoint(const RunState& /*run*/, Archive& archive) {
    if (!identity_) identity_ = identify_data(*data_);
    require_data(archive, *identity_, "validation");
  }

  /// A replica's part of a validation. Rank 0 reads all of a stream that cannot be partitioned.
  EvaluationSums evaluate_shard(auto& model, const auto& loss, const TrainOptions& training, const Shard& shard) const {
    if (!Partitionable<D> && shard.index > 0) return {};
    return sum_evaluation(model, *data_, loss, schedule_.evaluate_options(training),
                          Partitionable<D> ? shard : Shard{});
  }

  void describe_for_ranks(std::string& lines) const { lines += schedule_.describe(Erased<D>(*data_)); }

 private:
  void validate(auto& run) const {
    schedule_.validate(run,
                       [&](const Shard& shard) { return evaluate_shard(run.model, run.loss, run.options, shard); });
  }

  Held<D> data_;
  ValidationSchedule schedule_;
  std::optional<DataIdentity> identity_;
};

}  // namespace detail

/// A callback for `train` that evaluates the model on `data` with the run's loss, after each epoch by default, and
/// puts the result in the history. It holds `data` as a view does.
template <class Data>
detail::Validation<detail::Store<Data>> validate_on(Data&& data, ValidationOptions options = {}) {
  return {detail::hold(std::forward<Data>(data)), std::move(options)};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/callbacks/validation.ipp>
#endif
