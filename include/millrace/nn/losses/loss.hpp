#pragma once

#include <cmath>
#include <cstdint>
#include <millrace/backend/buffer.hpp>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/core/dual.hpp>
#include <type_traits>
#include <vector>

// The three ways to write a loss, from the shortest to the most general: see docs/extending.md.
namespace millrace {

/// A sum of losses, and the weight to divide it by. Unlike means, totals can be added up over batches.
struct LossTotal {
  double sum = 0;     ///< of the terms, each times its weight
  double weight = 0;  ///< the number of terms, or the sum of their weights

  /// Returns 0 if nothing was counted.
  MILLRACE_PORTABLE double mean() const { return weight == 0 ? 0 : sum / weight; }

  /// Adds another batch's total, so that `mean` is over both.
  LossTotal& operator+=(const LossTotal& other) {
    sum += other.sum;
    weight += other.weight;
    return *this;
  }
};

namespace detail {

struct AddLoss {
  const LossTotal* part;
  LossTotal* total;
  bool is_first;

  MILLRACE_PORTABLE void operator()(Index /*only*/) const {
    *total = is_first ? *part : LossTotal{total->sum + part->sum, total->weight + part->weight};
  }
};

}  // namespace detail

/// The class scores of one sample or pixel, for a loss's `term`.
template <class T>
struct ClassRow {
  const T* scores;  ///< the network's raw output for each class
  Index classes;    ///< the length of `scores` and of `slopes`
  Index label;      ///< the true class. `term` is not called for a label that is ignored.
  T* slopes;        ///< receives the derivative of the term with respect to each score
};

/// What a loss's `term` returns for one sample or pixel.
template <class T>
struct LossTerm {
  T value;       ///< what the term adds to the sum of the losses
  T weight = 1;  ///< what the term adds to the divisor of the mean
};

/// The type of a class's label on a backend. A label that is to be ignored is negative there.
using Label = std::int32_t;

/// The argument of a loss's `Bound::evaluate`, which writes `gradient` and `total`. All pointers are device addresses.
template <class T, Backend B, class Target>
struct LossPass {
  const B& backend;      ///< runs the loss's functors
  Index rows;            ///< samples, times pixels if there are any
  Index width;           ///< the output's last axis
  const T* output;       ///< rows x width
  const Target* target;  ///< a `Label` for each row, or a `T` for each output
  T* gradient;           ///< the gradient of the summed loss, not of the mean
  T* scratch;            ///< two elements for each row
  LossTotal* total;      ///< receives the sum of the losses, and the weight to divide it by
  /// The rows that only pad a batch of sequences. Their labels are negative. A loss with real targets gets such rows
  /// only if its `Bound` has `takes_lengths`, and must then leave them out of `total`.
  PaddedRows padding{};
};

/// A loss that compares each output with a target of its own, through `value`. Dual numbers give the slope, unless
/// the loss has `slope`.
template <class L>
concept ElementLoss = requires(const L loss, float number) { loss.value(number, number); };

/// A loss that compares a row of class scores with a label, through `term`.
template <class L, class T = float>
concept ClassLoss = requires(const L loss, ClassRow<T> row) { loss.term(row); };

namespace detail {

/// Checks a loss's weights for its classes or its outputs. There may be none.
inline void check_loss_weights(const std::vector<double>& weights, const char* each) {
  bool counts_any = weights.empty();
  for (const double weight : weights) {
    check_option(std::isfinite(weight) && weight >= 0, each, weight, "finite and not negative");
    counts_any = counts_any || weight > 0;
  }
  if (!counts_any) fail("all the loss's weights are 0, so there is nothing to learn; ", each, " must be positive");
}

/// A `ClassLoss` whose row can be shared among a team of threads: see `SoloTeam`.
template <class L, class T>
concept TeamLoss = requires(const L loss, ClassRow<T> row) { loss.team_term(SoloTeam{}, row); };

struct StoreLossTotal {
  LossTotal* total;
  double count;

  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 1>& sums) const { *total = {sums[0], count}; }
  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 2>& sums) const {
    *total = {sums[0], sums[1]};
  }
};

template <class T, class Loss>
struct CompareElements {
  static constexpr int sums = 1;
  static constexpr Index cost = 4;

  Loss loss;
  const T* output;
  const T* target;
  T* gradient;

  bool allows_wide_lanes() const { return wide_aligned(output, target, gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto predicted = lanes.load(output + site.index);
    const auto wanted = lanes.load(target + site.index);
    ValueOf<decltype(lanes)> slope;
    for (int i = 0; i < gpu_lanes<decltype(slope)>; ++i) {
      gpu_lane(slope, i) = slope_at(gpu_lane(predicted, i), gpu_lane(wanted, i));
      gpu_lane(total[0], i) += loss.value(gpu_lane(predicted, i), gpu_lane(wanted, i));
    }
    lanes.store(gradient + site.index, slope);
  }

  template <class V>
  MILLRACE_PORTABLE V slope_at(const V& predicted, const V& wanted) const {
    if constexpr (HasSlope<Loss, V, V>) {
      return loss.slope(predicted, wanted);
    } else {
      return loss.value(Dual<V>::variable(predicted), Dual<V>::constant(wanted)).slope;
    }
  }
};

/// `CompareElements` for a padded batch, a row at a time.
template <class T, class Loss>
struct CompareRealRows {
  CompareElements<T, Loss> compare;
  PaddedRows padding;
  Index rows;
  Index width;
  T* terms;  // the values, then the weights

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const bool is_real = !padding.is_padding(row);
    Sums<T, 1> total{};
    for (Index i = team.first(); i < width; i += team.step()) {
      compare.gradient[row * width + i] = 0;
      if (is_real) compare(ScalarLanes<T>{}, Site{0, 0, row, i, row * width + i}, total);
    }
    const T sum = team.sum(total[0]);
    if (team.first() != 0) return;
    terms[row] = sum;
    terms[rows + row] = is_real ? static_cast<T>(width) : 0;
  }
};

