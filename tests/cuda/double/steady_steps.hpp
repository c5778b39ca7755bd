#pragma once

#include <millrace/millrace.hpp>

#include "scene.hpp"

namespace fake {

/// A callback that notes the double's counts after the fifth step, by when a run has settled, and after the last.
struct SteadySteps {
  void on_step(const mr::RunState& run) { (run.history.steps == 5 ? first : last) = machine(); }

  std::size_t uploaded() const { return last.bytes_uploaded - first.bytes_uploaded; }

  /// Checks that these graphs were all that the host launched, and that it never waited for a stream or allocated.
  void check_graphs(long graphs) const {
    CHECK(last.graphs_launched - first.graphs_launched == graphs);
    CHECK(last.kernels_launched == first.kernels_launched);
    CHECK(last.stream_waits == first.stream_waits);
    CHECK(last.bytes_allocated == first.bytes_allocated);
  }

  Machine first;
  Machine last;
};

}  // namespace fake
