#pragma once

#include <algorithm>
#include <millrace/train/callbacks/watch.hpp>

namespace millrace {

/// When `reduce_on_plateau` cuts the learning rate, and by how much.
struct PlateauOptions {
  Extent patience = 2;    ///< validations with no improvement before each cut
  double factor = 0.1;    ///< Each cut multiplies the rate by this.
  double min_factor = 0;  ///< the cuts together go no lower
  Watch watch{};          ///< the measure that must improve; by default the loss
};

namespace detail {

/// The callback that `reduce_on_plateau` makes.
class Plateau {
 public:
  explicit Plateau(const PlateauOptions& options) : options_(options), best_(options.watch) {
    check_option(options.patience > 0, "the patience", options.patience, "positive");
    check_option(options.factor > 0 && options.factor < 1, "a plateau's factor", options.factor, "between 0 and 1");
    check_option(options.min_factor >= 0 && options.min_factor <= 1, "min_factor", options.min_factor, "from 0 to 1");
  }

  void on_start(RunState& run) { best_.start(run, "reduce_on_plateau"); }

  void on_validation(RunState& run) {
    best_.update(run.history);
    if (best_.waited < options_.patience || run.rate_factor <= options_.min_factor) return;
    best_.waited = 0;
    run.rate_factor = std::max(run.rate_factor * options_.factor, options_.min_factor);
    run.say(text("on a plateau: the learning rate is now ", significant(run.rate_factor, 3), " of the schedule's"));
  }

  void on_checkpoint(const RunState& /*run*/, Archive& archive) {
    archive.require("the rule for plateaus", text("a factor of ", options_.factor, " after ", options_.patience,
                                                  ", down to ", options_.min_factor));
    best_.serialize(archive, "plateaus");
  }

 private:
  PlateauOptions options_;
  BestValidation best_;
};

}  // namespace detail

/// Cuts the learning rate when the validations no longer improve.
inline detail::Plateau reduce_on_plateau(const PlateauOptions& options = {}) { return detail::Plateau(options); }

}  // namespace millrace
