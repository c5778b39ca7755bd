#pragma once

#include <memory>
#include <millrace/parallel/device_replica.hpp>
#include <millrace/train/train.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The arguments of `train` without their types, for the code that spreads a run over replicas.
class AnyJob {
 public:
  AnyJob() = default;
  AnyJob(const AnyJob&) = delete;
  AnyJob& operator=(const AnyJob&) = delete;
  virtual ~AnyJob() = default;

  virtual AnyModel& model() const = 0;
  virtual const AnyDatastore& data() const = 0;
  virtual const TrainOptions& options() const = 0;

  /// Lines of the form "what: value" about the optimiser, the loss and the callbacks, which all ranks must agree on.
  virtual std::string describe() const = 0;

  /// What the callbacks need every rank to keep while the run lasts, though only rank 0 calls them.
  virtual std::vector<std::shared_ptr<const void>> hold_on_every_rank() const = 0;

  /// Runs the loop and the callbacks.
  virtual History run(Stepper& stepper) const = 0;
};

template <class Job>
class JobOf final : public AnyJob {
 public:
  explicit JobOf(const Job& job) : job_(job), data_(job.data) {}

  AnyModel& model() const override { return job_.model; }
  const AnyDatastore& data() const override { return data_; }
  const TrainOptions& options() const override { return job_.options; }
  History run(Stepper& stepper) const override { return job_.run(stepper); }

  std::string describe() const override {
    std::string lines = "the optimiser: ";
    if constexpr (BatchSolver<typename Job::RuleType>) {
      lines += job_.rule.description();
    } else {
      lines += describe_rule(job_.rule);
    }
    lines += text("\nthe loss: ", description_of(job_.loss), '\n');
    MILLRACE_TELL(job_.callbacks, describe_for_ranks(lines));
    return lines;
  }

  std::vector<std::shared_ptr<const void>> hold_on_every_rank() const override {
    std::vector<std::shared_ptr<const void>> held;
    MILLRACE_TELL(job_.callbacks, hold_on_every_rank(held));
    return held;
  }

 private:
  const Job& job_;
  Erased<typename Job::Data> data_;
};

/// A shard's part of the job's validation, which is among its callbacks.
template <class Model, class Job>
EvaluationSums validate_shard(Model& model, const Job& job, const Shard& shard) {
  EvaluationSums own;
  const auto part =
      [&](auto& callback) -> decltype(void(callback.evaluate_shard(model, job.loss, job.options, shard))) {
    own = callback.evaluate_shard(model, job.loss, job.options, shard);
  };
  tell(part, job.callbacks);
  return own;
}

/// A replica that trains `model` for a job. `owned` is that model if the replica is to own it, and else null.
template <class Via, class Model, class Job>
std::unique_ptr<Replica> replica_of(Model& model, std::unique_ptr<AnyModel> owned, const Job& job,
                                    const AnyDatastore& data, const LoaderOptions& loading, bool synchronize_norms) {
  using B = typename Model::BackendType;
  return make_replica(gradient_task(model, job, data), loading,
                      ReplicaSetup<B>{std::move(owned), &Via::template connect<B>, synchronize_norms,
                                      [&](const Shard& shard) { return validate_shard(model, job, shard); }});
}

}  // namespace millrace::detail
