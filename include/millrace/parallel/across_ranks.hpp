#pragma once

#include <memory>
#include <millrace/parallel/any_job.hpp>
#include <millrace/parallel/replica_options.hpp>
#include <vector>

// A replica in each process of a communicator.
namespace millrace::detail {

/// Throws the same error on every rank, unless all of them have the same job.
void require_agreement(AnyCommunicator& ranks, const AnyJob& job, const ReplicaOptions& options);

/// Each rank's device, and its share of `samples`.
std::vector<ReplicaInfo> report_ranks(AnyCommunicator& ranks, const std::string& device, const AnyModel& model,
                                      Index samples, const ReplicaOptions& options);

/// `device` is the description of the model's backend.
History train_across_ranks(const AnyJob& job, AnyCommunicator& ranks, const ReplicaOptions& options,
                           const std::string& device,
                           FunctionRef<std::unique_ptr<Replica>(const LoaderOptions&)> make_replica);

template <class Via, class Job>
History descend_across_ranks(const Job& job, AnyCommunicator& ranks, const ReplicaOptions& options) {
  const JobOf erased(job);
  return train_across_ranks(
      erased, ranks, options, job.model.backend().description(), [&](const LoaderOptions& loading) {
        return replica_of<Via>(job.model, nullptr, job, erased.data(), loading, options.synchronize_norms);
      });
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/parallel/across_ranks.ipp>
#endif
