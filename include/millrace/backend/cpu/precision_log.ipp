#pragma once

#include <millrace/backend/cpu/precision_log.hpp>
#include <millrace/core/text.hpp>

namespace millrace::detail::cpu {

MILLRACE_HOT_API void PrecisionLog::add(const std::array<Index, 3>& taps, Index inputs, Index outputs, bool in_bf16) {
  const std::array shape{taps[0], taps[1], taps[2], inputs, outputs};
  for (Entry& known : entries_) {
    if (known.shape != shape) continue;
    known.in_bf16 = known.in_bf16 || in_bf16;  // A short last batch may be too small for bf16.
    return;
  }
  if (entries_.size() < 256) entries_.push_back(Entry{shape, in_bf16});
}

MILLRACE_API std::vector<std::string> PrecisionLog::notes() const {
  std::vector<std::string> lines;
  for (const bool in_bf16 : {true, false}) {
    std::string kinds;
    for (const Entry& e : entries_) {
      if (e.in_bf16 != in_bf16) continue;
      const auto [slices, rows, columns, inputs, outputs] = e.shape;
      const std::string filter = slices > 1 ? text(slices, 'x', rows, 'x', columns) : text(rows, 'x', columns);
      kinds += text(kinds.empty() ? "" : ", ", rows == 0 ? "dense" : filter, " from ", inputs, " to ", outputs);
    }
    if (!kinds.empty()) lines.push_back((in_bf16 ? "in bf16: " : "kept in fp32, which is faster for them: ") + kinds);
  }
  return lines;
}

}  // namespace millrace::detail::cpu
