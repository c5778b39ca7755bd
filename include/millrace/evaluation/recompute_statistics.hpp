#pragma once

#include <cstddef>
#include <functional>
#include <millrace/data/loader.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/model/model.hpp>

namespace millrace {

/// Replaces each batch norm's running statistics by their means over one pass of a datastore, at the current weights.
/// That helps after averaging weights, or after training with small batches. Frozen layers keep their statistics.
template <class Model, class D>
void recompute_statistics(Model& model, const D& data, Extent batch_size = 128) {
  using T = typename Model::Scalar;
  if constexpr (detail::require_mini_batchable<D>()) {
    const auto& parameters = model.parameters();
    const Index size = parameters.table().statistics_size();
    if (size == 0) return;
    const detail::DrawPosition position = model.draw_position();

    // A pass moves a statistic from s to s + momentum * (b - s), where b is the batch's statistic. Two passes from
    // different values of s determine both b and the momentum.
    const auto after_pass_from = [&](T start, const BatchOf<D>& batch) {
      detail::fill(model.backend(), parameters.master_pending_statistics(), size, start);
      detail::naming_samples(data, batch, [&] { model.forward(batch.inputs, Mode::training); });
      auto moved = download<T>(model.backend(), {parameters.master_pending_statistics(), {size}});
      detail::copy(model.backend(), parameters.master_statistics(), parameters.master_pending_statistics(), size);
      return moved;
    };
    Tensor<double> sums({size});
    Tensor<double> weights({size});
    Tensor<double> momenta({size});
    Loader loader(std::cref(data), {.batch_size = batch_size, .seed = model.options().seed});
    for (std::size_t measured_at = 0; const auto& batch : loader.epoch(0)) {
      const detail::DrawPosition before = model.draw_position();
      const Tensor<T> from_zero = after_pass_from(0, batch);
      if (std::exchange(measured_at, batch.size()) != batch.size()) {  // a batch of one may update nothing
        model.draw_position() = before;
        const Tensor<T> from_far = after_pass_from(1024, batch);
        for (Index i = 0; i < size; ++i) momenta[i] = 1 - (double{from_far[i]} - from_zero[i]) / 1024;
      }
      for (Index i = 0; i < size; ++i) {
        sums[i] += static_cast<double>(batch.size()) * from_zero[i];
        weights[i] += static_cast<double>(batch.size()) * momenta[i];
      }
    }

    Tensor<T> statistics = download<T>(model.backend(), {parameters.master_statistics(), {size}});
    for (Index i = 0; i < size; ++i)
      statistics[i] = weights[i] > 0 ? static_cast<T>(sums[i] / weights[i]) : statistics[i];
    for (T* to : {parameters.master_statistics(), parameters.master_pending_statistics()})
      model.backend().upload(to, statistics.data(), statistics.size() * sizeof(T));
    model.parameters().count_write();
    model.draw_position() = position;
    model.release_memory();
  }
}

}  // namespace millrace
