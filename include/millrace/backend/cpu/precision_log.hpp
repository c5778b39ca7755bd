#pragma once

#include <array>
#include <millrace/backend/operations.hpp>
#include <millrace/core/text.hpp>
#include <string>
#include <vector>

namespace millrace::detail::cpu {

/// Which kinds of layer have run in bf16, and which were kept in fp32.
class PrecisionLog {
 public:
  /// A dense layer has no taps.
  [[gnu::noinline]] void add(Index tap_rows, Index tap_columns, Index inputs, Index outputs, bool in_bf16) {
    const std::array shape{tap_rows, tap_columns, inputs, outputs};
    for (Entry& known : entries_) {
      if (known.shape != shape) continue;
      known.in_bf16 = known.in_bf16 || in_bf16;  // a short last batch may be too small for it
      return;
    }
    if (entries_.size() < 256) entries_.push_back(Entry{shape, in_bf16});
  }

  [[gnu::cold]] std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    for (const bool in_bf16 : {true, false}) {
      std::string kinds;
      for (const Entry& e : entries_) {
        if (e.in_bf16 != in_bf16) continue;
        const auto [rows, columns, inputs, outputs] = e.shape;
        kinds += text(kinds.empty() ? "" : ", ", rows == 0 ? "dense" : text(rows, 'x', columns), " from ", inputs,
                      " to ", outputs);
      }
      if (!kinds.empty()) lines.push_back((in_bf16 ? "in bf16: " : "kept in fp32, which is faster for them: ") + kinds);
    }
    return lines;
  }

 private:
  struct Entry {
    std::array<Index, 4> shape;
    bool in_bf16;
  };

  std::vector<Entry> entries_;
};

}  // namespace millrace::detail::cpu
