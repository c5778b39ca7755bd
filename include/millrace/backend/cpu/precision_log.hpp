#pragma once

#include <millrace/backend/operations.hpp>
#include <millrace/core/text.hpp>
#include <string>
#include <vector>

namespace millrace::detail::cpu {

/// Which kinds of layer have run in bf16, and which were kept in fp32.
class PrecisionLog {
 public:
  struct Entry {
    std::array<Index, 4> shape;  // the rows and columns of taps, which a dense layer lacks; inputs; outputs
    bool in_bf16;
  };

  [[gnu::noinline]] void add(const Entry& entry) {
    for (Entry& known : entries_) {
      if (known.shape != entry.shape) continue;
      known.in_bf16 = known.in_bf16 || entry.in_bf16;  // a short last batch may be too small for it
      return;
    }
    if (entries_.size() < 256) entries_.push_back(entry);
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
  std::vector<Entry> entries_;
};

}  // namespace millrace::detail::cpu
