#pragma once

#include <cmath>
#include <millrace/backend/batched_attention.hpp>
#include <vector>

#include "support/backends.hpp"

// A backend's attention against naive loops, over seeded random shapes.
namespace suite {

struct AttentionResults {
  mr::Tensor<double> output;
  mr::Tensor<double> gradient;
};

/// One query of one head. `a` describes arrays in host memory.
inline void attend_naively(const mr::detail::Attention<double>& a, mr::Index sample, mr::Index head, mr::Index query) {
  using mr::Index;
  const auto at = [&](Index part, Index step) {
    return ((sample * a.rows.steps + step) * 3 + part) * a.width() + head * a.head_width;
  };
  const Index result = (sample * a.rows.steps + query) * a.width() + head * a.head_width;
  const Index keys = a.causal ? query + 1 : a.rows.length_of(sample);
  const double scale = 1 / std::sqrt(static_cast<double>(a.head_width));
  mr::Tensor<double> weights({keys});
  mr::Tensor<double> slopes({keys});
  mr::Tensor<double> kept({keys});
  double total = 0;
  double mean = 0;
  for (Index key = 0; key < keys; ++key) {
    kept[key] = a.dropout.factors(mr::detail::ScalarLanes<double>{}, a.dropout.key_for(sample, head), key, query);
    for (Index i = 0; i < a.head_width; ++i) {
      weights[key] += scale * a.projected[at(0, query) + i] * a.projected[at(1, key) + i];
      slopes[key] += kept[key] * a.output_gradient[result + i] * a.projected[at(2, key) + i];
    }
    total += weights[key] = std::exp(weights[key]);
    mean += weights[key] * slopes[key];
  }
  for (Index key = 0; key < keys; ++key) {
    const double weight = weights[key] / total;
    const double of_score = scale * weight * (slopes[key] - mean / total);
    for (Index i = 0; i < a.head_width; ++i) {
      a.output[result + i] += kept[key] * weight * a.projected[at(2, key) + i];
      a.projected_gradient[at(0, query) + i] += of_score * a.projected[at(1, key) + i];
      a.projected_gradient[at(1, key) + i] += of_score * a.projected[at(0, query) + i];
      a.projected_gradient[at(2, key) + i] += kept[key] * weight * a.output_gradient[result + i];
    }
  }
}

struct AttentionCase {
  AttentionCase(mr::Random random, mr::Index length, mr::Index widest)
      : steps(length),
        heads(random.integer(1, 2)),
        head_width(random.integer(1, widest)),
        causal(random.chance(0.5)),
        rate(random.chance(0.3) ? 0.25 : 0),
        padded(random.chance(0.6)),
        projected(test::noise<double>({2, steps, 3 * heads * head_width}, random)),
        slopes(test::noise<double>({2, steps, heads * head_width}, random)) {
    for (double& value : projected) value *= 4;
    for (mr::Length& real : lengths) real = static_cast<mr::Length>(padded ? random.integer(0, steps) : steps);
    clear_padding(projected);
    clear_padding(slopes);
  }

  template <class T>
  void clear_padding(mr::Tensor<T>& batch) const {
    const mr::Index width = batch.shape()[2];
    for (mr::Index i = 0; i < std::ssize(batch); ++i) {
      if (i / width % steps >= lengths[i / width / steps]) batch[i] = 0;
    }
  }

  AttentionResults wanted() const {
    AttentionResults results{mr::Tensor<double>(slopes.shape()), mr::Tensor<double>(projected.shape())};
    const mr::detail::Attention<double> a{2,
                                          heads,
                                          head_width,
                                          {lengths.data(), steps},
                                          causal,
                                          {rate, &draw, 7},
                                          projected.data(),
                                          results.output.data(),
                                          nullptr,
                                          slopes.data(),
                                          results.gradient.data()};
    for (mr::Index matrix = 0; matrix < 2 * heads; ++matrix) {
      for (mr::Index query = 0; query < lengths[matrix / heads]; ++query)
        attend_naively(a, matrix / heads, matrix % heads, query);
    }
    return results;
  }

  /// The results start as NaN. Only the batched products define them in the padding.
  template <class T, class B>
  void check(const B& backend, bool batched) const {
    INFO(backend.description(), ": ", projected.shape(), ", heads ", heads, ", causal ", causal, ", dropout ", rate);
    const auto on = [&](const mr::Tensor<double>& values) {
      return test::OnDevice(backend, test::converted<T>(values));
    };
    const auto unset = [&](const mr::Shape& shape) { return on(mr::Tensor<double>(shape, std::nan(""))); };
    using Batched = mr::detail::BatchedAttention<T, T, B>;
    const std::array arrays{on(projected),
                            on(slopes),
                            unset(slopes.shape()),
                            unset(projected.shape()),
                            unset({2 * heads * steps}),
                            unset({2 * Batched::workspace_for(steps, heads, heads * head_width)})};
    const auto& [input, output_gradient, output, gradient, log_sums, workspace] = arrays;
    const test::OnDevice real_steps(backend, lengths);
    mr::Buffer<mr::Draw, B> on_device(backend);
    const mr::detail::Attention<T> a{2,
                                     heads,
                                     head_width,
                                     {padded ? real_steps.data() : nullptr, steps},
                                     causal,
                                     {static_cast<T>(rate), on_device.assign(draw), 7},
                                     input.data(),
                                     output.data(),
                                     log_sums.data(),
                                     output_gradient.data(),
                                     gradient.data()};
    batched ? Batched(backend, a, workspace.data()).forward() : mr::detail::attend<false>(backend, a, workspace.data());
    batched ? Batched(backend, a, workspace.data()).backward() : mr::detail::attend<true>(backend, a, workspace.data());
    std::array got{output.host(), gradient.host()};
    for (mr::Tensor<T>& result : got) {
      if (!batched) clear_padding(result);
    }
    const AttentionResults exact = wanted();
    CHECK(test::error_of(got[0], exact.output) < test::tolerance<T>);
    CHECK(test::error_of(got[1], exact.gradient) < test::tolerance<T>);
  }

  mr::Index steps;
  mr::Index heads;
  mr::Index head_width;
  bool causal;
  double rate;
  bool padded;
  mr::Tensor<double> projected;
  mr::Tensor<double> slopes;
  mr::Tensor<mr::Length> lengths{mr::Shape{2}};
  mr::Draw draw{3, 5};
};

TEST_CASE_TEMPLATE_DEFINE("attention matches naive loops, and a wholly masked row gives zeros", B, attention_kernels) {
  for (const B& any : test::variants_of<B>()) {
    const B backend = any.with_precision(mr::Precision::fp32);
    const bool has_tiles = mr::detail::AttendsInTiles<B, float>;
    for (unsigned seed = 0; seed < (has_tiles ? 16U : 6U); ++seed) {
      const AttentionCase tried(mr::Random(seed), mr::Random(~seed).integer(1, has_tiles ? 140 : 40),
                                has_tiles && seed % 4 == 0 ? 70 : 20);
      seed % 3 == 0 ? tried.check<double>(backend, !has_tiles) : tried.check<float>(backend, !has_tiles);
    }
  }
}

}  // namespace suite
