#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <millrace/parallel/across_ranks.hpp>
#include <millrace/train/solving/solve.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// Rank 0 runs the solver and the callbacks. Each rank adds up its own stretch of the samples when it is asked to.
template <class Job>
[[gnu::cold]] History solve_across_ranks(const Job& job, Group& group, const ReplicaOptions& options) {
  enum class Request : std::uint8_t { value, gradient, normal_equations, finish };  // the first three as in `Want`

  const SumsLayout layout = or_abort(group, [&] {
    check_shard({0, group.size(), options.shares});
    return prepare_solving(job);
  });
  require_agreement(group, terms_of(job, options, job.rule.description()));
  return or_abort(group, [&] {
    const auto share_model = [&] {
      HostMemory copy;
      const auto& parameters = job.model.parameters();
      share_array(job.model.backend(), group, parameters.values(), parameters.table().values_size(), copy);
      share_array(job.model.backend(), group, parameters.statistics(), 2 * parameters.table().statistics_size(), copy);
    };
    share_model();
    const auto size = static_cast<Index>(job.data.size());
    const Interval own = Shard{group.rank(), group.size(), options.shares}.of(size);
    Candidates devices = candidates_for(job, layout, own);
    const Roster roster{group.gather(devices.timed[devices.chosen].device), size, options.shares};
    devices.ranks = roster.report();

    Numbers at(to_size(layout.parameters));
    const auto serve = [&](Request request) {
      group.broadcast(std::as_writable_bytes(std::span(at)), 0);
      const std::span<double> sums = devices.all[devices.chosen]->add_up(static_cast<Want>(request), at);
      group.sum({sums.data(), std::ssize(sums)});
      return sums;
    };
    History history;
    Request request = Request::finish;
    if (group.rank() == 0) {
      history = lead_solving(job, devices, [&](Want want, std::span<const double> parameters) {
        auto asked = static_cast<Request>(want);
        group.share(asked);
        std::copy(parameters.begin(), parameters.end(), at.begin());
        return serve(asked);
      });
    }
    std::vector<std::shared_ptr<const void>> held;
    if (group.rank() != 0) MILLRACE_TELL(job.callbacks, hold_on_every_rank(held));
    for (group.share(request); request != Request::finish; group.share(request)) serve(request);
    share_model();
    share_history(group, history);
    return history;
  });
}

}  // namespace millrace::detail
