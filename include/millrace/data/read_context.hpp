#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/core/random.hpp>
#include <millrace/core/recycler.hpp>
#include <millrace/data/sample.hpp>
#include <millrace/data/stage_clock.hpp>
#include <utility>

namespace millrace {

/// The seed, the epoch and the reusable memory for one read. A datastore that needs them takes a `ReadContext` as the
/// second argument of `read`.
struct ReadContext {
  std::uint64_t seed = 0;    ///< the loader's, or one that `nested` derived from it
  Index epoch = 0;           ///< counted from 0
  std::size_t position = 0;  ///< the sample's index in the outermost datastore, so a repeated sample draws anew
  /// Internal. These two serve `tensor`, `recycle` and `finished`.
  detail::Recycler* recycler = nullptr;
  detail::StageClock* clock = nullptr;

  /// The sample's own generator: the same for any thread and any order, and different in each epoch.
  Random random() const { return Random(seed).branch(static_cast<std::uint64_t>(epoch)).branch(position); }

  /// A context with an independent seed. A view passes it to a source if the view draws random numbers itself, or has
  /// several sources.
  ReadContext nested(std::uint64_t source = 0) const {
    return {Random(~seed).branch(source).seed(), epoch, position, recycler, clock};
  }

  /// A tensor with unspecified values. Under a loader the tensor reuses memory, so reading allocates nothing.
  template <class T>
  Tensor<T> tensor(const Shape& shape) const {
    return detail::take_from<T>(recycler, shape);
  }

  /// Takes back the memory of a tensor that is no longer needed, and leaves the tensor empty.
  template <detail::SamplePart Part>
  void recycle([[maybe_unused]] Part& part) const {
    if constexpr (detail::is_tensor<Part>) detail::give_to(recycler, part);
  }

  /// Attributes the time since the last call to `stage`, for the timing report. `stage` must be a literal.
  void finished(const char* stage) const {
    if (clock != nullptr) clock->record(stage);
  }
};

}  // namespace millrace
