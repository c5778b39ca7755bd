#pragma once

#include <millrace/backend/backend.hpp>

// Operations that a backend may offer beyond the `Backend` concept, and their fallbacks.
namespace millrace::detail {

/// A team is the threads that share one row, and a `SoloTeam` has a single thread. Each thread of a team
/// takes the columns `first()`, `first() + step()` and so on. All the threads must call `sum` and `max`
/// together, and each gets the team's result.
struct SoloTeam {
  MILLRACE_PORTABLE static Index first() { return 0; }
  MILLRACE_PORTABLE static Index step() { return 1; }
  MILLRACE_PORTABLE static auto sum(auto value) { return value; }
  MILLRACE_PORTABLE static auto max(auto value) { return value; }
};

template <class Functor>
struct SoloRows {
  Functor functor;

  MILLRACE_PORTABLE void operator()(Index row) const { functor(SoloTeam{}, row); }
};

/// Calls `functor(team, row)` for each row of a matrix. A team has at most as many threads as suit `width`, and one
/// thread for a width of 1.
template <Backend B, class Functor>
void for_each_row(const B& backend, Index rows, [[maybe_unused]] Index width, const Functor& functor) {
  if constexpr (requires { backend.for_each_row(rows, width, functor); }) {
    backend.for_each_row(rows, width, functor);
  } else {
    backend.for_each_index(rows, SoloRows<Functor>{functor});
  }
}

/// A GPU does all the products in one launch.
template <class T, Backend B>
void gemm_each(const B& backend, const StridedGemms<T>& all) {
  if constexpr (requires { backend.gemm_each(all); }) {
    backend.gemm_each(all);
  } else {
    for (Index i = 0; i < all.count; ++i) {
      Gemm<T> one = all.first;
      one.a.data += i * all.a_step;
      one.b.data += i * all.b_step;
      one.c += i * all.c_step;
      backend.gemm(one);
    }
  }
}

/// `reduce_each_sample` is `reduce` with separate totals for each sample of the grid. It calls `finish` with
/// `sample * grid.channels + channel`.
template <class B>
concept ReducesEachSample =
    requires(const B backend, AnyFunctor f) { backend.template reduce_each_sample<float>(Grid{}, f, f); };

/// The backend's libraries cannot apply a ReLU mask (`Epilogue::gate`), so the mask takes another pass over the result.
template <class B>
concept MasksInExtraPass = B::relu_mask_in_extra_pass;

/// A batch norm and any activation after it run as one pass. The functors for that have no wide lanes.
template <class B>
concept FusesActivations = B::activations_in_norms;

/// A batch norm, or a product with a bias, reads its part of a concatenation's gradient in place.
template <class B>
concept ReadsStridedGradients = B::reads_strided_gradients;

/// The time that a device spent on a part of a step.
struct TimedWork {
  static constexpr Index unlabelled = -1;

  Index label;
  double seconds;
};

/// The backend can time the parts of a step. `mark_time(label)` starts a part, and does nothing unless the step queue's
/// `time_next_step()` was called before the step. The queue's `times()` are those of the last timed step that has been
/// collected.
template <class B>
concept TimesSteps = requires(const B backend) {
  backend.mark_time(Index{});
  backend.steps().time_next_step();
};

/// The backend chooses among a library's algorithms. `engine_picks()` returns its choices as text, `use_engine_picks`
/// restores those choices, and after `stop_timing_engines()` no choice depends on a timing.
template <class B>
concept PicksEngines = requires(const B backend) {
  backend.use_engine_picks(backend.engine_picks());
  backend.stop_timing_engines();
};

}  // namespace millrace::detail
