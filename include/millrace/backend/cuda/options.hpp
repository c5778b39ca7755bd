#pragma once

#include <cstddef>
#include <millrace/backend/device.hpp>
#include <string>

namespace millrace {

/// Which card a `Cuda` backend opens, and how it computes there.
struct CudaOptions {
  std::string device{};  ///< an index or part of a name, as after "gpu:". By default, the first usable card.
  Precision precision = Precision::fp32;  ///< One that the card lacks is a `DeviceError`.
  bool deterministic = true;              ///< only cuDNN engines that give the same bytes in every run
  std::size_t memory_limit = 0;  ///< a limit in bytes on all that this backend allocates on the card; 0 for none
  bool graphs = true;            ///< replay each training step as a CUDA graph
  /// Times this many of cuDNN's engines for each convolution, and takes the fastest. Two runs may then differ in their
  /// last bits, but a resumed run stays exact. With 0 or 1, cuDNN's heuristics decide.
  int timed_engines = 0;
};

}  // namespace millrace
