#pragma once

#include <algorithm>
#include <memory>
#include <millrace/parallel/across_ranks.hpp>
#include <millrace/train/solving/solve.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace millrace::detail {

/// A solver's objective over the ranks. Rank 0 asks, and each rank adds up its own stretch of the samples.
class SharedObjective {
 public:
  SharedObjective(Group& group, Summing& own, const SumsLayout& layout)
      : group_(group), own_(own), at_(to_size(layout.parameters)) {}

  std::span<const double> operator()(Want want, std::span<const double> parameters) {
    std::copy(parameters.begin(), parameters.end(), at_.begin());
    std::optional<Want> request = want;
    group_.share(request);
    return answer(want);
  }

  /// The other ranks answer until rank 0 calls this too. All get its `failure`, which is empty if there was none.
  std::string serve(std::string failure) {
    std::optional<Want> request;
    for (group_.share(request); request; group_.share(request)) answer(*request);
    group_.share_list(failure);
    return failure;
  }

 private:
  std::span<const double> answer(Want want) {
    return or_abort(group_, [&] {
      group_.broadcast(std::as_writable_bytes(std::span(at_)), 0);
      const std::span<double> sums = own_.add_up(want, at_);
      group_.sum({sums.data(), std::ssize(sums)});
      return sums;
    });
  }

  Group& group_;
  Summing& own_;
  Numbers at_;
};

/// Rank 0 runs the solver and the callbacks. Each rank stays on its model's device, so that a resumed run is exact.
template <class Job>
[[gnu::cold]] History solve_across_ranks(const Job& job, Group& group, const ReplicaOptions& options) {
  const SumsLayout layout = or_abort(group, [&] {
    check_shard({0, group.size(), options.shares});
    return prepare_solving(job);
  });
  require_agreement(group, terms_of(job, options, job.rule.description()));
  const auto share_model = [&] {
    HostMemory copy;
    const auto& parameters = job.model.parameters();
    share_array(job.model.backend(), group, parameters.values(), parameters.table().values_size(), copy);
    share_array(job.model.backend(), group, parameters.statistics(), 2 * parameters.table().statistics_size(), copy);
  };
  const auto size = static_cast<Index>(job.data.size());
  Candidates devices = or_abort(group, [&] {
    share_model();
    return candidates_for(job, layout, Shard{group.rank(), group.size(), options.shares}.of(size), false);
  });
  devices.ranks = Roster{group.gather(describe_rank(job.model.backend())), size, options.shares}.report();

  SharedObjective objective(group, *devices.all[0], layout);
  History history;
  std::vector<std::shared_ptr<const void>> held;
  try {
    if (group.rank() != 0) MILLRACE_TELL(job.callbacks, hold_on_every_rank(held));
    if (group.rank() == 0)
      history = lead_solving(job, devices, [&](Want want, std::span<const double> at) { return objective(want, at); });
  } catch (...) {
    objective.serve("rank 0 failed: " + cause_at_hand());
    throw;
  }
  if (const std::string failure = objective.serve({}); !failure.empty()) fail(failure);
  share_model();
  share_history(group, history);
  return history;
}

}  // namespace millrace::detail
