#pragma once

#include <cstdint>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/random.hpp>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// When the samples get a new order. A stream that is not `Shuffleable` keeps its own order.
enum class Shuffle : std::uint8_t { every_epoch, once, never };

/// What becomes of an epoch's last batch if it is short.
enum class LastBatch : std::uint8_t { keep, drop };

/// One of several loaders that divide every batch among them. With the same seed the loaders agree on the order. With
/// a stream, each loader reads its own `partition`, in batches of its share's size but of at least one sample.
struct Shard {
  Extent index = 0;              ///< which of the loaders this is, counted from 0
  Extent count = 1;              ///< how many loaders there are
  std::vector<double> shares{};  ///< relative sizes, one for each loader; by default the shares are equal

  /// Internal. This loader's samples in a batch of `size`.
  detail::Interval of(Index size) const;
};

/// How a `Loader` orders, batches and prefetches samples.
struct LoaderOptions {
  Extent batch_size = 32;                  ///< the samples in a whole batch, before a `shard` divides it
  Shuffle shuffle = Shuffle::every_epoch;  ///< when the order changes
  LastBatch last_batch = LastBatch::keep;  ///< whether a short batch ends the epoch
  /// By default `core_budget()`, up to 32. With 0 the caller reads. Readers that wait for a disk or a
  /// network gain from more threads than cores. A stream uses one at most.
  std::optional<int> threads{};
  /// The most batches that wait, ready or being read. By default one more than the threads.
  std::optional<int> depth{};
  Seed seed = 0;  ///< decides the order, and the draws of random transforms
  Shard shard{};  ///< by default, the loader gives all of each batch
  /// If the datastore names its classes too, its labels become positions in this list, such as a model's.
  std::vector<std::string> class_names{};

  /// Puts sequences of similar lengths in one batch, and gives a far longer one a smaller batch. To find the lengths,
  /// the loader first reads the samples once. It stops if the first 1024 that it picks have one length. `train` and
  /// `evaluate` set this for a model that takes sequences.
  bool group_by_length = false;

  /// Rounds a padded batch's length up to one of this many sizes between each power of two and the next, so that few
  /// shapes occur. With 0, a batch is as long as its longest sequence.
  Extent length_buckets = 0;
};

namespace detail {

void check_shard(const Shard& shard);

/// The options with their defaults filled in.
LoaderOptions resolved(LoaderOptions options, bool is_stream);

/// The random generator for an epoch's order.
Random order_of(const LoaderOptions& options, Index epoch);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/loader_options.ipp>
#endif
