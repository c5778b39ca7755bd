#pragma once

#include <array>
#include <cstdint>
#include <millrace/backend/cuda/attention_problem.hpp>
#include <millrace/backend/cuda/operation_graph.hpp>
#include <utility>

namespace millrace::detail::cuda {

/// A pass of attention, spelled out in the products and pointwise operations that cuDNN's flash attention engines
/// recognise. They match a pattern, so an equivalent formula may have no engine. cuDNN also has a single operation for
/// attention, but it has no causal mask.
class AttentionGraph : public OperationGraph {
 public:
  /// `handle` is null when planning for a description of a card, and not for an open card.
  [[gnu::cold]] AttentionGraph(const AttentionProblem& problem, cudnnHandle_t handle, bool deterministic)
      : OperationGraph("attention", engine_rules, 16), p_(problem) {
    if (p_.has_lengths) {
      const Layout per_sample{{p_.samples, 1, 1, 1}, {1, 1, 1, 1}, sizeof(Length)};
      query_lengths_ = stored(query_lengths, CUDNN_DATA_INT32, per_sample);
      key_lengths_ = stored(key_lengths, CUDNN_DATA_INT32, per_sample);
    }
    p_.is_backward ? add_backward(deterministic) : add_forward();
    complete(handle);
  }

 private:
  using enum AttentionTensor;
  static constexpr cudnnDataType_t fp32 = CUDNN_DATA_FLOAT;
  static constexpr cudnnDataType_t bf16 = CUDNN_DATA_BFLOAT16;

  /// Every engine that takes this graph is a fused one, and is compiled at run time.
  static constexpr EngineRules engine_rules{
      .allows_last_resort = true, .allows_run_time_compilation = true, .allows_rounding = true};

  /// For each sample, the real rows, columns and depth of a product. Null means all.
  using Limits = std::array<Handle, 3>;

