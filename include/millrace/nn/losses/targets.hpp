#pragma once

#include <cstddef>
#include <millrace/core/any_view.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/printable.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

/// Thrown when one sample's target, or its length, cannot be used. `train` and `evaluate` turn it into a `DataError`
/// that names the sample.
class TargetError : public DataError {
 public:
  /// The message is "sample 3 of the batch ", for the position 3, and then the cause.
  TargetError(std::size_t position, const std::string& cause)
      : DataError(detail::text("sample ", position, " of the batch ", cause)),
        position_(position),
        cause_size_(detail::printable_lines(cause).size()) {}

  /// The sample's place in its batch.
  std::size_t position() const { return position_; }

  /// The message without its subject, such as "has the label 12, ...".
  std::string_view cause() const {
    const std::string_view message = what();
    return message.substr(message.size() - cause_size_);
  }

 private:
  std::size_t position_;
  std::size_t cause_size_;
};

namespace detail {

/// Which targets a loss takes.
struct TargetRules {
  const ElementInfo* element = nullptr;  // of the loss's `Target`
  bool takes_labels = false;
  std::optional<double> ignore_label{};
  bool has_range = false;  // Real targets must lie from `lowest` to `highest`.
  double lowest = 0;
  double highest = 0;
  bool applies_sigmoid = false;  // Each output is the score of a binary decision.
  std::size_t outputs = 1;       // A loss that compares several outputs has one target for each row.
  bool takes_lengths = false;    // It leaves out the padding of sequences.

  /// Whether an evaluation has an accuracy and a confusion matrix.
  bool classifies() const { return takes_labels || applies_sigmoid; }
};

/// Runs `work` on one of `count` targets. If there are several, an error says which one it is about.
void naming_target(std::size_t position, std::size_t count, FunctionRef<void()> work);

/// Such targets could be neither checked against the lengths nor padded as the loss needs them.
[[noreturn]] void refuse_padded_device_targets();

/// Throws a `ShapeError` unless a batch's targets suit its outputs.
void check_target_shape(const TargetRules& rules, const Shape& output, const Shape& targets);

/// Checks a batch's targets in host memory, and writes them to `memory` in the loss's own type. An ignored label
/// becomes negative. With `output_lengths`, the result is padded as the output is.
AnyView convert_targets(const TargetRules& rules, const Shape& output, const AnyView& targets, HostMemory& memory,
                        const Length* output_lengths = nullptr);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/losses/targets.ipp>
#endif
