#pragma once

#include <algorithm>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/position_functors.hpp>
#include <string>

namespace millrace {
namespace detail {

/// What the three kinds of positions share. A pixel counts as a step.
template <class T, Backend B>
class PositionAdder {
 public:
  PositionAdder(LayerSetup& setup, Index kept) : width(setup.input.back()), steps(setup.input.elements() / width) {
    setup.memory = LayerMemory{.backward_reads_input = false,
                               .backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient,
                               .kept = kept};
  }

  template <class S>
  void add(const ForwardPass<T, B, S>& pass, const T* table, Index rows) const {
    pass.backend.template for_each<T>(Grid{pass.batch, 1, steps, width},
                                      AddPositions<T, S>{table, rows, width, pass.input, pass.output});
  }

  template <class S>
  void sum_gradients(const BackwardPass<T, B, S>& pass, T* table, Index rows, bool accumulate) const {
    pass.backend.template for_each<T>(
        Grid::matrix(std::min(rows, steps), width),
        SumOverSamples<T, S>{pass.output_gradient, pass.batch, steps * width, table, accumulate});
  }

  template <class S>
  void pass_gradient_on(const BackwardPass<T, B, S>& pass) const {
    if (pass.input_gradient != nullptr)
      copy(pass.backend, pass.output_gradient, pass.input_gradient, pass.batch * steps * width);
  }

  Index width;
  Index steps;
};

template <class T, Backend B>
class StepPositionsKernel {
 public:
  StepPositionsKernel(LayerSetup& setup, NoOptions /*options*/)
      : adder_(setup, 0),
        rows_(setup.table_rows()),
        table_(setup.offset("weight", {rows_, setup.input.back()}, Initializer::normal(0.02))) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    adder_.add(pass, pass.value(table_) + pass.first_step * adder_.width, rows_ - pass.first_step);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    if (!pass.frozen) adder_.sum_gradients(pass, pass.gradient(table_), rows_, true);
    adder_.pass_gradient_on(pass);
  }

 private:
  PositionAdder<T, B> adder_;
  Index rows_;
  Parameter table_;
};

template <class T, Backend B>
class SinusoidalPositionsKernel {
 public:
  SinusoidalPositionsKernel(LayerSetup& setup, NoOptions /*options*/) : adder_(setup, setup.input.elements()) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.for_each_index(adder_.steps * adder_.width,
                                WriteSinusoids<T>{pass.first_step, adder_.width, pass.kept});
    adder_.add(pass, pass.kept, adder_.steps);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    adder_.pass_gradient_on(pass);
  }

 private:
  PositionAdder<T, B> adder_;
};

struct GridPositionsOptions {
  Index rows;
  Index columns;
};

