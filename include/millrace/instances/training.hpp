#pragma once

// The templates behind training on the CPU that compiled.cpp instantiates, so that no other file has to.
#if defined(MILLRACE_COMPILED)

#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/evaluation/evaluate.hpp>
#include <millrace/inspect/inspection.hpp>
#include <millrace/train/gradient_stepper.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
#define MILLRACE_TRAINING_INSTANCES(declare, T)                                                            \
  declare class CriterionCore<T, Cpu>;                                                                     \
  declare class OptimizerCore<T, Cpu>;                                                                     \
  declare class TrainerCore<T, Cpu>;                                                                       \
  declare struct Evaluator<T, Cpu>;                                                                        \
  declare class CriterionList<T, Cpu>;                                                                     \
  declare Inspection inspect(ModelCore<T, Cpu>&, const InputBatch<T, Cpu>&, ValueId, const ScoreOptions*); \
  declare std::unique_ptr<Stepper> make_gradient_stepper(GradientTask<T, Cpu>, const LoaderOptions&);      \
  declare std::unique_ptr<LossKernel<T, Cpu>> make_loss_kernel<T>(const CrossEntropy&, const Cpu&);        \
  declare std::unique_ptr<LossKernel<T, Cpu>> make_loss_kernel<T>(const BinaryCrossEntropy&, const Cpu&);  \
  declare std::unique_ptr<LossKernel<T, Cpu>> make_loss_kernel<T>(const MSE&, const Cpu&);                 \
  declare std::unique_ptr<UpdateKernel<T, Cpu>> make_update_kernel<T>(const SGD&, const Cpu&);             \
  declare std::unique_ptr<UpdateKernel<T, Cpu>> make_update_kernel<T>(const Adam&, const Cpu&);            \
  declare std::unique_ptr<UpdateKernel<T, Cpu>> make_update_kernel<T>(const AdamW&, const Cpu&)
// NOLINTEND(bugprone-macro-parentheses)

namespace millrace::detail {

MILLRACE_TRAINING_INSTANCES(extern template, float);
MILLRACE_TRAINING_INSTANCES(extern template, double);

}  // namespace millrace::detail

#endif
