#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <millrace/core/stopwatch.hpp>
#include <millrace/evaluation/measure_scaling.hpp>
#include <millrace/solve/summing.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/run.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The devices that a solver may work on, and the one that it has chosen.
struct Candidates {
  std::vector<std::unique_ptr<Summing>> all{};
  std::size_t chosen = 0;
  std::vector<ReplicaInfo> timed{};  // one entry for each device in `all`
  std::vector<ReplicaInfo> ranks{};  // set if the solver runs on several ranks

  /// Chooses the fastest device. Each device computes an iteration's sums twice, and only the second run is timed,
  /// because the first run also initialises its libraries.
  void choose(Want want, const Numbers& parameters) {
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < all.size() && all.size() > 1; ++i) {
      all[i]->add_up(want, parameters);
      const Stopwatch elapsed;
      all[i]->add_up(want, parameters);
      all[i]->add_up(Want::value, parameters);
      const double seconds = elapsed.seconds();
      timed[i].note = text("an iteration takes ", significant(1e3 * seconds, 3), " ms");
      if (seconds < std::exchange(least, std::min(least, seconds))) chosen = i;
    }
  }

  std::vector<ReplicaInfo> report() const {
    std::vector<ReplicaInfo> workers = ranks.empty() ? all[chosen]->workers() : ranks;
    if (all.size() == 1) return workers;
    workers[0].note = timed[chosen].note;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i != chosen) workers.push_back({timed[i].device, 0, timed[i].note + ", so it is not used"});
    }
    return workers;
  }
};

/// Runs a solver's iterations as the steps of one epoch. The solver holds the parameters in double, and the model gets
/// a copy after each iteration.
template <class Job>
class SolverSteps final : public Stepper {
  using Solver = typename Job::RuleType;
  using T = typename Job::ModelType::Scalar;

 public:
  /// `objective` returns the sums over all the samples, including the samples on other ranks.
  SolverSteps(const Job& job, Candidates& devices, Objective objective)
      : job_(job),
        devices_(devices),
        objective_(objective),
        state_(job.rule),
        at_{free_parameters(job.model)},
        units_(units_of_loss()),
        fixed_(fixed_numbers()) {}

  static Numbers free_parameters(const typename Job::ModelType& model) {
    Numbers all;
    for_each_free(model.parameters().table(), [&](const ParameterInfo& info, Index /*column*/) {
      for (const T value : model.parameters().read(info.name)) all.push_back(value);
    });
    return all;
  }

  void attach(RunState& run) override {
    run_ = &run;
    run.iterates = true;
    job_.model.input_type().trained = name_of(element_info<ElementOf<decltype(ItemOf<typename Job::Data>::input)>>);
    run.total_steps =
        std::min(job_.options.max_steps.value_or(job_.rule.stop.iterations), job_.rule.stop.iterations.value);
  }

  std::optional<Index> steps_per_epoch() const override { return std::nullopt; }
  void describe(Resources& resources) const override { resources.replicas = devices_.report(); }
  void start_epoch(Index /*epoch*/, Index /*first_step*/) override { elapsed_ = {}; }

  Index next() override {
    if (job_.model.options().scaling != scaling_ || fixed_numbers() != fixed_)
      fail("the model's scaling or frozen layers changed during a solver's run; call train again for that");
    if (job_.model.parameters().version() != version_) start_from_model();
    judge(run_->history.steps, 0);
    return run_->stopping() ? 0 : static_cast<Index>(job_.data.size());
  }

  double submit(double /*rate_factor*/) override {
    state_.iterate([this](Want want, std::span<const double> at) { return in_units(want, at); }, at_);
    auto& parameters = job_.model.parameters();
    for_each_free(parameters.table(), [&](const ParameterInfo& info, Index column) {
      const auto values =
          std::span<const double>(at_.parameters).subspan(to_size(column), to_size(info.shape.elements()));
      parameters.write(info.name, converted<T>(Tensor<double>(info.shape, values)));
    });
    version_ = parameters.version();
    loss_ = LossTotal{at_.loss * units_.mean(), 1};
    judge(run_->history.steps + 1, elapsed_.seconds());
    return at_.step_size;
  }

  std::optional<LossTotal> collect(bool /*wait*/) override { return std::exchange(loss_, std::nullopt); }

  std::string optimiser() const override { return job_.rule.description(); }

