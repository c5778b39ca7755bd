#pragma once

#include <millrace/nn/trace.hpp>
#include <string_view>

namespace millrace::detail {

inline std::string_view reason_for(Misfit misfit) {
#define MILLRACE_REASON(name, reason) \
  if (misfit == Misfit::name) return reason;
  MILLRACE_MISFITS(MILLRACE_REASON)
#undef MILLRACE_REASON
  return {};
}

MILLRACE_API void TraceLog::enter_branch(const char* name) { branches_.push_back({text(path(), '.', name, '.')}); }

MILLRACE_API void TraceLog::leave_branch() { branches_.pop_back(); }

MILLRACE_API void TraceLog::record(std::string name, const Shape& input, double flops, Index reach,
                                   const Shape& arrived, const Inferred& result) {
  if (result.misfit != Misfit::none) {
    fail<ShapeError>("layer ", path(), ", ", name, ", gets ", arrived, " and needs ", result.shape, ": ",
                     reason_for(result.misfit));
  }
  layers.push_back({path(), std::move(name), input, result.shape, flops, reach});
  ++branches_.back().next;
}

MILLRACE_API std::string TraceLog::path() const { return text(branches_.back().prefix, branches_.back().next); }

}  // namespace millrace::detail
