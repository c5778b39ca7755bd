#pragma once

#include <millrace/backend/cuda/lanes.hpp>
#include <millrace/backend/destination.hpp>

// The pass after cuBLAS's and cuDNN's products.
namespace millrace::detail::cuda {

/// Applies the epilogue to a matrix and writes it to its destination, which may be the matrix itself.
template <class T, class From, class S>
struct Deliver {
  const From* from;
  Destination<T, S> destination;

  bool allows_wide_lanes() const { return destination.allows_wide_lanes() && wide_aligned(from); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    destination.put(lanes, site.x, site.channel, lanes.load(from + site.index));
  }
};

/// Applies the epilogue and a GELU to a matrix, in place.
template <class T, class S>
struct DeliverThroughGelu {
  S* matrix;
  Epilogue<T, S> epilogue;
  GeluStage<S> gelu;

  bool allows_wide_lanes() const { return epilogue.allows_wide_lanes() && wide_aligned(matrix, gelu.slopes); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto value = epilogue(lanes, lanes.load(matrix + site.index), site.channel, site.index);
    lanes.store(matrix + site.index, gelu(lanes, value, site.index));
  }
};

}  // namespace millrace::detail::cuda