  void serialize(Archive& archive, RunState& /*run*/) override {
    const auto part = [&](const char* name, auto& value) { archive(text("solver/", name), value); };
    part("parameters", at_.parameters);
    part("loss", at_.loss);
    part("gradient's norm", at_.gradient_norm);
    part("stuck", at_.stuck);
    state_.each_part(part);
    std::string device = devices_.timed[devices_.chosen].device;
    part("device", device);
    if (!archive.restoring()) return;
    version_ = job_.model.parameters().version();
    for (std::size_t i = 0; i < devices_.timed.size(); ++i) {  // reuse the saved device, so that the run is exact
      if (devices_.timed[i].device == device) devices_.chosen = i;
    }
  }

 private:
  /// Returns what an error as large as the final `Rescale` layer's scale adds to the loss and to the
  /// loss's weight. The solver measures the loss in these units, so that the damping and `min_gradient`
  /// do not depend on the targets' units.
  LossTotal units_of_loss() const {
    if constexpr (SquaredLoss<typename Job::LossType> &&
                  std::same_as<typename Job::ModelType::template LastLayer<0>, Rescale>) {
      const Tensor<T> scales = job_.model.parameters().read(job_.model.layers().back().path + ".scale");
      const Numbers roots = output_roots(job_.loss, scales.shape(), scales.shape());
      const auto count = static_cast<double>(roots.size());
      LossTotal mean;
      for (std::size_t i = 0; i < roots.size(); ++i)
        mean += {std::pow(roots[i] * scales[i], 2) / count, roots[i] * roots[i] / count};
      if (mean.sum > 0) return mean;
    }
    return {1, 1};
  }

  std::span<const double> in_units(Want want, std::span<const double> parameters) {
    const std::span<const double> sums = objective_(want, parameters);
    scaled_.resize(sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) scaled_[i] = sums[i] / units_.sum;
    scaled_[1] = sums[1] / units_.weight;
    scaled_[2] = sums[2];
    return scaled_;
  }

  /// The frozen parameters and the statistics, of which the workers have copies.
  Numbers fixed_numbers() const {
    Numbers all;
    for (const ParameterInfo& info : job_.model.parameters().table()) {
      if (info.trained() && info.rate > 0) continue;
      for (const T value : job_.model.parameters().read(info.name)) all.push_back(value);
    }
    return all;
  }

  /// Restarts the solver from the model's weights: at the first step, and after a callback has written to them.
  void start_from_model() {
    state_ = typename Solver::State(job_.rule);
    at_ = {free_parameters(job_.model)};
    version_ = job_.model.parameters().version();
    const std::span<const double> sums = in_units(Want::value, at_.parameters);
    if (sums[1] == 0) fail<DataError>("no sample has a target with any weight");
    at_.loss = sums[0] / sums[1];
    if (!std::isfinite(at_.loss))
      fail<DivergenceError>("the loss is not finite before the first iteration", first_bad_sample());
  }

  std::string first_bad_sample() const {
    constexpr bool may_be_missing = std::same_as<typename Job::LossType, WeightedMSE>;
    BlockReader reader(job_.data, {});
    for (Index i = 0; std::cmp_less(i, job_.data.size()); ++i) {
      const auto& one = reader.read({i, i + 1});
      const std::string name = sample_name(job_.data, to_size(i));
      if (!sample_is_finite(view_of(one.inputs), 0)) return text(": ", name, " has a NaN or an infinity in its input");
      if (!sample_is_finite(view_of(one.targets), 0) && !may_be_missing)
        return text(": ", name, " has a NaN or an infinity in its target; WeightedMSE leaves missing targets out");
    }
    return "; scale the data, or start from smaller weights";
  }

  void judge(Index iterations, double seconds) const {
    Stopping stopping = job_.rule.stop;
    stopping.goal /= units_.mean();
    if (std::string reason = at_.verdict(stopping, iterations, seconds); !reason.empty()) run_->stop(std::move(reason));
  }

  const Job& job_;
  Candidates& devices_;
  Objective objective_;
  typename Solver::State state_;
  Iterate at_;
  LossTotal units_;
  Numbers fixed_;
  InputScaling scaling_ = job_.model.options().scaling;
  Numbers scaled_;
  std::optional<std::uint64_t> version_;
  std::optional<LossTotal> loss_;
  RunState* run_ = nullptr;
  Stopwatch elapsed_;
};

}  // namespace millrace::detail
