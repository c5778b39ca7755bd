#pragma once

#include <memory>
#include <millrace/core/os/fork.hpp>
#include <millrace/data/any_datastore.hpp>
#include <optional>

namespace millrace::detail {

/// A `Loader` without the datastore's type: it prefetches batches on worker threads, and gives them out in order.
/// `Loader` documents the functions.
class BatchSource {
 public:
  /// `data` must outlive the batch source.
  BatchSource(const AnyDatastore& data, const LoaderOptions& options);
  BatchSource(const BatchSource&) = delete;
  BatchSource& operator=(const BatchSource&) = delete;
  ~BatchSource();

  void start_epoch(Index number, Index first_batch = 0);
  const AnyBatch* next();
  void set_seed(Seed seed);
  void set_shard(const Shard& shard);

  const LoaderOptions& options() const;
  std::optional<Index> batches_per_epoch() const;
  bool groups_lengths() const;  // whether it has found sequences of different lengths
  int threads() const;
  double seconds_waited() const;
  LoadingTimes times() const;

 private:
  struct State;

  os::ThreadOwner<State> state_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/batch_source.ipp>
#endif