  void add_forward() {
    Handle scores =
        scaled_scores(stored(queries, bf16, heads_in(3)), stored(keys, bf16, transposed(heads_in(3))), number(scale));
    scores = causal_mask(padding_mask(scores));
    const Handle largest = reduce(CUDNN_REDUCE_TENSOR_MAX, scores, per_query());
    const Handle powers = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, largest})});
    const Handle total = reduce(CUDNN_REDUCE_TENSOR_ADD, powers, per_query());
    apply(CUDNN_POINTWISE_ADD, {largest, apply(CUDNN_POINTWISE_LOG, {total}, per_query())},
          stored(log_sums, fp32, columns(1)));
    const Handle weights = apply(CUDNN_POINTWISE_DIV, {powers, total}, per_score(bf16));
    multiply(weights, stored(values, bf16, heads_in(3)), over_keys(), stored(output, bf16, heads_in(1)));
  }

  void add_backward(bool deterministic) {
    const Handle q = stored(queries, bf16, heads_in(3));
    const Handle k = stored(keys, bf16, transposed(heads_in(3)));
    const Handle gradient = stored(output_gradient, bf16, heads_in(1));
    const Handle factor = number(scale);

    // The multiplication by 1 is where the pattern has dropout's factor.
    const Handle terms = apply(CUDNN_POINTWISE_MUL, {gradient, stored(output, bf16, heads_in(1))},
                               virtual_tensor(fp32, columns(p_.head_width)));
    const Handle means = apply(CUDNN_POINTWISE_MUL, {reduce(CUDNN_REDUCE_TENSOR_ADD, terms, per_query()), number(one)},
                               stored(mean_slopes, fp32, columns(1)));

    const Handle scores = padding_mask(scaled_scores(q, k, factor));
    const Handle logarithms = apply(CUDNN_POINTWISE_SUB, {scores, stored(log_sums, fp32, columns(1))});
    const Handle weights = apply(CUDNN_POINTWISE_EXP, {causal_mask(logarithms)});
    sum_over_queries(weights, gradient, value_gradient);

    Handle slopes = multiply(gradient, stored(values, bf16, transposed(heads_in(3))), of_scores(), per_score());
    slopes = apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_SUB, {slopes, means}), weights});
    slopes = apply(CUDNN_POINTWISE_MUL, {slopes, factor});
    sum_over_queries(slopes, q, key_gradient);

    // The graph's form selects the algorithm: with a sum in fp32, the blocks of keys add to it atomically.
    // cuDNN does not mark those engines as nondeterministic.
    const Handle result = stored(query_gradient, bf16, heads_in(3));
    const Handle sums = deterministic ? result : stored(query_sums, fp32, columns(p_.head_width));
    multiply(slopes, transpose(k, virtual_tensor(fp32, heads_in(3))), over_keys(), sums);
    if (!deterministic) apply(CUDNN_POINTWISE_IDENTITY, {sums}, result);
  }

  Handle scaled_scores(Handle q, Handle k, Handle factor) {
    return apply(CUDNN_POINTWISE_MUL, {multiply(q, k, of_scores(), per_score()), factor});
  }

  void sum_over_queries(Handle weights, Handle of_queries, AttentionTensor result) {
    multiply(transpose(weights, virtual_tensor(bf16, transposed(columns(p_.steps)))), of_queries,
             {key_lengths_, nullptr, query_lengths_}, stored(result, bf16, heads_in(3)));
  }

  Handle padding_mask(Handle scores) {
    if (!p_.has_lengths) return scores;
    const Handle query = index(scores, 2, CUDNN_DATA_INT32);
    const Handle key = index(scores, 3, CUDNN_DATA_INT32);
    const Handle is_real = test(CUDNN_POINTWISE_LOGICAL_AND, test(CUDNN_POINTWISE_CMP_LT, query, query_lengths_),
                                test(CUDNN_POINTWISE_CMP_LT, key, key_lengths_));
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, number(padding_score), is_real});
  }

  Handle causal_mask(Handle scores) {
    if (!p_.causal) return scores;
    const Handle query = index(scores, 2, fp32);
    const Handle key = index(scores, 3, fp32);
    return apply(CUDNN_POINTWISE_BINARY_SELECT,
                 {scores, number(future_score), test(CUDNN_POINTWISE_CMP_GE, query, key)});
  }

  Limits of_scores() const { return {query_lengths_, key_lengths_, nullptr}; }
  Limits over_keys() const { return {query_lengths_, nullptr, key_lengths_}; }

  static Layout packed(const Numbers& n) { return {n, {n[1] * n[2] * n[3], n[2] * n[3], n[3], 1}}; }

  static Layout transposed(Layout layout) {
    std::swap(layout.extents[2], layout.extents[3]);
    std::swap(layout.strides[2], layout.strides[3]);
    return layout;
  }

  /// For each head, a packed matrix with a row for each query.
  Layout columns(Index width) const { return packed({p_.samples, p_.heads, p_.steps, width}); }

  /// The heads of one part of an activation, whose steps each hold `parts` parts side by side.
  Layout heads_in(Index parts) const {
    const Index step = parts * p_.heads * p_.head_width;
    return {{p_.samples, p_.heads, p_.steps, p_.head_width}, {p_.steps * step, p_.head_width, step, 1}};
  }

  Handle stored(AttentionTensor which, cudnnDataType_t type, const Layout& layout) {
    return stored_tensor(static_cast<std::int64_t>(which), type, layout, which >= scale);
  }
  Handle number(AttentionTensor which) { return stored(which, fp32, packed({1, 1, 1, 1})); }
  Handle per_query() { return virtual_tensor(fp32, columns(1)); }
  Handle per_score(cudnnDataType_t type = fp32) { return virtual_tensor(type, columns(p_.steps)); }

  /// By default, the result has a number for each score.
  Handle apply(cudnnPointwiseMode_t mode, const std::array<Handle, 3>& arguments, Handle result = nullptr) {
    return add_pointwise(pointwise(mode, fp32), arguments, result != nullptr ? result : per_score());
  }

  Handle test(cudnnPointwiseMode_t mode, Handle first, Handle second) {
    return add_pointwise(pointwise(mode, CUDNN_DATA_BOOLEAN), {first, second}, per_score(CUDNN_DATA_BOOLEAN));
  }

  Handle index(Handle scores, std::int64_t axis, cudnnDataType_t compute_type) {
    Descriptor function = pointwise(CUDNN_POINTWISE_GEN_INDEX, compute_type);
    function.set(CUDNN_ATTR_POINTWISE_AXIS, axis);
    return add_pointwise(std::move(function), {scores}, per_score(CUDNN_DATA_INT32));
  }

  Handle multiply(Handle left, Handle right, const Limits& limits, Handle result) {
    Descriptor product(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    product.set(CUDNN_ATTR_MATMUL_COMP_TYPE, fp32);
    Descriptor operation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_MATMUL_DESC, keep(std::move(product)));
    operation.set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, left);
    operation.set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, right);
    operation.set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result);
    if (limits[0] != nullptr) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, limits[0]);
    if (limits[1] != nullptr) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, limits[1]);
    if (limits[2] != nullptr) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, limits[2]);
    add(std::move(operation));
    return result;
  }

  Handle reduce(cudnnReduceTensorOp_t how, Handle terms, Handle result) {
    Descriptor reduction(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    reduction.set(CUDNN_ATTR_REDUCTION_OPERATOR, how);
    reduction.set(CUDNN_ATTR_REDUCTION_COMP_TYPE, fp32);
    Descriptor operation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, keep(std::move(reduction)));
    operation.set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, terms);
    operation.set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result);
    add(std::move(operation));
    return result;
  }

  /// cuDNN's reshape gives the same memory other extents and strides.
  Handle transpose(Handle matrix, Handle result) {
    Descriptor operation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, matrix);
    operation.set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result);
    add(std::move(operation));
    return result;
  }

  AttentionProblem p_;
  Handle query_lengths_ = nullptr;
  Handle key_lengths_ = nullptr;
};

}  // namespace millrace::detail::cuda
