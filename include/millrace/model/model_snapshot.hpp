#pragma once

#include <millrace/model/model.hpp>

namespace millrace {

/// A model's weights at one moment, for predicting on several threads. Give each thread a copy: the copies share the
/// weights, and each has a workspace of its own. `predict`, `predict_batch` and the like take it as they take a model.
///
/// The snapshot's weights cannot change, and the model may go on training or be destroyed. Any thread may copy a
/// snapshot while no thread predicts with that same object.
template <class Model>
class ModelSnapshot : public Model {
 public:
  /// Copies the weights of a model that is built. On the CPU, each copy computes on `threads` threads, or on all the
  /// cores for 0.
  explicit ModelSnapshot(const Model& model, int threads = 1)
      : Model(model, model.parameters().fixed_copy(backend_like(model, threads))), threads_(threads) {}

  ModelSnapshot(const ModelSnapshot& other) : ModelSnapshot(static_cast<const Model&>(other), other.threads_) {}
  ModelSnapshot(ModelSnapshot&& other) noexcept = default;
  ModelSnapshot& operator=(const ModelSnapshot& other) {
    if (this != &other) *this = ModelSnapshot(other);
    return *this;
  }
  ModelSnapshot& operator=(ModelSnapshot&& other) noexcept = default;
  ~ModelSnapshot() override = default;

 private:
  /// The model's device, opened again, so that no two copies take turns on one backend.
  static auto backend_like(const Model& model, [[maybe_unused]] int threads) {
    model.require_built();
    auto backend = model.backend().sibling(0);
    if constexpr (requires { backend.set_threads(threads); }) backend.set_threads(threads);
    return backend;
  }

  int threads_;
};

}  // namespace millrace
