#pragma once

#include <millrace/backend/optional_operations.hpp>

// Functors that go over a row several times, such as a layer norm, with vectors on the CPU and a team on a GPU.
namespace millrace::detail {

/// One row of a matrix. The CPU has a counterpart that uses vectors.
template <class T, class Team>
struct TeamRow {
  Team team;
  Index width;

  /// Calls `terms(lanes, column, sums)` over the row, and gives the totals of its `Count` sums.
  template <int Count>
  MILLRACE_PORTABLE Sums<T, Count> sum(const auto& terms) const {
    Sums<T, Count> sums{};
    for (Index column = team.first(); column < width; column += team.step()) terms(ScalarLanes<T>{}, column, sums);
    for (int k = 0; k < Count; ++k) sums[k] = team.sum(sums[k]);
    return sums;
  }

  /// Calls `step(lanes, column)` over the row. A column always goes to the same thread.
  MILLRACE_PORTABLE void each(const auto& step) const {
    for (Index column = team.first(); column < width; column += team.step()) step(ScalarLanes<T>{}, column);
  }

  /// Gives true to exactly one of the threads that share the row.
  MILLRACE_PORTABLE bool leads() const { return team.first() == 0; }
};

template <class T, class Functor>
struct OnTeamRows {
  Index width;
  Functor functor;

  template <class Team>
  MILLRACE_PORTABLE void operator()(const Team& team, Index number) const {
    functor(TeamRow<T, Team>{team, width}, number);
  }
};

/// Calls `functor(row, number)` for each row of a matrix. `cost` is the work for each element, relative to a load and a
/// store.
template <class T, Backend B, class Functor>
void pass_over_rows(const B& backend, Index rows, Index width, [[maybe_unused]] Index cost, const Functor& functor) {
  if constexpr (requires { backend.template pass_over_rows<T>(rows, width, cost, functor); }) {
    backend.template pass_over_rows<T>(rows, width, cost, functor);
  } else {
    for_each_row(backend, rows, width, OnTeamRows<T, Functor>{width, functor});
  }
}

}  // namespace millrace::detail
