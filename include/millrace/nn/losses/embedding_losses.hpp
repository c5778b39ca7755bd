#pragma once

#include <cmath>
#include <cstddef>
#include <millrace/nn/losses/loss.hpp>
#include <string>

// Losses on the Euclidean distances between a network's outputs, such as those of twin towers.
namespace millrace {
namespace detail {

template <class T>
MILLRACE_PORTABLE T distance_between(const auto& team, const T* a, const T* b, Index width) {
  T square = 0;
  for (Index i = team.first(); i < width; i += team.step()) square += (a[i] - b[i]) * (a[i] - b[i]);
  return math::sqrt(team.sum(square));
}

/// The rows of a loss that compares several outputs. Each output takes `rows` rows, one output after another.
template <class T>
struct EmbeddingRows {
  Index rows;
  Index width;
  T margin;
  const T* outputs;
  const T* targets;
  T* gradients;
  T* terms;  // the values, then the weights

  MILLRACE_PORTABLE Index start(Index output, Index row) const { return (output * rows + row) * width; }

  MILLRACE_PORTABLE void finish(const auto& team, Index row, T value) const {
    if (team.first() != 0) return;
    terms[row] = value;
    terms[rows + row] = 1;
  }
};

template <class T>
struct ContrastiveRows : EmbeddingRows<T> {
  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const T* a = this->outputs + this->start(0, row);
    const T* b = this->outputs + this->start(1, row);
    const T alike = this->targets[row];
    const T distance = distance_between(team, a, b, this->width);
    const T shortfall = math::max(this->margin - distance, T(0));
    const T pull = alike - (distance > 0 ? (1 - alike) * shortfall / distance : T(0));
    for (Index i = team.first(); i < this->width; i += team.step()) {
      this->gradients[this->start(0, row) + i] = pull * (a[i] - b[i]);
      this->gradients[this->start(1, row) + i] = pull * (b[i] - a[i]);
    }
    this->finish(team, row, (alike * distance * distance + (1 - alike) * shortfall * shortfall) / 2);
  }
};

template <class T>
struct TripletRows : EmbeddingRows<T> {
  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const T* anchor = this->outputs + this->start(0, row);
    const T* positive = this->outputs + this->start(1, row);
    const T* negative = this->outputs + this->start(2, row);
    const T to_positive = distance_between(team, anchor, positive, this->width);
    const T to_negative = distance_between(team, anchor, negative, this->width);
    const T excess = math::max(to_positive - to_negative + this->margin, T(0));
    const T pull = excess > 0 && to_positive > 0 ? 1 / to_positive : T(0);
    const T push = excess > 0 && to_negative > 0 ? 1 / to_negative : T(0);
    for (Index i = team.first(); i < this->width; i += team.step()) {
      const T of_positive = pull * (positive[i] - anchor[i]);
      const T of_negative = push * (anchor[i] - negative[i]);
      this->gradients[this->start(0, row) + i] = -of_positive - of_negative;
      this->gradients[this->start(1, row) + i] = of_positive;
      this->gradients[this->start(2, row) + i] = of_negative;
    }
    this->finish(team, row, excess);
  }
};

template <class Loss, class Rows, class T, Backend B>
class EmbeddingLoss {
 public:
  using Target = T;

  EmbeddingLoss(const Loss& loss, const B& /*backend*/) : margin_(static_cast<T>(loss.margin)) {
    check_option(std::isfinite(loss.margin) && loss.margin >= 0, "a loss's margin", loss.margin,
                 "finite and not negative");
  }

  void evaluate(const LossPass<T, B, T>& pass) const {
    const Index rows = pass.rows / to_index(Loss::compared_outputs);
    for_each_row(pass.backend, rows, pass.width,
                 Rows{{rows, pass.width, margin_, pass.output, pass.target, pass.gradient, pass.scratch}});
    pass.backend.template reduce<T>(Grid::flat(rows), SumTwoArrays<T>{pass.scratch, pass.scratch + rows},
                                    StoreLossTotal{pass.total, 0});
  }

 private:
  T margin_;
};

}  // namespace detail

/// For two outputs at the distance d (Hadsell, Chopra and LeCun, 2006). A target of 1 says that they are alike, and
/// costs `d^2 / 2`. A target of 0 says that they differ, and costs `max(margin - d, 0)^2 / 2`.
struct Contrastive {
  using Includes = void;
  static constexpr std::size_t compared_outputs = 2;
  static constexpr double lowest_target = 0;
  static constexpr double highest_target = 1;

  double margin = 1;  ///< the distance beyond which outputs that differ cost nothing

  std::string description() const { return detail::text("Contrastive(", margin, ')'); }

  template <class T, Backend B>
  using Bound = detail::EmbeddingLoss<Contrastive, detail::ContrastiveRows<T>, T, B>;
};

/// For three outputs, an anchor, a positive and a negative: `max(d(anchor, positive) - d(anchor, negative) + margin,
/// 0)`. A sample's target is one number, such as the anchor's class, which the loss does not read.
struct Triplet {
  using Includes = void;
  static constexpr std::size_t compared_outputs = 3;

  double margin = 1;  ///< how much farther than the positive the negative must be, to cost nothing

  std::string description() const { return detail::text("Triplet(", margin, ')'); }

  template <class T, Backend B>
  using Bound = detail::EmbeddingLoss<Triplet, detail::TripletRows<T>, T, B>;
};

}  // namespace millrace
