#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/optim/schedules.hpp>
#include <numbers>
#include <utility>

namespace millrace {

MILLRACE_API Schedule constant_schedule() {
  return [](const SchedulePoint&) { return 1.0; };
}

MILLRACE_API Schedule piecewise_schedule(std::vector<Extent> epochs, double factor) {
  detail::check_option(factor > 0, "a piecewise schedule's factor", factor, "positive");
  return [epochs = std::move(epochs), factor](const SchedulePoint& at) {
    return std::pow(factor,
                    std::count_if(epochs.begin(), epochs.end(), [&](Index epoch) { return epoch <= at.epoch; }));
  };
}

MILLRACE_API Schedule cosine_schedule(double last_factor) {
  detail::check_option(last_factor >= 0, "a cosine schedule's last factor", last_factor, "at least 0");
  return [last_factor](const SchedulePoint& at) {
    if (!at.total_steps)
      detail::fail("a cosine schedule needs the length of the run, which a stream does not have; set .max_steps");
    const double done = static_cast<double>(at.step) / static_cast<double>(std::max<Index>(*at.total_steps, 1));
    return last_factor + (1 - last_factor) * (1 + std::cos(std::numbers::pi * std::min(done, 1.0))) / 2;
  };
}

MILLRACE_API Schedule warm_up_schedule(Extent steps, Schedule then) {
  detail::check_option(steps >= 0, "a warm-up's number of steps", steps, "at least 0");
  return [steps, then = std::move(then)](SchedulePoint at) {
    if (at.step < steps) return static_cast<double>(at.step + 1) / static_cast<double>(steps.value);
    at.step -= steps;
    if (at.total_steps) *at.total_steps -= steps;
    return then ? then(at) : 1.0;
  };
}

}  // namespace millrace
