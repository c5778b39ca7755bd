#pragma once

#include <cstdint>
#include <millrace/core/any_view.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/model/input_scaling.hpp>
#include <optional>
#include <string>

// By default an input's element type decides its divisor, so the same values in another type are another input.
namespace millrace::detail {

/// Such as "uint8" or "float32".
std::string name_of(const ElementInfo& element);

/// What the scaling divides values of the named type by.
double divisor_for(const std::string& type, const InputScaling& scaling);

/// The largest magnitude in a tensor, or nothing if the tensor is on a device.
std::optional<double> peak_of(const AnyView& values);

/// Remembers the element type that a model was trained on, and warns if another type seems to arrive on another scale.
class InputType {
 public:
  /// Looks at the values only in the first batch of each new type. A training batch sets `trained`.
  void check(const AnyView& batch, const InputScaling& scaling, bool training);

  std::string trained;  // empty if it is not known

 private:
  bool seems_misscaled(const AnyView& batch, std::optional<double> peak, const InputScaling& scaling) const;

  std::string given_;
  std::uint64_t given_code_ = 0;
  bool is_checked_ = false;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/input_type.ipp>
#endif
