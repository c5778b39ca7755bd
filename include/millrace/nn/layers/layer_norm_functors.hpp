#pragma once

#include <millrace/backend/row_passes.hpp>
#include <millrace/core/math.hpp>

namespace millrace::detail {

/// One row of a layer norm's input.
template <class T, class S>
struct NormedRow {
  const S* input;
  const T* weight;
  T mean;
  T inverse_deviation;

  MILLRACE_PORTABLE auto normalised(const auto& lanes, Index column) const {
    using V = ValueOf<decltype(lanes)>;
    return (lanes.load(input + column) - V(mean)) * V(inverse_deviation);
  }
};

template <class T, class S>
struct NormedRows {
  Index width;
  bool centres;  // false for an RMS norm, which takes each mean as 0
  const S* input;
  const T* weight;
  T* statistics;  // the mean and the inverse deviation of each row

  MILLRACE_PORTABLE NormedRow<T, S> operator[](Index row) const {
    return {input + row * width, weight, statistics[2 * row], statistics[2 * row + 1]};
  }
};

template <class T, class S>
struct NormaliseRows {
  NormedRows<T, S> rows;
  T epsilon;
  const T* bias;  // or null
  S* output;

  struct Values {
    const S* input;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column, auto& sums) const {
      sums[0] += lanes.stream(input + column);
    }
  };

  struct Squares {
    const S* input;
    T mean;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column, auto& sums) const {
      const auto centred = lanes.load(input + column) - ValueOf<decltype(lanes)>(mean);
      sums[0] += centred * centred;
    }
  };

  struct Write {
    NormedRow<T, S> row;
    const T* bias;
    S* output;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column) const {
      const auto scaled = row.normalised(lanes, column) * lanes.load(row.weight + column);
      lanes.store(output + column, bias != nullptr ? scaled + lanes.load(bias + column) : scaled);
    }
  };

  MILLRACE_PORTABLE void operator()(const auto& row, Index number) const {
    const S* const input = rows.input + number * rows.width;
    const auto count = static_cast<T>(rows.width);
    const T mean = rows.centres ? row.template sum<1>(Values{input})[0] / count : 0;
    const T inverse_deviation = 1 / math::sqrt(row.template sum<1>(Squares{input, mean})[0] / count + epsilon);
    row.each(Write{{input, rows.weight, mean, inverse_deviation}, bias, output + number * rows.width});
    if (!row.leads()) return;
    rows.statistics[2 * number] = mean;
    rows.statistics[2 * number + 1] = inverse_deviation;
  }
};

template <class T, class S>
struct DifferentiateRows {
  NormedRows<T, S> rows;
  const S* output_gradient;
  const S* residual;  // to be added to the result, or null
  S* input_gradient;

  struct Terms {
    NormedRow<T, S> row;
    const S* gradient;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column, auto& sums) const {
      const auto slope = lanes.stream(gradient + column) * lanes.load(row.weight + column);
      sums[0] += slope;
      sums[1] += slope * row.normalised(lanes, column);
    }
  };

  struct Write {
    Terms terms;
    T mean_slope;
    T mean_product;
    const S* residual;
    S* result;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column) const {
      using V = ValueOf<decltype(lanes)>;
      const V slope = lanes.load(terms.gradient + column) * lanes.load(terms.row.weight + column);
      const V own = (slope - V(mean_slope) - terms.row.normalised(lanes, column) * V(mean_product)) *
                    V(terms.row.inverse_deviation);
      lanes.store(result + column, residual != nullptr ? own + lanes.stream(residual + column) : own);
    }
  };

  MILLRACE_PORTABLE void operator()(const auto& row, Index number) const {
    const Index start = number * rows.width;
    const auto count = static_cast<T>(rows.width);
    const Terms terms{rows[number], output_gradient + start};
    const Sums<T, 2> sums = row.template sum<2>(terms);
    row.each(Write{terms, rows.centres ? sums[0] / count : 0, sums[1] / count,
                   residual != nullptr ? residual + start : nullptr, input_gradient + start});
  }
};

template <class T, class S>
struct LayerNormParameterTerms {
  static constexpr int sums = 2;

  NormedRows<T, S> rows;
  const S* output_gradient;

  bool allows_wide_lanes() const { return wide_aligned(rows.input, output_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& totals) const {
    using V = ValueOf<decltype(lanes)>;
    const NormedRow<T, S> row = rows[site.x];
    const V slope = lanes.stream(output_gradient + site.index);
    totals[0] += slope * (lanes.stream(rows.input + site.index) - V(row.mean)) * V(row.inverse_deviation);
    totals[1] += slope;
  }
};

template <class T>
struct AddLayerNormGradients {
  T* of_weight;
  T* of_bias;  // or null

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 2>& totals) const {
    of_weight[channel] += static_cast<T>(totals[0]);
    if (of_bias != nullptr) of_bias[channel] += static_cast<T>(totals[1]);
  }
};

}  // namespace millrace::detail
