#pragma once

// The CPU's products take seconds to compile, and must be optimised, so kernels.cpp does that once for all the tests.
#include <millrace/backend/cpu/cpu.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): they are types
#define MILLRACE_KERNELS(declare, T)                                                                               \
  declare class ResultWriter<T>;                                                                                       \
  declare class Multiplier<T>;                                                                                     \
  declare void gemm(Machine&, const Multiplier<T>&, const Gemm<T>&);                                               \
  declare void correlate_directly(Machine&, const Multiplier<T>&, const Correlation&, const T*,                    \
                                  const PackedWeights<T>&, T*, const Epilogue<T>&, const ResultWriter<T>&);            \
  declare void depthwise::correlate(Machine&, const Correlation&, const T*, const T*, T*, const Epilogue<T>&);     \
  declare void winograd::correlate(Machine&, const Correlation&, const T*, const T*, T*, const Epilogue<T>&,       \
                                   const ResultWriter<T>&);                                                            \
  declare void long_filters::correlate(Machine&, const Correlation&, const T*, const T*, T*, const Epilogue<T>&,   \
                                       const ResultWriter<T>&);                                                        \
  declare void direct_weight_gradient(Machine&, const Multiplier<T>&, const Convolution&, const T*, const T*, T*); \
  declare void depthwise::weight_gradient(Machine&, const Convolution&, const T*, const T*, T*);                   \
  declare void long_filters::weight_gradient(Machine&, const Convolution&, const T*, const T*, T*);                \
  declare void winograd::weight_gradient(Machine&, const Convolution&, const T*, const T*, T*)
// NOLINTEND(bugprone-macro-parentheses)

namespace millrace::detail::cpu {

MILLRACE_KERNELS(extern template, float);
MILLRACE_KERNELS(extern template, double);

}  // namespace millrace::detail::cpu
