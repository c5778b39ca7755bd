#pragma once

// Training by gradient descent on one device: all of predict.hpp and data.hpp, the losses, the update rules, `train`,
// its callbacks and `evaluate`.
#include <millrace/core/requirements.hpp>

// IWYU pragma: begin_exports
#include <millrace/data.hpp>
#include <millrace/evaluation/case_dice.hpp>
#include <millrace/evaluation/curves.hpp>
#include <millrace/evaluation/evaluate.hpp>
#include <millrace/evaluation/image_quality.hpp>
#include <millrace/evaluation/measure_scaling.hpp>
#include <millrace/evaluation/predictions.hpp>
#include <millrace/evaluation/predictions_csv.hpp>
#include <millrace/evaluation/recompute_statistics.hpp>
#include <millrace/inspect/maps.hpp>
#include <millrace/instances/training.hpp>
#include <millrace/model/gradient_check.hpp>
#include <millrace/model/memory.hpp>
#include <millrace/nn/losses/cross_entropy.hpp>
#include <millrace/nn/losses/dice.hpp>
#include <millrace/nn/losses/element_losses.hpp>
#include <millrace/nn/losses/embedding_losses.hpp>
#include <millrace/nn/losses/focal.hpp>
#include <millrace/nn/losses/loss_sum.hpp>
#include <millrace/nn/losses/weighted_mse.hpp>
#include <millrace/optim/schedules.hpp>
#include <millrace/predict.hpp>
#include <millrace/train/callbacks/averaging.hpp>
#include <millrace/train/callbacks/checkpoints.hpp>
#include <millrace/train/callbacks/early_stop.hpp>
#include <millrace/train/callbacks/interruption.hpp>
#include <millrace/train/callbacks/plateau.hpp>
#include <millrace/train/callbacks/validation.hpp>
#include <millrace/train/progress.hpp>
#include <millrace/train/train.hpp>
// IWYU pragma: end_exports
