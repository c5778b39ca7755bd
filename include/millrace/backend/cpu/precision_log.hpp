#pragma once

#include <array>
#include <millrace/backend/operations.hpp>
#include <millrace/core/linkage.hpp>
#include <string>
#include <vector>

namespace millrace::detail::cpu {

/// Which kinds of layer have run in bf16, and which were kept in fp32.
class PrecisionLog {
 public:
  /// Records the precision of one product. `taps` is a filter's depth, height and width, or zeros for a dense layer.
  void add(const std::array<Index, 3>& taps, Index inputs, Index outputs, bool in_bf16);

  std::vector<std::string> notes() const;

 private:
  struct Entry {
    std::array<Index, 5> shape;
    bool in_bf16;
  };

  std::vector<Entry> entries_;
};

}  // namespace millrace::detail::cpu

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/cpu/precision_log.ipp>
#endif