template <class T, class Loss>
struct ScoreRows {
  Loss loss;
  Index rows;
  Index classes;
  const T* scores;
  const Label* labels;
  T* slopes;
  T* terms;  // the values, then the weights

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const ClassRow<T> own{scores + row * classes, classes, labels[row], slopes + row * classes};
    LossTerm<T> term{0, 0};
    if (own.label < 0) {
      for (Index i = team.first(); i < classes; i += team.step()) own.slopes[i] = 0;
    } else if constexpr (TeamLoss<Loss, T>) {
      term = loss.team_term(team, own);
    } else {
      term = loss.term(own);
    }
    if (team.first() != 0) return;
    terms[row] = term.value;
    terms[rows + row] = term.weight;
  }
};

template <class T>
struct SumTwoArrays {
  static constexpr int sums = 2;

  const T* first;
  const T* second;

  bool allows_wide_lanes() const { return wide_aligned(first, second); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    total[0] += lanes.load(first + site.index);
    total[1] += lanes.load(second + site.index);
  }
};

/// The `Bound` of a loss that defines no `Bound` itself, only `value`, `term` or `team_term`.
template <class Loss, class T, Backend B>
class ShortLoss {
  static_assert(ElementLoss<Loss> || ClassLoss<Loss, T> || TeamLoss<Loss, T>,
                "millrace: this type is not a loss; add value(output, target) or "
                "term(ClassRow), as const MILLRACE_PORTABLE templates (see docs/extending.md)");
  static_assert(std::is_trivially_copyable_v<Loss>,
                "millrace: this loss is copied to the device, so it can hold only plain numbers; for more, give it a "
                "Bound (see docs/extending.md)");

 public:
  using Target = std::conditional_t<ElementLoss<Loss>, T, Label>;
  static constexpr bool takes_lengths = true;

  ShortLoss(const Loss& loss, const B& /*backend*/) : loss_(loss) {}

  void evaluate(const LossPass<T, B, Target>& pass) const {
    if constexpr (ElementLoss<Loss>) {
      const Index count = pass.rows * pass.width;
      const CompareElements<T, Loss> compare{loss_, pass.output, pass.target, pass.gradient};
      if (pass.padding.lengths == nullptr)
        return pass.backend.template reduce<T>(Grid::flat(count), compare,
                                               StoreLossTotal{pass.total, static_cast<double>(count)});
      for_each_row(pass.backend, pass.rows, pass.width,
                   CompareRealRows<T, Loss>{compare, pass.padding, pass.rows, pass.width, pass.scratch});
    } else {
      for_each_row(
          pass.backend, pass.rows, TeamLoss<Loss, T> ? pass.width : 1,
          ScoreRows<T, Loss>{loss_, pass.rows, pass.width, pass.output, pass.target, pass.gradient, pass.scratch});
    }
    pass.backend.template reduce<T>(Grid::flat(pass.rows), SumTwoArrays<T>{pass.scratch, pass.scratch + pass.rows},
                                    StoreLossTotal{pass.total, 0});
  }

 private:
  Loss loss_;
};

/// The number of a network's outputs that a loss compares with each other. They lie one after another in `LossPass`.
template <class Loss>
inline constexpr std::size_t outputs_of = 1;
template <class Loss>
  requires requires { Loss::compared_outputs; }
inline constexpr std::size_t outputs_of<Loss> = Loss::compared_outputs;

template <class Loss>
Loss checked_loss(Loss loss) {
  if constexpr (requires { loss.check(); }) loss.check();
  return loss;
}

template <class Loss>
auto included_layer() {
  if constexpr (requires { typename Loss::Includes; }) return typename Loss::Includes();
}

/// The layer that a loss applies itself, or void.
template <class Loss>
using IncludedLayer = decltype(included_layer<Loss>());

template <class Loss, class T, Backend B>
auto bound_loss_type() {
  if constexpr (requires { typename Loss::template Bound<T, B>; }) {
    return std::type_identity<typename Loss::template Bound<T, B>>{};
  } else {
    return std::type_identity<ShortLoss<Loss, T, B>>{};
  }
}

template <class Loss, class T, Backend B>
using BoundLoss = typename decltype(bound_loss_type<Loss, T, B>())::type;

/// Whether a loss leaves out `LossPass::padding`. A loss of labels does, because it ignores negative labels.
template <class Loss, class T, Backend B>
constexpr bool leaves_out_padding() {
  using Bound = BoundLoss<Loss, T, B>;
  if constexpr (requires { Bound::takes_lengths; }) {
    return Bound::takes_lengths;
  } else {
    return std::same_as<typename Bound::Target, Label> && outputs_of<Loss> == 1;
  }
}

}  // namespace detail
}  // namespace millrace
