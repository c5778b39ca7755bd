#pragma once

#include <millrace/backend/operations.hpp>
#include <millrace/core/text.hpp>
#include <string>
#include <vector>

namespace millrace::detail::cpu {

/// Which kinds of layer have run in bf16, and which were kept in fp32.
class PrecisionLog {
 public:
  /// A dense layer has no taps.
  struct Entry {
    Index tap_rows;
    Index tap_columns;
    Index inputs;
    Index outputs;
    bool in_bf16;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  [[gnu::noinline]] void add(const Entry& entry) {
    if (entries_.size() < 256 && std::find(entries_.begin(), entries_.end(), entry) == entries_.end())
      entries_.push_back(entry);
  }

  [[gnu::cold]] std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    for (const bool in_bf16 : {true, false}) {
      std::string kinds;
      for (const Entry& e : entries_) {
        if (e.in_bf16 != in_bf16) continue;
        kinds += text(kinds.empty() ? "" : ", ", e.tap_rows == 0 ? "dense" : text(e.tap_rows, 'x', e.tap_columns),
                      " from ", e.inputs, " to ", e.outputs);
      }
      if (!kinds.empty()) lines.push_back((in_bf16 ? "in bf16: " : "kept in fp32, which is faster for them: ") + kinds);
    }
    return lines;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace millrace::detail::cpu
