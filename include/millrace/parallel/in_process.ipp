#pragma once

#include <millrace/core/core_budget.hpp>
#include <millrace/parallel/in_process.hpp>
#include <millrace/parallel/root_stepper.hpp>
#include <millrace/parallel/thread_communicator.hpp>
#include <optional>

namespace millrace::detail {

inline std::vector<std::string> checked_descriptions(const std::vector<ReplicaDevice>& devices) {
  std::vector<std::string> descriptions;
  for (const ReplicaDevice& device : devices) {
    if (device.is_gpu && std::find(descriptions.begin(), descriptions.end(), device.description) != descriptions.end())
      fail<DeviceError>("each replica needs a GPU of its own, but two are on ", device.description);
    descriptions.push_back(device.description);
  }
  return descriptions;
}

MILLRACE_API History train_in_process(const AnyJob& job, const std::vector<ReplicaDevice>& devices,
                                      const ReplicaOptions& options) {
  AnyModel& model = job.model();
  BatchShares shares{checked_descriptions(devices), job.options().batch_size, options.shares};
  check_replicas(options, static_cast<int>(devices.size()), job.options(), !job.data().size());
  LoaderOptions loading = prepare_loading(model, job.data(), job.options());
  if (!model.is_built()) model.build_for(first_input_shapes(job.data()));
  if (devices[0].measure && shares.shares.empty()) {
    for (const ReplicaDevice& device : devices)
      shares.times.push_back(device.measure(divide_up(shares.batch_size, job.options().accumulation)));
    shares.shares = balance(shares.times, shares.batch_size);
  }
  if (!loading.threads) loading.threads = std::clamp(core_budget() / static_cast<int>(shares.at_work().size()), 1, 32);

  const ModelOptions model_options = with_input_shapes(model.options(), model.input_shapes());
  std::vector<std::size_t> at_work;
  const auto serve = [&](AnyCommunicator& ranks) {
    const std::unique_ptr<Replica> replica =
        devices[at_work[to_size(ranks.rank())]].make_replica(model_options, loading);
    RankWorker(*replica, ranks, {}).serve();
  };
  const std::unique_ptr<Replica> first = devices[0].make_replica(model_options, loading);
  std::optional<ThreadCommunicator> threads;
  const auto start_workers = [&](const BatchShares& settled) {
    at_work = settled.at_work();
    std::vector<double> working_shares;
    for (std::size_t i = 0; i < at_work.size() && !settled.shares.empty(); ++i)
      working_shares.push_back(settled.shares[at_work[i]]);
    threads.emplace(static_cast<int>(at_work.size()), serve);
    return std::make_unique<RankWorker>(*first, threads->first(), working_shares);
  };
  RootStepper root(*first, shares, start_workers);
  try {
    return root.with_workers([&] { return job.run(root); });
  } catch (const ThreadCommunicator::Abandoned&) {
    threads->finish();
    throw;
  }
}

}  // namespace millrace::detail
