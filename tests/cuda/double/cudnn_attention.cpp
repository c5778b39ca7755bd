// Runs an attention graph one operation at a time. It knows nothing of attention, so a wrong graph gives a wrong
// result.

#include <algorithm>
#include <cmath>
#include <limits>

#include "cudnn.hpp"

namespace fake::cudnn {
namespace {

using Name = cudnnBackendAttributeName_t;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

bool has_fault(AttentionFault fault) { return machine().attention_fault == fault; }

/// A tensor, with a copy of its memory.
struct Array {
  /// An extent of 1 is broadcast.
  double& at(Numbers place) {
    for (std::size_t i = 0; i < place.size(); ++i) {
      if (tensor.extents[i] == 1) place[i] = 0;
    }
    return values.at(tensor.place(place));
  }

  void set(const Numbers& place, double value) {
    at(place) = value;
    if (!tensor.is_virtual) tensor.write(tensor.place(place), value);
  }

  void load() {
    if (tensor.is_on_host) return;
    if (tensor.is_virtual) return values.assign(tensor.size(), not_a_number);
    if (tensor.type != CUDNN_DATA_INT32) return void(values = tensor.read());
    const auto* integers = reinterpret_cast<const std::int32_t*>(tensor.data);
    values.assign(integers, integers + tensor.size());
  }

  Tensor tensor;
  Values values = tensor.is_on_host ? tensor.read() : Values();
};

class Interpreter {
 public:
  Interpreter(const Descriptor& graph, const Descriptor& arguments) : operations_(graph.operations()) {
    for (const Descriptor* operation : operations_) {
      for (const auto& [name, bytes] : operation->attributes) {
        const Descriptor& part = operation->part(static_cast<Name>(name));
        if (part.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
          arrays_.emplace(part.get(CUDNN_ATTR_TENSOR_UNIQUE_ID), Array{Tensor(part, arguments)});
      }
    }
  }

  void operator()() {
    ++machine().fused_attentions;
    for (auto& [id, array] : arrays_) array.load();
    for (const Descriptor* operation : operations_) {
      operation_ = operation;
      if (operation->type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) multiply();
      if (operation->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) map();
      if (operation->type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) reduce();
      if (operation->type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
        find(CUDNN_ATTR_OPERATION_RESHAPE_YDESC)->values = find(CUDNN_ATTR_OPERATION_RESHAPE_XDESC)->values;
    }
  }

 private:
  /// One of the current operation's tensors, or null.
  Array* find(Name name) {
    if (!operation_->attributes.contains(name)) return nullptr;
    return &arrays_.at(operation_->part(name).get(CUDNN_ATTR_TENSOR_UNIQUE_ID));
  }

  /// The factors are rounded to bf16. Beyond a sample's limits, a virtual result is 0 and a stored one is a NaN.
  void multiply() {
    Array& a = *find(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    Array& b = *find(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    Array& c = *find(CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    const Numbers& extents = c.tensor.extents;
    const std::int64_t depth = a.tensor.extents[3];
    if (a.tensor.extents[2] != extents[2] || b.tensor.extents[2] != depth || b.tensor.extents[3] != extents[3])
      return violation("a product's extents do not match");
    Array* const rows = find(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC);
    Array* const columns = find(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC);
    Array* const terms = find(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC);
    const auto factor = [](double value) -> double { return rounded(static_cast<float>(value), 16); };
    for_each_place(extents, [&](const Numbers& at) {
      const auto is_within = [&](Array* limit, std::int64_t i) {
        return limit == nullptr || static_cast<double>(i) < limit->at(at);
      };
      const bool is_stored = !c.tensor.is_virtual;
      if (is_stored && has_fault(AttentionFault::skips_last_row) && at[2] + 1 == extents[2]) return;
      if (!is_within(rows, at[2]) || !is_within(columns, at[3])) return c.set(at, is_stored ? not_a_number : 0);
      double sum = 0;
      for (std::int64_t i = 0; machine().computes_products && i < depth && is_within(terms, i); ++i)
        sum += factor(a.at({at[0], at[1], at[2], i})) * factor(b.at({at[0], at[1], i, at[3]}));
      // cuDNN adds to a stored fp32 product atomically, and so in any order, without a note to say so.
      const bool drifts = is_stored && (c.tensor.type == CUDNN_DATA_FLOAT || has_fault(AttentionFault::drifts));
      c.set(at, drifts && machine().fused_attentions % 2 == 0 ? 1.001 * sum : sum);
    });
  }

  void map() {
    const Descriptor& function = operation_->part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const auto mode = function.get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    Array& x = *find(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    Array* const b = find(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    Array* const t = find(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    Array& y = *find(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    for_each_place(y.tensor.extents, [&](const Numbers& at) {
      if (mode == CUDNN_POINTWISE_GEN_INDEX)
        return y.set(at, static_cast<double>(at.at(function.get<std::size_t>(CUDNN_ATTR_POINTWISE_AXIS))));
      y.set(at, apply(mode, x.at(at), b != nullptr ? b->at(at) : 0, t != nullptr && t->at(at) != 0));
    });
  }

  static double apply(cudnnPointwiseMode_t mode, double x, double b, bool condition) {
    switch (mode) {
      case CUDNN_POINTWISE_IDENTITY:
        return x;
      case CUDNN_POINTWISE_ADD:
        return x + b;
      case CUDNN_POINTWISE_SUB:
        return x - b;
      case CUDNN_POINTWISE_MUL:
        return x * b;
      case CUDNN_POINTWISE_DIV:
        return x / b;
      case CUDNN_POINTWISE_EXP:
        return std::exp(x);
      case CUDNN_POINTWISE_LOG:
        return has_fault(AttentionFault::logarithms_in_base_two) ? std::log2(x) : std::log(x);
      case CUDNN_POINTWISE_CMP_LT:
        return x < b ? 1 : 0;
      case CUDNN_POINTWISE_CMP_GE:
        return x >= b ? 1 : 0;
      case CUDNN_POINTWISE_LOGICAL_AND:
        return x != 0 && b != 0 ? 1 : 0;
      case CUDNN_POINTWISE_BINARY_SELECT:
        return condition || has_fault(AttentionFault::ignores_masks) ? x : b;
      default:
        return not_a_number;
    }
  }

  void reduce() {
    const Descriptor& reduction = operation_->part(CUDNN_ATTR_OPERATION_REDUCTION_DESC);
    const bool adds = reduction.get<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
    Array& x = *find(CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    Array& y = *find(CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    std::ranges::fill(y.values, adds ? 0 : -std::numeric_limits<double>::infinity());
    for_each_place(x.tensor.extents,
                   [&](const Numbers& at) { y.at(at) = adds ? y.at(at) + x.at(at) : std::max(y.at(at), x.at(at)); });
  }

  std::vector<const Descriptor*> operations_;
  std::map<std::int64_t, Array> arrays_;
  const Descriptor* operation_ = nullptr;
};

}  // namespace

bool is_attention(const Descriptor& graph) {
  return std::ranges::any_of(graph.operations(), [](const Descriptor* operation) {
    return operation->type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
  });
}

std::function<void()> attention_of(const Descriptor& graph, const Descriptor& arguments) {
  return Interpreter(graph, arguments);
}

}  // namespace fake::cudnn
