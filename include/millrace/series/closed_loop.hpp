#pragma once

#include <algorithm>
#include <millrace/series/delayed.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// The datastore that `closed_loop` returns. Each sample is a run of consecutive delayed samples, stacked.
class ClosedLoop {
 public:
  /// Says that an input column of the network is one of its outputs from `delay` steps earlier.
  struct Link {
    Index column;
    Index output;
    Index delay;
  };

  ClosedLoop(Delayed samples, Index steps) : samples_(std::move(samples)), steps_(steps) {
    check_option(steps > 0, "the steps of a closed loop", steps, "positive");
    Index longest = 0;
    for (const Delayed::Stretch& stretch : samples_.stretches()) {
      longest = std::max(longest, stretch.rows);
      for (Index row = 0; row < stretch.rows && steps <= stretch.rows; row += steps)
        starts_.push_back(stretch.first_sample + to_size(std::min(row, stretch.rows - steps)));
    }
    if (starts_.empty())
      fail<DataError>("a closed loop of ", steps, " steps is too long: the series has at most ", longest,
                      " samples in a row");
  }

  std::size_t size() const { return starts_.size(); }

  Sample<Tensor<double>, Tensor<double>> read(std::size_t index, const ReadContext& context = {}) const {
    check_index(index, size());
    const Index features = samples_.delay_line().features();
    const Index outputs = samples_.delay_line().outputs;
    Sample run{context.tensor<double>({steps_, features}), context.tensor<double>({steps_, outputs})};
    for (Index step = 0; step < steps_; ++step)
      samples_.read_into(starts_[index] + to_size(step), &run.input[step * features], &run.target[step * outputs]);
    return run;
  }

  std::vector<Link> feedback() const {
    const DelayLine& line = samples_.delay_line();
    std::vector<Link> all;
    Index column = std::ssize(line.delays.inputs) * line.inputs;
    for (const Index delay : line.delays.feedback) {
      for (Index output = 0; output < line.outputs; ++output) all.push_back({column++, output, delay});
    }
    return all;
  }

  std::string name(std::size_t index) const { return "the run from " + samples_.name(starts_.at(index)); }

 private:
  Delayed samples_;
  Index steps_;
  std::vector<std::size_t> starts_;
};

}  // namespace detail

/// Makes data for fine-tuning in closed loop, with `LBFGS` or `ScaledConjugateGradient`. Each sample is a run of
/// `steps` rows that starts from measured rows, and continues from the network's own outputs. The last run of a stretch
/// without gaps may overlap the previous run.
inline detail::ClosedLoop closed_loop(Delayed samples, Extent steps) { return {std::move(samples), steps}; }

}  // namespace millrace
