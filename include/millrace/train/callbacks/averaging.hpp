#pragma once

#include <algorithm>
#include <memory>
#include <millrace/backend/parameters.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/run.hpp>
#include <type_traits>

namespace millrace {

/// Which steps `average_weights` counts, and by how much.
struct AverageOptions {
  double decay = 0.999;  ///< the share of the average that each step keeps. With 1, all steps count the same.
  Extent from_step = 0;  ///< the steps to leave out
};

namespace detail {

template <class T>
struct MoveTowards {
  const T* goal;
  T* average;
  T share;

  bool allows_wide_lanes() const { return wide_aligned(goal, average); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto old = lanes.load(average + site.index);
    lanes.store(average + site.index, old + (lanes.load(goal + site.index) - old) * share);
  }
};

/// The callback that `average_weights` makes.
class WeightAverage {
 public:
  explicit WeightAverage(const AverageOptions& options) : options_(options) {
    check_option(options.decay >= 0 && options.decay <= 1, "the average's decay", options.decay, "from 0 to 1");
  }

  void on_start(const RunState& /*run*/) {
    average_.reset();
    count_ = 0;
  }

  /// The first steps count equally, until the decay forgets faster than that, so the average has no bias towards its
  /// start.
  void on_step(auto& run) {
    if (run.history.steps <= options_.from_step) return;
    const auto& live = run.model.parameters();
    const auto& average = average_of(live);
    using T = std::remove_pointer_t<decltype(live.values())>;
    const auto share = static_cast<T>(std::max(1 - options_.decay, 1 / static_cast<double>(++count_)));
    live.backend().template for_each<T>(Grid::flat(live.table().values_size()),
                                        MoveTowards<T>{live.master_values(), average.values(), share});
    live.backend().template for_each<T>(Grid::flat(live.table().statistics_size()),
                                        MoveTowards<T>{live.master_statistics(), average.master_statistics(), share});
  }

  void on_checkpoint(auto& run, Archive& archive) {
    archive.require("the average of the weights",
                    text("a decay of ", options_.decay, " from step ", options_.from_step));
    archive("average/count", count_);
    if (count_ == 0 || (!archive.saving() && !archive.restoring())) return;
    auto& average = average_of(run.model.parameters());
    for (const ParameterInfo& info : average.table()) {
      auto values = average.read(info.name);
      archive(text("average/", info.name), values);
      if (archive.restoring()) average.write(info.name, values);
    }
  }

  void on_finish(auto& run) {
    auto& live = run.model.parameters();
    if (count_ == 0) return;
    for (const ParameterInfo& info : live.table()) live.write(info.name, average_of(live).read(info.name));
    average_.reset();
  }

 private:
  template <class Parameters>
  Parameters& average_of(const Parameters& live) {
    if (!average_) average_ = std::make_shared<Parameters>(live.backend(), live.table());
    return *static_cast<Parameters*>(average_.get());
  }

  AverageOptions options_;
  std::shared_ptr<void> average_;  // `Parameters` on the run's backend
  Index count_ = 0;
};

}  // namespace detail

/// Keeps a moving average of the parameters and statistics, and gives the model that at the end. Validations
/// during the run are of the live weights.
inline detail::WeightAverage average_weights(const AverageOptions& options = {}) {
  return detail::WeightAverage(options);
}

}  // namespace millrace
