#pragma once

#include <cstddef>
#include <millrace/backend/cuda/handles.hpp>
#include <millrace/backend/optional_operations.hpp>
#include <vector>

namespace millrace::detail::cuda {

/// The events between the operations of one step.
class StepTimer {
 public:
  void clear() { labels_.clear(); }

  /// Returns the event to record before the work that has this label. It also ends the work of the label before.
  cudaEvent_t mark(Index label) {
    if (labels_.size() == events_.size()) events_.push_back(make_event(cudaEventDefault));
    labels_.push_back(label);
    return events_[labels_.size() - 1].get();
  }

  /// The step must have finished.
  std::vector<TimedWork> read() const {
    std::vector<TimedWork> times;
    for (std::size_t i = 0; i + 1 < labels_.size(); ++i) {
      if (labels_[i] != TimedWork::unlabelled)
        times.push_back({labels_[i], seconds_between(events_[i], events_[i + 1])});
    }
    return times;
  }

  /// In a capture, a plain record would only order the graph's nodes, and take no time stamp.
  static void record(cudaEvent_t event, cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    check(cudaStreamIsCapturing(stream, &status), "look for a capture");
    const unsigned flags = status == cudaStreamCaptureStatusNone ? cudaEventRecordDefault : cudaEventRecordExternal;
    check(cudaEventRecordWithFlags(event, stream, flags), "record an event");
  }

 private:
  std::vector<Event> events_;
  std::vector<Index> labels_;
};

}  // namespace millrace::detail::cuda
