// cuDNN's graph API, as plain loops that believe only what their descriptors say.

#include "cudnn.hpp"

#include <array>
#include <cmath>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

using fake::machine;
using fake::violation;
using fake::cudnn::Descriptor;
using fake::cudnn::for_each_place;
using fake::cudnn::Numbers;
using fake::cudnn::Tensor;
using fake::cudnn::Values;

Descriptor& descriptor(void* handle) { return *static_cast<Descriptor*>(handle); }

struct Convolution {
  std::array<Tensor, 3> tensors;  // x, w, y
  std::size_t unknown;
  Numbers padding;  // these three start at the first spatial axis
  Numbers stride;
  Numbers dilation;
  double beta;

  /// The rules that cuDNN applies when an operation is finalised, and the layout that its fast engines need.
  void check(const Descriptor& windows) const {
    const auto spatial_axes = windows.get<std::size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    if (spatial_axes != 2 && spatial_axes != 3) return violation("a convolution is neither 2-D nor 3-D");
    for (const auto name : {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
                            CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_ATTR_CONVOLUTION_DILATIONS}) {
      if (windows.count(name) != spatial_axes) violation("a convolution does not have a window for each spatial axis");
    }
    for (const Tensor& tensor : tensors) {
      if (tensor.axes != spatial_axes + 2) return violation("a tensor's axes do not match its convolution's");
      if (!tensor.is_packed_channels_last()) violation("a convolution's tensor is not packed with its channels last");
    }
    const auto& [x, w, y] = tensors;
    const Numbers after = windows.numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0);
    Numbers expected{x.extents[0], w.extents[0]};
    for (std::size_t i = 0; i < 3; ++i)
      expected[i + 2] =
          (x.extents[i + 2] + padding[i] + after[i] - dilation[i] * (w.extents[i + 2] - 1) - 1) / stride[i] + 1;
    if (y.extents != expected || x.extents[1] % w.extents[1] != 0) violation("a convolution's extents do not match");
  }

  Values product(unsigned dropped_bits) const {
    std::array<Values, 3> values;
    for (std::size_t i = 0; i < 3; ++i) {
      if (i != unknown) values[i] = tensors[i].read(dropped_bits);
    }
    values[unknown] = beta == 0 ? Values(tensors[unknown].size()) : tensors[unknown].read();
    for (double& value : values[unknown]) value *= beta;
    if (!machine().computes_products) return std::move(values[unknown]);
    const Tensor& x = tensors[0];
    const Tensor& w = tensors[1];
    const Tensor& y = tensors[2];
    const std::int64_t group_filters = y.extents[1] / (x.extents[1] / w.extents[1]);
    for_each_place(y.extents, [&](const Numbers& out) {
      for_each_place({1, 1, w.extents[2], w.extents[3], w.extents[4]}, [&](Numbers tap) {
        Numbers in{out[0], out[1] / group_filters * w.extents[1]};
        for (std::size_t i = 0; i < 3; ++i) {
          in[i + 2] = out[i + 2] * stride[i] - padding[i] + tap[i + 2] * dilation[i];
          if (in[i + 2] < 0 || in[i + 2] >= x.extents[i + 2]) return;
        }
        tap[0] = out[1];
        std::array at{&values[0][x.place(in)], &values[1][w.place(tap)], &values[2][y.place(out)]};
        for (std::int64_t channel = 0; channel < w.extents[1]; ++channel, ++at[0], ++at[1])
          *at[unknown] += *at[(unknown + 1) % 3] * *at[(unknown + 2) % 3];
      });
    });
    return std::move(values[unknown]);
  }
};

Convolution convolution_of(const Descriptor& operation, const Descriptor& arguments) {
#define NAMES(prefix, x, w, y)                                                                                  \
  std::array {                                                                                                  \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w,           \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA                                                        \
  }
  const std::array all_names{NAMES(BWD_DATA, DX, W, DY), NAMES(BWD_FILTER, X, DW, DY), NAMES(FORWARD, X, W, Y)};
#undef NAMES
  std::size_t unknown = 2;
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) unknown = 0;
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) unknown = 1;
  const auto& names = all_names[unknown];
  const auto tensor = [&](std::size_t i) { return Tensor(operation.part(names[i]), arguments); };
  const Descriptor& windows = operation.part(names[3]);
  const Convolution convolution{{tensor(0), tensor(1), tensor(2)},
                                unknown,
                                windows.numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0),
                                windows.numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1),
                                windows.numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1),
                                operation.factor(names[4])};
  convolution.check(windows);
  return convolution;
}