/// Resizes the table of positions by two products, first down and then across. The forward pass keeps the resized
/// table, the half-resized one, and both matrices.
template <class T, Backend B>
class GridPositionsKernel {
 public:
  GridPositionsKernel(LayerSetup& setup, const GridPositionsOptions& grid)
      : grid_(grid),
        height_(setup.input[0]),
        across_(setup.input[1]),
        half_resized_(round_up(setup.input.elements(), 16)),
        vertical_(half_resized_ + round_up(height_ * grid.columns * setup.input[2], 16)),
        horizontal_(vertical_ + round_up(height_ * grid.rows, 16)),
        adder_(setup, horizontal_ + across_ * grid.columns),
        table_(setup.offset("weight", {grid.rows, grid.columns, setup.input[2]}, Initializer::normal(0.02))) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    if (!resizes()) return adder_.add(pass, pass.value(table_), adder_.steps);
    T* const kept = pass.kept;
    pass.backend.for_each_index(height_ * grid_.rows, WriteCubicWeights<T>{grid_.rows, height_, kept + vertical_});
    pass.backend.for_each_index(across_ * grid_.columns,
                                WriteCubicWeights<T>{grid_.columns, across_, kept + horizontal_});
    pass.backend.gemm(
        Gemm<T>{height_, table_row(), grid_.rows, {kept + vertical_}, {pass.value(table_)}, kept + half_resized_});
    const Gemm<T> of_row{across_, adder_.width, grid_.columns, {kept + horizontal_}, {kept + half_resized_}, kept};
    gemm_each(pass.backend, StridedGemms<T>{of_row, height_, 0, table_row(), across_ * adder_.width});
    adder_.add(pass, kept, adder_.steps);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    T* const kept = pass.kept;
    if (!pass.frozen) adder_.sum_gradients(pass, resizes() ? kept : pass.gradient(table_), adder_.steps, !resizes());
    if (!pass.frozen && resizes()) {
      const Gemm<T> of_row{grid_.columns, adder_.width,        across_, {kept + horizontal_, true},
                           {kept},        kept + half_resized_};
      gemm_each(pass.backend, StridedGemms<T>{of_row, height_, 0, across_ * adder_.width, table_row()});
      pass.backend.gemm(Gemm<T>{grid_.rows,
                                table_row(),
                                height_,
                                {kept + vertical_, true},
                                {kept + half_resized_},
                                pass.gradient(table_),
                                true});
    }
    adder_.pass_gradient_on(pass);
  }

 private:
  bool resizes() const { return height_ != grid_.rows || across_ != grid_.columns; }
  Index table_row() const { return grid_.columns * adder_.width; }

  GridPositionsOptions grid_;
  Index height_;
  Index across_;
  Index half_resized_;  // These three are places in the kept memory.
  Index vertical_;
  Index horizontal_;
  PositionAdder<T, B> adder_;
  Parameter table_;
};

}  // namespace detail

/// Adds a learned vector to each of a sequence's steps, of which it may have up to `Steps`. That number may be
/// `dynamic`. Weight decay spares the vectors.
template <Index Steps>
struct LearnedPositions {
  static_assert(Steps > 0 || Steps == dynamic,
                "millrace: LearnedPositions needs a positive number of steps, or millrace::dynamic");

  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{.kind = detail::LayerKind::positions, .causal = true};

  static std::string name() { return detail::text("LearnedPositions(", Shape{Steps}, ')'); }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    Inferred output = detail::sequence_or_refusal(input, input);
    output.table_rows = widths.resolve(Steps);
    return output;
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::StepPositionsKernel<T, B>, LearnedPositions>;
};

/// Adds a learned vector to each pixel of an image, such as the patches of a vision transformer. For an image that is
/// not `Rows` x `Columns`, the vectors are resized by bicubic interpolation.
template <Index Rows, Index Columns = Rows>
struct LearnedPositions2d {
  static_assert(Rows > 0 && Columns > 0, "millrace: LearnedPositions2d needs positive numbers of rows and columns");

  static constexpr detail::GridPositionsOptions options{Rows, Columns};
  static constexpr detail::LayerRole role{detail::LayerKind::positions};

  static std::string name() { return detail::text("LearnedPositions2d(", Shape{Rows, Columns}, ')'); }

  static constexpr Inferred infer(const Shape& input) {
    return input.rank() == 3 ? input : Inferred::refuse({dynamic, dynamic, dynamic}, Misfit::needs_pixels);
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::GridPositionsKernel<T, B>, LearnedPositions2d>;
};

/// Adds sin(t / 10000^(c / width)) to each even channel c of step t, and the cosine to the channel after it (Vaswani
/// and others, 2017). It takes sequences of any length.
struct SinusoidalPositions {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{.kind = detail::LayerKind::positions, .causal = true};

  static std::string name() { return "SinusoidalPositions"; }
  static constexpr Inferred infer(const Shape& input) { return detail::sequence_or_refusal(input, input); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::SinusoidalPositionsKernel<T, B>, SinusoidalPositions>;
};

}  // namespace millrace
