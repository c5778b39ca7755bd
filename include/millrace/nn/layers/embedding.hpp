#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <millrace/backend/row_passes.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace {
namespace detail {

/// A float holds every whole number up to here.
inline constexpr Index most_ids = Index{1} << 24U;

template <class T>
struct EmbeddingIds {
  const T* ids;
  Index count;

  /// The table's row for a step, or -1 if it has none. The host has refused such an id, unless it was on a device.
  MILLRACE_PORTABLE Index operator[](Index step) const {
    const T id = ids[step];
    const Index row = id >= 0 && id < static_cast<T>(count) ? static_cast<Index>(id) : -1;
    return static_cast<T>(row) == id ? row : -1;
  }
};

template <class T>
struct LookUpRows {
  static constexpr T missing = std::numeric_limits<T>::quiet_NaN();

  EmbeddingIds<T> ids;
  Index width;
  const T* table;
  T* output;

  bool allows_wide_lanes() const { return wide_aligned(table, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const Index row = ids[site.x];
    lanes.store(output + site.index, row >= 0 ? lanes.load(table + row * width + site.channel) : V(T{missing}));
  }
};

/// Each id belongs to one bucket, which goes through all the steps in their order. So the gradient needs no atomic
/// additions, and depends on neither the threads nor the number of buckets.
template <class T>
struct AddToRows {
  EmbeddingIds<T> ids;
  Index steps;
  Index buckets;  // a power of two
  Index width;
  const T* output_gradient;
  T* table_gradient;

  struct Add {
    const T* from;
    T* to;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column) const {
      lanes.store(to + column, lanes.load(to + column) + lanes.load(from + column));
    }
  };

  MILLRACE_PORTABLE void operator()(const auto& columns, Index bucket) const {
    for (Index step = 0; step < steps; ++step) {
      if (const Index row = ids[step]; row >= 0 && (row & (buckets - 1)) == bucket)
        columns.each(Add{output_gradient + step * width, table_gradient + row * width});
    }
  }
};

struct EmbeddingOptions {
  Initializer (*initializer)(Index fan_in, Index fan_out);
};

template <class T, Backend B>
class EmbeddingKernel {
 public:
  static constexpr bool only_fp32 = true;

  EmbeddingKernel(LayerSetup& setup, const EmbeddingOptions& options)
      : count_(setup.table_rows()), steps_(setup.output[0]), width_(setup.output[1]) {
    check_option(count_ <= most_ids, "an Embedding's number of ids", count_, "at most 16,777,216");
    table_ = setup.weight("weight", {count_, width_}, options.initializer(width_, count_), ParameterLayout::plain);
    setup.memory = LayerMemory{.backward_reads_output = false};
  }

  void forward(const ForwardPass<T, B>& pass) const {
    pass.backend.template for_each<T>(Grid::matrix(pass.batch * steps_, width_),
                                      LookUpRows<T>{{pass.input, count_}, width_, pass.value(table_), pass.output});
  }

  void backward(const BackwardPass<T, B>& pass) const {
    const Index steps = pass.batch * steps_;
    if (pass.input_gradient != nullptr) fill(pass.backend, pass.input_gradient, steps, T{});
    if (pass.frozen) return;
    const Index buckets = std::min<Index>(to_index(std::bit_ceil(to_size(count_))), B::shares_host_memory ? 16 : 4096);
    pass_over_rows<T>(
        pass.backend, buckets, width_, divide_up(steps, buckets),
        AddToRows<T>{{pass.input, count_}, steps, buckets, width_, pass.output_gradient, pass.gradient(table_)});
  }

 private:
  Index count_;
  Index steps_;
  Index width_;
  Parameter table_;
};

}  // namespace detail

/// Replaces each id, from 0 to `Count - 1`, by a learned vector of `Width` channels. It reads one of the model's
/// inputs, which is then never scaled. That input is length x 1, or flat if all the samples of a batch have one length.
/// Either size may be `dynamic`. Its tag is an initialiser, by default `NormalWith<0.02>`.
///
/// To tie it to the output layer, put it in a `Shared`, and `Dense<Count, PerStep, Transposed, NoBias>` in another one
/// with the same key.
template <Index Count, Index Width, class... Tags>
struct Embedding {
 private:
  using Options = detail::TagSet<Tags...>;
  static_assert((Count > 0 || Count == dynamic) && (Width > 0 || Width == dynamic),
                "millrace: an Embedding's number of ids and its width must be positive or millrace::dynamic");
  static_assert(Options::template within<detail::TagKind::initializer>,
                "millrace: Embedding takes only an initialiser as a tag, such as NormalWith<1.0>");

 public:
  static constexpr detail::EmbeddingOptions options{&Options::template initializer_or<NormalWith<0.02>>};
  static constexpr detail::LayerRole role{detail::LayerKind::embedding};
  static constexpr Index reach = 0;

  static std::string name() { return detail::text("Embedding(", Shape{Count, Width}, ')'); }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != 1 && !Shape{dynamic, 1}.matches(input))
      return Inferred::refuse({dynamic, 1}, Misfit::needs_ids);
    const Index count = widths.resolve(Count);
    Inferred output = Shape{input[0], widths.resolve(Width)};
    output.table_rows = count;
    return output;
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::EmbeddingKernel<T, B>, Embedding>;
};

}  // namespace millrace
