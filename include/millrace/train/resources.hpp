#pragma once

#include <cstddef>
#include <millrace/backend/device.hpp>
#include <millrace/core/linkage.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

/// One of the replicas that divide a run's batches.
struct ReplicaInfo {
  std::string device;  ///< as its backend describes itself
  double share = 0;    ///< of each batch, from 0 to 1
  std::string note{};  ///< what was measured, and why it is idle if it is

  friend bool operator==(const ReplicaInfo&, const ReplicaInfo&) = default;
};

/// What a run works with. `train` prints it at the start, and keeps it in the history.
struct Resources {
  DeviceInfo device{};                          ///< as the model's backend describes it
  std::string precision{};                      ///< the device's, or "fp64"
  std::optional<std::size_t> memory_planned{};  ///< unknown until a model with a dynamic input has seen one
  int cores = 0;                                ///< that the process may use
  int loader_threads = 0;                       ///< that read samples in the background
  bool optimized = true;                        ///< whether the program was compiled with optimisation
  std::vector<ReplicaInfo> replicas{};          ///< or a solver's workers; none for gradient descent on one device
  bool caches_features = false;                 ///< whether the frozen layers run only once for each sample
};

/// A few lines, with no newline at the end.
std::string to_string(const Resources& resources);

/// Prints `to_string(resources)`, and a newline.
inline std::ostream& operator<<(std::ostream& out, const Resources& resources) {
  return out << to_string(resources) << '\n';
}

namespace detail {

class AnyModel;

/// What a model's run works with, before its stepper has added to it.
Resources resources_of(const AnyModel& model);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/resources.ipp>
#endif
