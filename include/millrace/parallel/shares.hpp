#pragma once

#include <algorithm>
#include <millrace/data/loader_options.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/resources.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// How long a replica takes over its part of a step.
struct Pace {
  double fixed = 0;
  double per_sample = 0;
  double exchange = 0;  // to pass its gradients and weights on, which it need not do alone

  double seconds(double samples) const { return fixed + per_sample * samples; }
};

/// The samples of a batch that make all replicas finish together. One that could not finish a single sample by then
/// gets none, and so do all but the fastest unless sharing gains a twentieth.
[[gnu::cold]] inline std::vector<double> balance(const std::vector<Pace>& paces, Index batch_size) {
  std::vector<double> samples(paces.size());
  double exchange = 0;
  double together = 0;
  for (Index dealt = 0; dealt < batch_size; ++dealt) {
    const auto finish = [&](std::size_t i) { return paces[i].seconds(samples[i] + 1) + paces[i].exchange; };
    std::size_t next = 0;
    for (std::size_t i = 1; i < paces.size(); ++i) next = finish(i) < finish(next) ? i : next;
    together = std::max(together, paces[next].seconds(++samples[next]));
    exchange = std::max(exchange, paces[next].exchange);
  }
  const auto all = static_cast<double>(batch_size);
  const auto fastest = std::min_element(paces.begin(), paces.end(),
                                        [&](const Pace& a, const Pace& b) { return a.seconds(all) < b.seconds(all); });
  if (together + exchange < 0.95 * fastest->seconds(all)) return samples;
  std::fill(samples.begin(), samples.end(), 0);
  samples[to_size(fastest - paces.begin())] = all;
  return samples;
}

/// Who takes part in a run, and with how much of each batch.
struct Roster {
  std::vector<std::string> devices;
  Index batch_size = 0;
  std::vector<double> shares{};  // none if they are equal
  std::vector<Pace> paces{};     // none unless the shares were measured

  bool works(std::size_t replica) const { return shares.empty() || shares[replica] > 0; }

  /// The replicas that need a thread. The first runs the loop, with or without a share.
  std::vector<std::size_t> at_work() const {
    std::vector<std::size_t> numbers{0};
    for (std::size_t i = 1; i < devices.size(); ++i) {
      if (works(i)) numbers.push_back(i);
    }
    return numbers;
  }

  [[gnu::cold]] std::vector<ReplicaInfo> report() const {
    std::vector<ReplicaInfo> all;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      const Index samples = Shard{i, devices.size(), shares}.of(batch_size).size();
      std::string note;
      if (!paces.empty()) {
        note = text("alone it takes ", significant(1e3 * paces[i].seconds(static_cast<double>(batch_size)), 3),
                    " ms a step", works(i) ? "" : ", so it would only slow the step, and its cores go to loading");
      } else if (samples == 0) {
        note = works(i) ? text("a batch of ", batch_size, " is too small to give it any") : "it was given no share";
      }
      all.push_back({devices[i], static_cast<double>(samples) / static_cast<double>(batch_size), note});
    }
    return all;
  }

  /// Measured shares come back from a checkpoint of the same devices. Gives whether that changed them.
  [[gnu::cold]] bool exchange(Archive& archive) {
    if (paces.empty()) return false;
    std::string saved_devices = joined(devices);
    std::vector<double> saved = shares;
    archive("replicas' devices", saved_devices);
    archive("replicas' shares", saved);
    if (saved_devices != joined(devices) || saved.size() != shares.size()) return false;
    return std::exchange(shares, saved) != saved;
  }
};

}  // namespace millrace::detail
