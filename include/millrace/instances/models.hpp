#pragma once

// The templates behind a model on the CPU that compiled.cpp instantiates, so that no other file has to.
#if defined(MILLRACE_COMPILED)

#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/model/model_core.hpp>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/attention.hpp>
#include <millrace/nn/layers/batch_norm.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/dropout.hpp>
#include <millrace/nn/layers/flatten.hpp>
#include <millrace/nn/layers/group_norm.hpp>
#include <millrace/nn/layers/layer_norm.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/layers/prelu.hpp>
#include <millrace/nn/layers/recurrent.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <millrace/nn/layers/softmax.hpp>
#include <millrace/nn/layers/transposed_convolution.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
#define MILLRACE_MODEL_INSTANCES(declare, T)                                                                           \
  declare class ModelCore<T, Cpu>;                                                                                     \
  declare std::unique_ptr<AnyKernel> make_branch_kernel<T, Cpu>();                                                     \
  declare void scale_input<std::uint8_t>(const InputStage<T, Cpu>&, const void*, Index, GivenValue<T, Cpu>);           \
  declare void scale_input<float>(const InputStage<T, Cpu>&, const void*, Index, GivenValue<T, Cpu>);                  \
  declare void scale_input<double>(const InputStage<T, Cpu>&, const void*, Index, GivenValue<T, Cpu>);                 \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, DenseKernel<T, Cpu>>(LayerSetup&, const DenseOptions&);       \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ConvolutionKernel<T, Cpu>>(LayerSetup&,                       \
                                                                                    const ConvolutionOptions&);        \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, TransposedConvolutionKernel<T, Cpu>>(                         \
      LayerSetup&, const ConvolutionOptions&);                                                                         \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, BatchNormKernel<T, Cpu>>(LayerSetup&,                         \
                                                                                  const BatchNormOptions&);            \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, GroupNormKernel<T, Cpu>>(LayerSetup&,                         \
                                                                                  const GroupNormOptions&);            \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, PoolingKernel<true, T, Cpu>>(LayerSetup&,                     \
                                                                                      const PoolingOptions&);          \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, PoolingKernel<false, T, Cpu>>(LayerSetup&,                    \
                                                                                       const PoolingOptions&);         \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, DropoutKernel<T, Cpu>>(LayerSetup&, const DropoutOptions&);   \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, SoftmaxKernel<T, Cpu>>(LayerSetup&, const NoOptions&);        \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<ReLUFunction, T, Cpu>>(LayerSetup&,         \
                                                                                                  const NoOptions&);   \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<LeakyReLUFunction<0.01>, T, Cpu>>(          \
      LayerSetup&, const NoOptions&);                                                                                  \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<GELUFunction, T, Cpu>>(LayerSetup&,         \
                                                                                                  const NoOptions&);   \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<TanhFunction, T, Cpu>>(LayerSetup&,         \
                                                                                                  const NoOptions&);   \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<SigmoidFunction, T, Cpu>>(                  \
      LayerSetup&, const NoOptions&);                                                                                  \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<SiLUFunction, T, Cpu>>(LayerSetup&,         \
                                                                                                  const NoOptions&);   \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<ReLU6Function, T, Cpu>>(LayerSetup&,        \
                                                                                                   const NoOptions&);  \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ElementwiseKernel<HardSwishFunction, T, Cpu>>(                \
      LayerSetup&, const NoOptions&);                                                                                  \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, RecurrentKernel<Cell::lstm, T, Cpu>>(                         \
      LayerSetup&, const RecurrentOptions&);                                                                           \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, RecurrentKernel<Cell::gru, T, Cpu>>(LayerSetup&,              \
                                                                                             const RecurrentOptions&); \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, LayerNormKernel<T, Cpu>>(LayerSetup&,                         \
                                                                                  const LayerNormOptions&);            \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, AttentionKernel<T, Cpu>>(LayerSetup&,                         \
                                                                                  const AttentionOptions&);            \
  declare std::unique_ptr<AnyKernel> make_multiply_kernel<T, Cpu>(LayerSetup&);                                        \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, Flatten::Bound<T, Cpu>>(LayerSetup&);                         \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, ChannelwiseKernel<PReLUFunction, T, Cpu>>(LayerSetup&,        \
                                                                                                   const NoOptions&);  \
  declare std::unique_ptr<AnyKernel> make_kernel<T, Cpu, RescaleKernel<T, Cpu>>(LayerSetup&, const NoOptions&)
// NOLINTEND(bugprone-macro-parentheses)

namespace millrace::detail {

MILLRACE_MODEL_INSTANCES(extern template, float);
MILLRACE_MODEL_INSTANCES(extern template, double);

}  // namespace millrace::detail

#endif
