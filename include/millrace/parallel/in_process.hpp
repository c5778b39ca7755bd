#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <millrace/parallel/any_job.hpp>
#include <millrace/parallel/replica_options.hpp>
#include <millrace/parallel/step_time.hpp>
#include <string>
#include <tuple>
#include <vector>

// Replicas on the threads of one process.
namespace millrace::detail {

/// Divides a CPU backend's threads among `count` replicas while it lives. The first gets what is left over.
template <Backend B>
class DividedThreads {
 public:
  DividedThreads(const B& backend, int count) : backend_(backend), threads_(backend.info().threads), count_(count) {
    give_share(backend_, 0);
  }

  DividedThreads(const DividedThreads&) = delete;
  DividedThreads& operator=(const DividedThreads&) = delete;

  ~DividedThreads() {
    try {
      if constexpr (divisible) backend_.set_threads(threads_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it works with the threads that it has
    }
  }

  /// The backends of the replicas after the first.
  std::vector<B> siblings() const {
    std::vector<B> all;
    for (int number = 1; number < count_; ++number) give_share(all.emplace_back(backend_.sibling(number)), number);
    return all;
  }

 private:
  static constexpr bool divisible = requires(const B backend) { backend.set_threads(1); };

  void give_share([[maybe_unused]] const B& backend, [[maybe_unused]] int number) const {
    if constexpr (divisible)
      backend.set_threads(std::max(static_cast<int>(even_share(threads_, number, count_).size()), 1));
  }

  B backend_;
  int threads_;
  int count_;
};

/// A device that may get a replica.
struct ReplicaDevice {
  std::string description;
  bool is_gpu = false;
  std::function<std::unique_ptr<Replica>(const ModelOptions&, const LoaderOptions&)> make_replica;
  std::function<StepTime(Index batch_size)> measure{};  // set if the shares are to be measured
};

/// Trains with a replica on each device. The first device is that of the job's own model.
History train_in_process(const AnyJob& job, const std::vector<ReplicaDevice>& devices, const ReplicaOptions& options);

/// Trains with a replica on the model's backend, and one on each in `others`, a tuple of vectors of backends.
template <class Via, bool Measure, class Job, class Others>
History descend_in_process(const Job& job, const Others& others, const ReplicaOptions& options) {
  const JobOf erased(job);
  std::vector<ReplicaDevice> devices;
  const auto add = [&]<class B>(const B& backend, const auto& make_replica) {
    devices.push_back({backend.description(), !B::shares_host_memory, make_replica});
    if constexpr (Measure && Indexed<typename Job::Data>) {
      devices.back().measure = [&](Index batch_size) {
        return measure_step_time<InputElementOf<typename Job::Data>>(job.model, backend, batch_size);
      };
    }
  };
  const auto add_copies = [&]<class B>(const std::vector<B>& backends) {
    for (const B& backend : backends) {
      add(backend, [&](const ModelOptions& model_options, const LoaderOptions& loading) {
        auto owned = std::make_unique<typename Job::ModelType::template On<B>>(model_options, backend);
        auto& model = *owned;
        return replica_of<Via>(model, std::move(owned), job, erased.data(), loading, options.synchronize_norms);
      });
    }
  };
  add(job.model.backend(), [&](const ModelOptions& /*its own*/, const LoaderOptions& loading) {
    return replica_of<Via>(job.model, nullptr, job, erased.data(), loading, options.synchronize_norms);
  });
  std::apply([&](const auto&... lists) { (add_copies(lists), ...); }, others);
  return train_in_process(erased, devices, options);
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/parallel/in_process.ipp>
#endif
