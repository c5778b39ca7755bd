#pragma once

#include <cmath>
#include <millrace/optim/solvers/objective.hpp>

namespace millrace::detail {

/// Solves linear systems whose matrix is the sum of a symmetric matrix and a diagonal matrix.
class Cholesky {
 public:
  /// Factorises `matrix` plus `diagonal`, reading only the lower triangle. Returns false if the sum is not positive
  /// definite in double precision.
  bool factor(const double* matrix, std::size_t row_step, const Numbers& diagonal) {
    size_ = diagonal.size();
    lower_.resize(size_ * (size_ + 1) / 2);
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j < i; ++j) row(i)[j] = (matrix[i * row_step + j] - dot(row(i), row(j), j)) / row(j)[j];
      const double pivot = matrix[i * row_step + i] + diagonal[i] - dot(row(i), row(i), i);
      if (!(pivot > 0) || std::isinf(pivot)) return false;
      row(i)[i] = std::sqrt(pivot);
    }
    return true;
  }

  Numbers solve(Numbers x) {
    for (std::size_t i = 0; i < size_; ++i) x[i] = (x[i] - dot(row(i), x.data(), i)) / row(i)[i];
    for (std::size_t i = size_; i-- > 0;) {
      x[i] /= row(i)[i];
      for (std::size_t j = 0; j < i; ++j) x[j] -= row(i)[j] * x[i];
    }
    return x;
  }

  /// The sum of the squares of the factor's inverse, found a column at a time.
  double trace_of_inverse() {
    double trace = 0;
    Numbers column(size_);
    for (std::size_t first = 0; first < size_; ++first) {
      for (std::size_t i = first; i < size_; ++i) {
        column[i] = ((i == first ? 1 : 0) - dot(row(i) + first, &column[first], i - first)) / row(i)[i];
        trace += column[i] * column[i];
      }
    }
    return trace;
  }

 private:
  double* row(std::size_t i) { return lower_.data() + i * (i + 1) / 2; }

  std::size_t size_ = 0;
  Numbers lower_;
};

}  // namespace millrace::detail