/// A convolution, and the chain of pointwise operations after it.
struct Execution {
  Execution(const Descriptor& graph, const Descriptor& arguments, const fake::Engine& chosen)
      : convolution(convolution_of(*graph.operations()[0], arguments)),
        result(convolution.tensors[convolution.unknown]),
        engine(chosen) {
    const auto operations = graph.operations();
    for (std::size_t i = 1; i < operations.size(); ++i) {
      const Descriptor& function = operations[i]->part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
      if (function.get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_ADD) {
        check_pointwise(terms.emplace_back(operations[i]->part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), arguments),
                        /*may_be_bias=*/true);
      } else {
        relu = true;
      }
      result = Tensor(operations[i]->part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC), arguments);
      check_pointwise(result, /*may_be_bias=*/false);
    }
  }

  void check_pointwise(const Tensor& tensor, bool may_be_bias) const {
    const Tensor& y = convolution.tensors[2];
    const bool is_bias = may_be_bias && tensor.extents == Numbers{1, y.extents[1], 1, 1, 1};
    if (tensor.axes != y.axes || (tensor.extents != y.extents && !is_bias) || !tensor.is_packed_channels_last())
      violation("a pointwise operation's tensor does not match its convolution's output");
  }

  void operator()() const {
    Values values = convolution.product(engine.dropped_bits);
    for (const Tensor& term : terms) {
      const Values added = term.read();
      for (std::size_t i = 0; i < values.size(); ++i) values[i] += added[i % added.size()];
    }
    for (double& value : values) {
      if (relu) value = engine.relu_hides_nans ? std::fmax(value, 0.0) : std::max(value, 0.0);
    }
    for (std::size_t i = 0; i < values.size(); ++i) result.write(i, values[i]);
    machine().milliseconds += engine.milliseconds;
  }

  Convolution convolution;
  std::vector<Tensor> terms;
  bool relu = false;
  Tensor result;
  fake::Engine engine;
};

/// The engines that the heuristics list. The fallback list is empty.
std::vector<fake::Engine> engines_for(const Descriptor& heuristics) {
  if (heuristics.get<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK) return {};
  const bool is_fused = heuristics.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).operations().size() > 1;
  std::vector<fake::Engine> engines = machine().engines;
  std::erase_if(engines, [&](const fake::Engine& engine) { return is_fused && !engine.fuses; });
  return engines;
}

}  // namespace

std::size_t cudnnGetVersion() { return machine().cudnn_version; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a pretended error"; }
void cudnnGetLastErrorString(char* message, std::size_t /*size*/) { *message = '\0'; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  fake::load_library();
  return *handle = new cudnnContext, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  fake::destroy_library_handle();
  return delete handle, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* made) {
  if (type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && fake::is_capturing())
    fake::violation("planning during a capture");
  return *made = new Descriptor{type}, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return delete &descriptor(handle), CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  if (descriptor(handle).type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && !machine().engines_load)
    return CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED;
  return descriptor(handle).finalized = true, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  if (descriptor(handle).finalized) return CUDNN_STATUS_NOT_INITIALIZED;
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR ||
                    type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const std::int64_t size = type == CUDNN_TYPE_BOOLEAN ? 1 : 4;
  const auto* bytes = static_cast<const std::byte*>(values);
  descriptor(handle).attributes[name].assign(bytes, bytes + count * (wide ? 8 : size));
  return CUDNN_STATUS_SUCCESS;
}

// NOLINTNEXTLINE(misc-misplaced-const): as cuDNN declares it
cudnnStatus_t cudnnBackendGetAttribute(const cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t /*type*/, std::int64_t room, std::int64_t* count,
                                       void* values) {
  const Descriptor& from = descriptor(handle);
  auto* const* parts = static_cast<void**>(values);
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    const std::vector<fake::Engine> engines = engines_for(from);
    *count = std::ssize(engines);
    for (std::size_t i = 0; std::cmp_less(i, std::min(room, *count)); ++i) {
      descriptor(parts[i]) = {
          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, {}, true, engines[i], &from.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)};
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    descriptor(parts[0]).engine = from.engine;
  } else if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    *static_cast<std::int64_t*>(values) = from.engine.number;
  } else if (name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE) {
    *count = from.engine.is_compiled_at_run_time ? 1 : 0;
    *static_cast<cudnnBackendBehaviorNote_t*>(values) = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *static_cast<cudnnBackendNumericalNote_t*>(values) = from.engine.note;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<std::int64_t*>(values) = from.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine.workspace;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  const auto turn = fake::turn();
  const Descriptor& configuration = descriptor(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Descriptor& arguments = descriptor(pack);
  const fake::Engine& engine = configuration.engine;
  if (cudaGetLastError() != cudaSuccess) return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
  if (engine.refuses_to_run) return CUDNN_STATUS_NOT_SUPPORTED_BAD_LAUNCH_PARAM;
  if (engine.workspace > 0 && !fake::on_device(arguments.get<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                                               static_cast<std::size_t>(engine.workspace))) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  const bool attends = is_attention(*configuration.graph);
  if (attends && machine().attention_fault == fake::AttentionFault::refuses) return CUDNN_STATUS_NOT_SUPPORTED;
  machine().engines_used.insert(engine.number);
  machine().inexact_products += engine.note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ? 1 : 0;
  fake::enqueue(handle->stream, attends ? attention_of(*configuration.graph, arguments)
                                        : Execution(*configuration.graph, arguments, engine));
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
