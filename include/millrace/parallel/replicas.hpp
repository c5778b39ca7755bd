#pragma once

#include <millrace/parallel/across_ranks.hpp>
#include <millrace/parallel/in_process.hpp>
#include <millrace/parallel/solving.hpp>
#include <millrace/train/train.hpp>
#include <tuple>
#include <utility>
#include <vector>

// The arguments that make `train` split each batch among replicas of the model: see docs/parallel.md.
namespace millrace {

namespace detail {

/// What `replicas(count)` gives.
template <class Via = ViaHost>
struct LocalReplicas : ParallelPlan {
  int count = 1;
  ReplicaOptions options{};

  bool is_alone() const { return count == 1; }

  History run(const auto& job) const {
    const DividedThreads threads(job.model.backend(), count);
    return descend_in_process<Via, false>(job, std::tuple(threads.siblings()), options);
  }

  [[noreturn]] History run(const SolverJob auto& /*job*/) const {
    fail("a solver uses all of its backend's cores already, so it takes no replicas(n); for more, use MPI ranks");
  }
};

/// What `replicas_with` gives.
template <Backend... Others>
struct MixedReplicas : ParallelPlan {
  std::tuple<std::vector<Others>...> others;
  ReplicaOptions options{};

  static bool is_alone() { return false; }

  History run(const auto& job) const { return descend_in_process<ViaHost, true>(job, others, options); }

  template <SolverJob Job>
  History run(const Job& /*job*/) const {
    static_assert(never<Job>,
                  "millrace: a solver works on one device in each process, so it takes no replicas_with; "
                  "with_device(\"auto\") times each");
    return {};
  }
};

/// What `replicas(communicator)` gives.
template <Communicator C, class Via = ViaHost>
struct RankReplicas : ParallelPlan {
  C* ranks = nullptr;
  ReplicaOptions options{};

  bool is_alone() const { return ranks->size() == 1; }

  History run(const auto& job) const {
    CommunicatorOf erased(*ranks);
    return descend_across_ranks<Via>(job, erased, options);
  }

  History run(const SolverJob auto& job) const {
    CommunicatorOf erased(*ranks);
    return solve_across_ranks(job, erased, options);
  }
};

}  // namespace detail

/// `count` replicas in this process, the model among them. On the CPU they divide the model's threads. On a GPU, each
/// takes a card.
inline detail::LocalReplicas<> replicas(Extent count, ReplicaOptions options = {}) {
  detail::check_option(count > 0 && count <= 4096, "the number of replicas", count, "from 1 to 4096");
  return {{}, static_cast<int>(count), std::move(options)};
}

/// A replica in each process of a communicator such as `Mpi`. Every rank calls `train` with the same arguments, and
/// ends with the same model and history. Only rank 0 runs the callbacks.
template <Communicator C>
detail::RankReplicas<C> replicas(C& ranks, ReplicaOptions options = {}) {
  return {{}, &ranks, std::move(options)};
}

/// The model, and a replica on each of some other backends, which may be of other kinds. Unless the options give the
/// shares, a short trial measures them, and a replica that would slow the step gets none.
template <Backend... Others>
detail::MixedReplicas<Others...> replicas_with(const std::tuple<Others...>& others, ReplicaOptions options = {}) {
  const auto listed = [](const Others&... each) {
    return std::tuple<std::vector<Others>...>(std::vector<Others>{each}...);
  };
  return {{}, std::apply(listed, others), std::move(options)};
}

template <Backend Other>
detail::MixedReplicas<Other> replicas_with(const Other& other, ReplicaOptions options = {}) {
  return replicas_with(std::tuple(other), std::move(options));
}

}  // namespace millrace
