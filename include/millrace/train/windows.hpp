#pragma once

#include <memory>
#include <millrace/core/linkage.hpp>
#include <millrace/data/any_datastore.hpp>
#include <millrace/model/any_model.hpp>
#include <vector>

namespace millrace::detail {

/// Cuts a batch of sequences into consecutive windows, for truncated backpropagation through time. The longest
/// sequences come first, so those that go on are always the first of a window, and keep their rows of the recurrent
/// state.
class BatchWindows {
 public:
  BatchWindows(const AnyDatastore& data, Index steps) : data_(data), steps_(steps), window_(data.make_batch()) {}

  /// The batch must last until its last window has been cut.
  void start(const AnyBatch& batch);

  /// The next window, as a padded batch. It has no samples once all the sequences have ended.
  const AnyBatch& next();

  bool is_first() const { return windows_cut_ == 1; }

 private:
  void cut(const AnyView& from, const BatchRef::Part& to, Interval steps, Index samples) const;

  const AnyDatastore& data_;
  Index steps_;
  std::unique_ptr<AnyBatch> window_;
  const AnyBatch* batch_ = nullptr;
  std::vector<std::size_t> places_;  // of the batch's samples, from the longest to the shortest
  Index windows_cut_ = 0;
};

/// Refuses a built model that cannot be trained in windows.
void require_trainable_in_windows(const AnyModel& model);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/windows.ipp>
#endif
