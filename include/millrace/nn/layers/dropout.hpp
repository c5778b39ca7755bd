#pragma once

#include <cstdint>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace {
namespace detail {

/// Applies the mask in both the forward and the backward pass. Drawing the mask again is cheaper than storing it.
template <class T, class S>
struct Drop {
  static constexpr Index cost = 3;

  const Draw* draw;
  std::uint64_t layer;
  T rate;
  bool whole_samples;
  const S* from;
  S* to;

  bool allows_wide_lanes() const { return wide_aligned(from, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const std::uint64_t key = draw->key_for(layer, site.x);
    const V chance = whole_samples ? V(ScalarLanes<T>{}.uniform(key, 0)) : lanes.uniform(key, site.channel);
    lanes.store(to + site.index,
                lanes.stream(from + site.index) * math::select(chance < V(rate), V(0), V(1 / (1 - rate))));
  }
};

struct DropoutOptions {
  double rate;
  bool whole_samples = false;
};

template <class T, Backend B>
class DropoutKernel {
 public:
  DropoutKernel(LayerSetup& setup, const DropoutOptions& options)
      : size_(setup.input.elements()), key_(setup.random_key()), options_(options) {
    setup.memory = LayerMemory{.backward_reads_input = false,
                               .backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    drop(pass, pass.input, pass.output);
  }
  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    drop(pass, pass.output_gradient, pass.input_gradient);
  }

 private:
  template <class S>
  void drop(const LayerPass<T, B>& pass, const S* from, S* to) const {
    if (!pass.training) return detail::copy(pass.backend, from, to, pass.batch * size_);
    pass.backend.template for_each<T>(
        Grid::matrix(pass.batch, size_),
        Drop<T, S>{pass.draw, key_, static_cast<T>(options_.rate), options_.whole_samples, from, to});
  }

  Index size_;
  std::uint64_t key_;
  DropoutOptions options_;
};

}  // namespace detail

/// In training, zeroes each element with probability `Rate` and scales the others up to make up for it. It is also a
/// tag for `SelfAttention`.
template <double Rate>
struct Dropout {
  static_assert(Rate >= 0 && Rate < 1,
                "millrace: a Dropout's rate must be at least 0 and below 1, as in Dropout<0.25>");

  /// Internal. It makes the layer a tag.
  static constexpr detail::TagKind kind = detail::TagKind::dropout;
  static constexpr detail::DropoutOptions options{Rate};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = 0;
  static constexpr bool varies_in_training = true;

  static std::string name() { return detail::text("Dropout(", Rate, ')'); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::DropoutKernel<T, B>, Dropout>;
};

/// In training, zeroes each whole sample with probability `Rate` and scales the others up to make up for it. At the end
/// of a `Residual`'s body, that skips the block (Huang and others, 2016).
template <double Rate>
struct StochasticDepth {
  static_assert(Rate >= 0 && Rate < 1, "millrace: a StochasticDepth's rate must be at least 0 and below 1");

  static constexpr detail::DropoutOptions options{Rate, true};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = 0;
  static constexpr bool varies_in_training = true;

  static std::string name() { return detail::text("StochasticDepth(", Rate, ')'); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::DropoutKernel<T, B>, StochasticDepth>;
};

}  // namespace millrace
