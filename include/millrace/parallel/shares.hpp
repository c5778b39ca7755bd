#pragma once

#include <algorithm>
#include <millrace/data/loader_options.hpp>
#include <millrace/parallel/step_time.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/resources.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Divides a batch so that all replicas finish together. A replica that could not finish one sample in that time gets
/// no samples. The fastest replica gets the whole batch, unless dividing the batch saves at least 5% of the time.
inline std::vector<double> balance(const std::vector<StepTime>& times, Index batch_size) {
  std::vector<double> samples(times.size());
  double transfer = 0;
  double together = 0;
  for (Index dealt = 0; dealt < batch_size; ++dealt) {
    const auto finish = [&](std::size_t i) { return times[i].seconds(samples[i] + 1) + times[i].transfer; };
    std::size_t next = 0;
    for (std::size_t i = 1; i < times.size(); ++i) next = finish(i) < finish(next) ? i : next;
    together = std::max(together, times[next].seconds(++samples[next]));
    transfer = std::max(transfer, times[next].transfer);
  }
  const auto all = static_cast<double>(batch_size);
  const auto fastest = std::min_element(times.begin(), times.end(), [&](const StepTime& a, const StepTime& b) {
    return a.seconds(all) < b.seconds(all);
  });
  if (together + transfer < 0.95 * fastest->seconds(all)) return samples;
  std::fill(samples.begin(), samples.end(), 0);
  samples[to_size(fastest - times.begin())] = all;
  return samples;
}

/// The devices of a run's replicas, and each one's share of a batch.
struct BatchShares {
  std::vector<std::string> devices;
  Index batch_size = 0;
  std::vector<double> shares{};   // empty if the shares are equal
  std::vector<StepTime> times{};  // empty unless the shares were measured

  bool works(std::size_t replica) const { return shares.empty() || shares[replica] > 0; }

  /// The replicas that take part. Rank 0 always does, because it runs the training loop.
  std::vector<std::size_t> at_work() const {
    std::vector<std::size_t> numbers{0};
    for (std::size_t i = 1; i < devices.size(); ++i) {
      if (works(i)) numbers.push_back(i);
    }
    return numbers;
  }

  std::vector<ReplicaInfo> report() const {
    std::vector<ReplicaInfo> all;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      const Index samples = Shard{i, devices.size(), shares}.of(batch_size).size();
      std::string note;
      if (!times.empty()) {
        note = text("alone it takes ", significant(1e3 * times[i].seconds(static_cast<double>(batch_size)), 3),
                    " ms a step", works(i) ? "" : ", so it would only slow the step, and its cores go to loading");
      } else if (samples == 0) {
        note = works(i) ? text("a batch of ", batch_size, " is too small to give it any") : "it was given no share";
      }
      all.push_back({devices[i], static_cast<double>(samples) / static_cast<double>(batch_size), note});
    }
    return all;
  }

  /// Saves measured shares, or restores them from a checkpoint of the same devices. Returns whether the shares changed.
  bool serialize(Archive& archive) {
    if (times.empty()) return false;
    std::string saved_devices = joined(devices);
    std::vector<double> saved = shares;
    archive("replicas' devices", saved_devices);
    archive("replicas' shares", saved);
    if (saved_devices != joined(devices) || saved.size() != shares.size()) return false;
    return std::exchange(shares, saved) != saved;
  }
};

}  // namespace millrace::detail
