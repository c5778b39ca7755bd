#pragma once

#include <functional>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>
#include <optional>
#include <vector>

namespace millrace {

/// Where a run is. Steps and epochs count from 0.
struct SchedulePoint {
  Index step = 0;                      ///< the one that is about to be taken, counted over the whole run
  Index epoch = 0;                     ///< the one that the step is in
  std::optional<Index> total_steps{};  ///< unknown for a stream, unless the run has `max_steps`
};

/// Gives the factor on the optimiser's learning rate. Any callable of this form is a schedule.
using Schedule = std::function<double(const SchedulePoint&)>;

/// Leaves the learning rate as it is.
Schedule constant_schedule();

/// Multiplies the rate by `factor` at the start of each of `epochs`.
Schedule piecewise_schedule(std::vector<Extent> epochs, double factor = 0.1);

/// Half a cosine over the whole run, from 1 down to `last_factor`.
Schedule cosine_schedule(double last_factor = 0);

/// Raises the rate linearly over the first `steps` steps. The schedule `then` covers the remaining
/// steps, as if they were a whole run.
Schedule warm_up_schedule(Extent steps, Schedule then = constant_schedule());

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/optim/schedules.ipp>
#endif
