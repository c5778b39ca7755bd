#pragma once

#include <cmath>
#include <concepts>
#include <millrace/backend/buffer.hpp>
#include <millrace/core/description.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <optional>
#include <type_traits>
#include <utility>

// `CrossEntropy{} + 0.5 * Dice{}`: the sum of the losses' means, each times its factor.
namespace millrace {

namespace detail {

/// A loss that has its own `Bound` is recognised by its member type `Includes`, which may be void.
template <class L>
concept AnyLoss = ElementLoss<L> || ClassLoss<L> || requires { typename L::Includes; };

template <class Loss>
std::optional<int> ignore_label_of([[maybe_unused]] const Loss& loss) {
  if constexpr (requires { loss.ignore_label; }) {
    return loss.ignore_label;
  } else {
    return std::nullopt;
  }
}

template <class Loss>
concept LimitsTargets = requires { Loss::lowest_target; };

/// If a loss limits the range of its targets, any sum that contains the loss has the same limits.
template <class Loss>
struct Demands {};

template <LimitsTargets Loss>
struct Demands<Loss> {
  static constexpr double lowest_target = Loss::lowest_target;
  static constexpr double highest_target = Loss::highest_target;
};

struct Blend {
  LossTotal totals[2];  // NOLINT(*-avoid-c-arrays): std::array is not device code
  double factors[2];    // NOLINT(*-avoid-c-arrays): on the gradients
};

struct BlendTotals {
  Blend* blend;
  LossTotal* total;

  MILLRACE_PORTABLE void operator()(Index /*only*/) const {
    *total = {0, blend->totals[blend->totals[0].weight > 0 ? 0 : 1].weight};
    for (int i = 0; i < 2; ++i) {
      blend->factors[i] = blend->totals[i].weight > 0 ? total->weight / blend->totals[i].weight : 0;
      total->sum += blend->factors[i] * blend->totals[i].sum;
    }
  }
};

template <class T>
struct BlendGradients {
  const Blend* blend;
  const T* second;
  T* gradient;

  bool allows_wide_lanes() const { return wide_aligned(second, gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(gradient + site.index, lanes.load(gradient + site.index) * static_cast<T>(blend->factors[0]) +
                                           lanes.load(second + site.index) * static_cast<T>(blend->factors[1]));
  }
};

template <class T>
struct ScaleLoss {
  double factor;
  LossTotal* total;
  T* gradient;

  bool allows_wide_lanes() const { return wide_aligned(gradient); }

  MILLRACE_PORTABLE void operator()(Index /*only*/) const { total->sum *= factor; }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(gradient + site.index, lanes.load(gradient + site.index) * static_cast<T>(factor));
  }
};

/// What `factor * loss` gives.
template <AnyLoss Loss>
struct ScaledLoss : Demands<Loss> {
  using Includes = IncludedLayer<Loss>;
  static constexpr std::size_t compared_outputs = outputs_of<Loss>;

  Loss loss;
  double factor;
  std::optional<int> ignore_label = ignore_label_of(loss);

  std::string description() const { return text(factor, ' ', description_of(loss)); }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = typename BoundLoss<Loss, T, B>::Target;
    static constexpr bool takes_lengths = leaves_out_padding<Loss, T, B>();

    Bound(const ScaledLoss& scaled, const B& backend)
        : inner_(checked_loss(scaled.loss), backend), factor_(scaled.factor) {
      check_option(std::isfinite(factor_), "a loss's factor", factor_, "finite");
    }

    void evaluate(const LossPass<T, B, Target>& pass) {
      inner_.evaluate(pass);
      const ScaleLoss<T> scale{factor_, pass.total, pass.gradient};
      pass.backend.for_each_index(1, scale);
      pass.backend.template for_each<T>(Grid::flat(pass.rows * pass.width), scale);
    }

   private:
    BoundLoss<Loss, T, B> inner_;
    double factor_;
  };
};

/// The result of `first + second`. Both losses must take labels, or both must take real targets. If either loss ignores
/// a label, both ignore it.
template <class First, class Second>
struct LossSum : Demands<std::conditional_t<LimitsTargets<First>, First, Second>> {
  static_assert(
      outputs_of<First> == outputs_of<Second>,
      "millrace: losses can be added only if they compare the same outputs; for several outputs, use losses(a, b)");

  using Includes = IncludedLayer<First>;
  static constexpr std::size_t compared_outputs = outputs_of<First>;

  First first;
  Second second;
  std::optional<int> ignore_label = ignore_label_of(first) ? ignore_label_of(first) : ignore_label_of(second);

  std::string description() const { return description_of(first) + " + " + description_of(second); }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = typename BoundLoss<First, T, B>::Target;
    static constexpr bool takes_lengths = leaves_out_padding<First, T, B>() && leaves_out_padding<Second, T, B>();
    static_assert(std::same_as<Target, typename BoundLoss<Second, T, B>::Target>,
                  "millrace: losses can be added only if both take class labels, or both take real targets");

    Bound(const LossSum& sum, const B& backend)
        : first_(checked_loss(sum.first), backend),
          second_(checked_loss(sum.second), backend),
          gradient_(backend),
          blend_(backend) {
      const std::optional<int> other = ignore_label_of(sum.second);
      if (other && other != sum.ignore_label) fail("the losses of a sum ignore different labels");
    }

    void evaluate(const LossPass<T, B, Target>& pass) {
      Blend* blend = blend_.reserve(1);
      T* other = gradient_.reserve(pass.rows * pass.width);
      first_.evaluate({pass.backend, pass.rows, pass.width, pass.output, pass.target, pass.gradient, pass.scratch,
                       &blend->totals[0], pass.padding});
      second_.evaluate({pass.backend, pass.rows, pass.width, pass.output, pass.target, other, pass.scratch,
                        &blend->totals[1], pass.padding});
      pass.backend.for_each_index(1, BlendTotals{blend, pass.total});
      pass.backend.template for_each<T>(Grid::flat(pass.rows * pass.width),
                                        BlendGradients<T>{blend, other, pass.gradient});
    }

   private:
    BoundLoss<First, T, B> first_;
    BoundLoss<Second, T, B> second_;
    Buffer<T, B> gradient_;
    Buffer<Blend, B> blend_;
  };
};

}  // namespace detail

/// A loss times a factor, for a sum or for `losses`.
template <detail::AnyLoss Loss>
detail::ScaledLoss<Loss> operator*(double factor, Loss loss) {
  return {{}, std::move(loss), factor};
}

/// The sum of two losses' means on the same output and target, as in `CrossEntropy{} + 0.5 * Dice{}`.
template <detail::AnyLoss First, detail::AnyLoss Second>
detail::LossSum<First, Second> operator+(First first, Second second) {
  return {{}, std::move(first), std::move(second)};
}

}  // namespace millrace
