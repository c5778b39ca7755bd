#pragma once

#include <cmath>
#include <millrace/nn/losses/cross_entropy.hpp>
#include <numeric>
#include <optional>
#include <vector>

namespace millrace {

namespace detail {

template <class T>
struct SharesOfRows {
  Index classes;
  const T* scores;
  const Label* labels;
  T* shares;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    softmax_row(team, scores + row * classes, classes, shares + row * classes);
    for (Index i = team.first(); labels[row] < 0 && i < classes; i += team.step()) shares[row * classes + i] = 0;
  }
};

/// For each class: its overlap with the truth, its predicted area and its true area.
template <class T>
struct SumAreas {
  static constexpr int sums = 3;

  const T* shares;
  const Label* labels;
  const T* class_numbers;

  bool allows_wide_lanes() const { return wide_aligned(shares, class_numbers); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    using V = ValueOf<decltype(lanes)>;
    const V truth =
        math::select(lanes.load(class_numbers + site.channel) == V(static_cast<T>(labels[site.x])), V(1), V(0));
    const V share = lanes.load(shares + site.index);
    total[0] += share * truth;
    total[1] += share;
    total[2] += truth;
  }
};

struct ClassOverlap {
  double score;
  double inverse_size;
  double true_area;
};

struct KeepOverlap {
  ClassOverlap* overlaps;
  double smoothing;

  MILLRACE_PORTABLE void operator()(Index label, const Sums<double, 3>& areas) const {
    const double inverse_size = 1 / (areas[1] + areas[2] + smoothing);
    overlaps[label] = {(2 * areas[0] + smoothing) * inverse_size, inverse_size, areas[2]};
  }
};

struct TotalDice {
  const ClassOverlap* overlaps;
  Index classes;
  LossTotal* total;

  MILLRACE_PORTABLE void operator()(Index /*only*/) const {
    double loss = 1;
    double pixels = 0;
    for (Index i = 0; i < classes; ++i) {
      loss -= overlaps[i].score / static_cast<double>(classes);
      pixels += overlaps[i].true_area;
    }
    *total = {loss * pixels, pixels};
  }
};

template <class T>
struct DiceSlopes {
  const ClassOverlap* overlaps;
  const LossTotal* total;
  Index classes;
  const Label* labels;
  T* shares;  // the probabilities, which are overwritten by the gradient

  MILLRACE_PORTABLE double by_share(Index i, Index label) const {
    return (overlaps[i].score - (i == label ? 2 : 0)) * overlaps[i].inverse_size;
  }

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    T* own = shares + row * classes;
    double mean = 0;
    for (Index i = team.first(); i < classes; i += team.step()) mean += own[i] * by_share(i, labels[row]);
    mean = team.sum(mean);
    const double factor = total->weight / static_cast<double>(classes);
    for (Index i = team.first(); i < classes; i += team.step())
      own[i] *= static_cast<T>((by_share(i, labels[row]) - mean) * factor);
  }
};

}  // namespace detail

/// One minus the mean over the classes of `(2 overlap + smoothing) / (predicted area + true area + smoothing)`. The
/// areas are summed over the whole batch, so the loss depends on how samples are batched.
struct Dice {
  using Includes = Softmax;

  double smoothing = 1;               ///< keeps the ratio defined for a class that is absent. It must be positive.
  std::optional<int> ignore_label{};  ///< as for `CrossEntropy`

  std::string description() const {
    return detail::text("Dice(", smoothing, ", ", ignore_label.value_or(no_label), ')');
  }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = Label;

    Bound(const Dice& loss, const B& backend)
        : smoothing_(loss.smoothing), class_numbers_(backend), overlaps_(backend) {
      detail::check_option(loss.smoothing > 0 && std::isfinite(loss.smoothing), "Dice's smoothing", loss.smoothing,
                           "positive and finite");
    }

    void evaluate(const LossPass<T, B, Label>& pass) {
      if (pass.width > numbered_) {
        std::vector<T> numbers(detail::to_size(pass.width));
        std::iota(numbers.begin(), numbers.end(), T{0});
        class_numbers_.assign(numbers);
        numbered_ = pass.width;
      }
      detail::ClassOverlap* overlaps = overlaps_.reserve(pass.width);
      detail::for_each_row(pass.backend, pass.rows, pass.width,
                           detail::SharesOfRows<T>{pass.width, pass.output, pass.target, pass.gradient});
      pass.backend.template reduce<T>(Grid::matrix(pass.rows, pass.width),
                                      detail::SumAreas<T>{pass.gradient, pass.target, class_numbers_.data()},
                                      detail::KeepOverlap{overlaps, smoothing_});
      pass.backend.for_each_index(1, detail::TotalDice{overlaps, pass.width, pass.total});
      detail::for_each_row(pass.backend, pass.rows, pass.width,
                           detail::DiceSlopes<T>{overlaps, pass.total, pass.width, pass.target, pass.gradient});
    }

   private:
    double smoothing_;
    Index numbered_ = 0;
    Buffer<T, B> class_numbers_;
    Buffer<detail::ClassOverlap, B> overlaps_;
  };
};

}  // namespace millrace
