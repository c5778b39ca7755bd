#pragma once

#include <algorithm>
#include <limits>
#include <millrace/core/stopwatch.hpp>
#include <millrace/data/sample.hpp>
#include <millrace/model/model.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// How long a replica takes over its part of a step.
struct StepTime {
  double fixed = 0;
  double per_sample = 0;
  double transfer = 0;  // for copying its gradients and weights, which a replica that works alone is spared

  double seconds(double samples) const { return fixed + per_sample * samples; }
};

/// Times passes of a spare copy of a model on `backend`, over noise of the type `Stored`. It takes a second or so: the
/// batch grows only while that lasts.
template <class Stored, class Model, Backend B>
StepTime measure_step_time(const Model& original, const B& backend, Index batch_size) {
  constexpr double long_enough = 0.1;
  typename Model::template On<B> model(original.options(), backend);
  model.build_for(original.input_shapes());
  const auto least_seconds = [](FunctionRef<void()> work) {
    double least = std::numeric_limits<double>::infinity();
    for (int round = 0; round < 3; ++round) {
      const Stopwatch elapsed;
      work();
      least = std::min(least, elapsed.seconds());
    }
    return least;
  };
  std::vector<typename Model::Scalar> on_host(to_size(model.parameters().table().values_size()));
  const auto time_of = [&](Index samples) {
    TensorsOf<Stored> batch;
    Random random(0);
    std::size_t input = 0;
    for_each_part(batch, [&]<class Element>(Tensor<Element>& part) {
      part.resize(model.input_shape(input++).stacked(samples));
      for (Element& value : part) value = static_cast<Element>(random.integer(0, 100));
    });
    return least_seconds([&] {
      model.backward(model.forward(batch, Mode::training));
      backend.download(on_host.data(), model.parameters().gradients(), 0);  // which waits
    });
  };

  const double one = time_of(1);
  Index samples = 1;
  double many = one;
  while (samples < batch_size && (samples == 1 || many < long_enough))
    many = time_of(samples = std::min(4 * samples, batch_size));
  const double per_sample = std::max(samples > 1 ? (many - one) / static_cast<double>(samples - 1) : one, 1e-9);
  const double round_trip = least_seconds([&] {
    backend.download(on_host.data(), model.parameters().gradients(), std::span(on_host).size_bytes());
    backend.upload(model.parameters().gradients(), on_host.data(), std::span(on_host).size_bytes());
  });
  return {std::max(one - per_sample, 0.0), per_sample, 2 * round_trip};
}

}  // namespace millrace::detail
