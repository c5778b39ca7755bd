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

MILLRACE_API void TraceLog::enter_branch(const Piece& name) {
  branches_.push_back({Piece::join({path(), ".", name, "."})});
}

MILLRACE_API void TraceLog::leave_branch() { branches_.pop_back(); }

MILLRACE_API void TraceLog::record(std::string name, const Shape& input, double flops, Index reach,
                                   const Shape& arrived, const Inferred& result) {
  if (result.misfit != Misfit::none) {
    fail<ShapeError>("layer ", path(), ", ", name, ", gets ", arrived, " and needs ", result.shape, ": ",
                     reason_for(result.misfit));
  }
  layers.push_back({path(), std::move(name), input, result.shape, flops, reach});
  layers.back().table_rows = result.table_rows;
  ++branches_.back().next;
}

MILLRACE_API void TraceLog::share(Interval first_use, std::size_t start) {
  if (to_index(layers.size() - start) != first_use.size()) {
    fail<ShapeError>("the Shared that ends before layer ", path(), " has ", layers.size() - start,
                     " layer(s), but the first one with its key, at layer ", layers[to_size(first_use.begin)].path,
                     ", has ", first_use.size(), "; give different layers different keys");
  }
  for (std::size_t i = start; i < layers.size(); ++i) {
    const LayerInfo& first = layers[to_size(first_use.begin) + i - start];
    layers[i].shares_with = first.shares_with.empty() ? first.path : first.shares_with;
  }
}

MILLRACE_API std::string TraceLog::path() const { return text(branches_.back().prefix, branches_.back().next); }

}  // namespace millrace::detail
