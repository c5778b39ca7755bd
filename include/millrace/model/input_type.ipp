#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/warning.hpp>
#include <millrace/model/input_type.hpp>

namespace millrace::detail {

MILLRACE_API std::string name_of(const ElementInfo& element) {
  if (element.code == element_info<bool>.code) return "bool";
  if (element.is_real) return text("float", 8 * element.size);
  return text(element.is_signed ? "int" : "uint", 8 * element.size);
}

/// The maximum of an unsigned type, which is its default divisor. It is 1 for any other type.
inline double full_scale_of(const std::string& type) {
  for (const int bits : {8, 16, 32, 64}) {
    if (type == text("uint", bits)) return std::ldexp(1.0, bits) - 1;
  }
  return 1;
}

MILLRACE_API double divisor_for(const std::string& type, const InputScaling& scaling) {
  return scaling.divisor > 0 ? scaling.divisor : full_scale_of(type);
}

MILLRACE_HOT_API std::optional<double> peak_of(const AnyView& values) {
  if (values.on_device) return std::nullopt;
  double peak = 0;
  for (Index i = 0, count = values.shape.elements(); i < count; ++i) peak = std::max(peak, std::abs(values[i]));
  return peak;
}

MILLRACE_HOT_API void InputType::check(const AnyView& batch, const InputScaling& scaling, bool training) {
  if (batch.element->code != given_code_) {
    given_ = name_of(*batch.element);
    given_code_ = batch.element->code;
    is_checked_ = false;
  }
  if (given_ == trained || (!training && (is_checked_ || trained.empty()))) return;
  const std::optional<double> peak = peak_of(batch);
  if (peak == 0) return;  // A blank batch says nothing.
  if (!is_checked_ && !trained.empty() && seems_misscaled(batch, peak, scaling)) {
    warn("input-type", "the model was trained on ", trained, " inputs, divided by ", divisor_for(trained, scaling),
         ", but is given ", given_, peak ? " of up to " + significant(*peak, 4) : "", ", divided by ",
         divisor_for(given_, scaling), "; give it ", trained, ", or set .scaling.divisor to suit these values");
  }
  is_checked_ = true;
  if (training) trained = given_;
}

MILLRACE_API bool InputType::seems_misscaled(const AnyView& batch, std::optional<double> peak,
                                             const InputScaling& scaling) const {
  const double then = divisor_for(trained, scaling);
  const double now = divisor_for(given_, scaling);
  if (!peak) return now != then;
  const double scaled = *peak / now;
  if (const double top = full_scale_of(trained); top > 1) {  // The range of the training data is known.
    if (scaled > 2 * top / then) return true;
    return now == then ? batch.element->is_real && *peak <= 1 && now > 1 : scaled < top / then / 128;
  }
  if (now != then) return true;
  double farthest = 0;  // that the training data could have reached, by its mean and its deviation
  for (std::size_t i = 0; i < scaling.deviation.size(); ++i) {
    const double mean = scaling.mean.empty() ? 0 : scaling.mean[i % scaling.mean.size()];
    farthest = std::max(farthest, std::abs(mean) + 50 * scaling.deviation[i]);
  }
  return !batch.element->is_real && farthest > 0 && scaled > farthest;
}

}  // namespace millrace::detail
