#pragma once

#include <algorithm>
#include <memory>
#include <millrace/parallel/across_ranks.hpp>
#include <millrace/parallel/broadcast_history.hpp>
#include <millrace/solve/solve.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace millrace::detail {

/// A solver's objective over the ranks. Rank 0 broadcasts each request, and each rank sums over its own
/// range of samples.
class SharedObjective {
 public:
  SharedObjective(AnyCommunicator& ranks, Summing& own, const SumsLayout& layout)
      : ranks_(ranks), own_(own), at_(to_size(layout.parameters)) {}

  std::span<const double> operator()(Want want, std::span<const double> parameters) {
    std::copy(parameters.begin(), parameters.end(), at_.begin());
    std::optional<Want> request = want;
    ranks_.broadcast_value(request);
    return answer(want);
  }

  /// The other ranks answer requests here until rank 0 calls this too. All ranks then get rank 0's `failure`, if any.
  std::string serve(std::string failure) {
    std::optional<Want> request;
    for (ranks_.broadcast_value(request); request; ranks_.broadcast_value(request)) answer(*request);
    ranks_.broadcast_list(failure);
    return failure;
  }

 private:
  std::span<const double> answer(Want want) {
    return or_abort(ranks_, [&] {
      ranks_.broadcast(std::as_writable_bytes(std::span(at_)), 0);
      const std::span<double> sums = own_.add_up(want, at_);
      ranks_.sum({sums.data(), std::ssize(sums)});
      return sums;
    });
  }

  AnyCommunicator& ranks_;
  Summing& own_;
  Numbers at_;
};

/// Rank 0 runs the solver and the callbacks. Each rank stays on its model's device, so that a resumed run is exact.
template <class Job>
History solve_across_ranks(const Job& job, AnyCommunicator& ranks, const ReplicaOptions& options) {
  const SumsLayout layout = or_abort(ranks, [&] {
    check_shard({0, ranks.size(), options.shares});
    return prepare_solving(job);
  });
  const JobOf erased(job);
  require_agreement(ranks, erased, options);
  const auto broadcast_model = [&] {
    HostMemory copy;
    const auto& parameters = job.model.parameters();
    broadcast_array(job.model.backend(), ranks, parameters.values_to_write(), parameters.table().values_size(), copy);
    broadcast_array(job.model.backend(), ranks, parameters.master_statistics(),
                    2 * parameters.table().statistics_size(), copy);
  };
  const auto size = static_cast<Index>(job.data.size());
  Candidates devices = or_abort(ranks, [&] {
    broadcast_model();
    return candidates_for(job, layout, Shard{ranks.rank(), ranks.size(), options.shares}.of(size), false);
  });
  devices.ranks = report_ranks(ranks, job.model.backend().description(), job.model, size, options);

  SharedObjective objective(ranks, *devices.all[0], layout);
  History history;
  std::vector<std::shared_ptr<const void>> held;
  try {
    if (ranks.rank() != 0) held = erased.hold_on_every_rank();
    if (ranks.rank() == 0)
      history = run_solver(job, devices, [&](Want want, std::span<const double> at) { return objective(want, at); });
  } catch (...) {
    objective.serve("rank 0 failed: " + current_exception_text());
    throw;
  }
  if (const std::string failure = objective.serve({}); !failure.empty()) fail(failure);
  broadcast_model();
  broadcast_history(ranks, history);
  return history;
}

}  // namespace millrace::detail
