#pragma once

#include <mutex>
#include <type_traits>

namespace millrace::detail {

/// The mutex that lets threads share a model for predictions. A model that is moved gets a new, unlocked mutex.
struct PredictionMutex {
  PredictionMutex() = default;
  PredictionMutex(PredictionMutex&& /*other*/) noexcept {}
  PredictionMutex& operator=(PredictionMutex&& /*other*/) noexcept { return *this; }
  ~PredictionMutex() = default;

  mutable std::recursive_mutex mutex;  // A tiled prediction locks the mutex again for each tile.
};

/// Holds a model's workspace for one prediction, evaluation or inspection, from its input to the copy of its result.
/// The return type is deduced so that the compiler reports the assertion below before any other error.
template <class Model>
[[nodiscard]] auto lock_for_prediction(Model& model) {
  static_assert(!std::is_const_v<Model>,
                "millrace: a prediction writes to the model's workspace, so the model cannot be const; drop the const, "
                "or predict with a copy of the ModelSnapshot");
  return std::unique_lock(model.prediction_mutex());
}

}  // namespace millrace::detail
