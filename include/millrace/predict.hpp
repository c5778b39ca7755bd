#pragma once

// What a program needs to load a model and predict with it: the layers, `Model`, the CPU backend, `load` and `save`.
#include <millrace/core/requirements.hpp>

// IWYU pragma: begin_exports
#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/backend/with_device.hpp>
#include <millrace/core/stack.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/instances/models.hpp>
#include <millrace/model/load_part.hpp>
#include <millrace/model/model.hpp>
#include <millrace/model/model_snapshot.hpp>
#include <millrace/model/predict.hpp>
#include <millrace/model/predict_tiled.hpp>
#include <millrace/model/save.hpp>
#include <millrace/model/streaming_predictor.hpp>
#include <millrace/networks/efficientnet.hpp>
#include <millrace/networks/resnet.hpp>
#include <millrace/networks/resnet_unet.hpp>
#include <millrace/networks/shallow.hpp>
#include <millrace/networks/transformer.hpp>
#include <millrace/networks/unet.hpp>
#include <millrace/networks/vdsr.hpp>
#include <millrace/nn/concat_skip.hpp>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/attention.hpp>
#include <millrace/nn/layers/batch_norm.hpp>
#include <millrace/nn/layers/class_token.hpp>
#include <millrace/nn/layers/convolution.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/dropout.hpp>
#include <millrace/nn/layers/embedding.hpp>
#include <millrace/nn/layers/flatten.hpp>
#include <millrace/nn/layers/group_norm.hpp>
#include <millrace/nn/layers/layer_norm.hpp>
#include <millrace/nn/layers/layer_scale.hpp>
#include <millrace/nn/layers/pixel_shuffle.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/layers/positions.hpp>
#include <millrace/nn/layers/prelu.hpp>
#include <millrace/nn/layers/recurrent.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <millrace/nn/layers/reshape.hpp>
#include <millrace/nn/layers/softmax.hpp>
#include <millrace/nn/layers/transposed_convolution.hpp>
#include <millrace/nn/layers/upsampling.hpp>
#include <millrace/nn/merging.hpp>
#include <millrace/nn/residual.hpp>
#include <millrace/nn/shared.hpp>
// IWYU pragma: end_exports
