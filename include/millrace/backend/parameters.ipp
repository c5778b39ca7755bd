#pragma once

#include <atomic>
#include <millrace/backend/parameters.hpp>

namespace millrace {

MILLRACE_API Index ParameterTable::add(std::string name, const Shape& shape, ParameterKind kind, double rate,
                                       ParameterLayout layout) {
  if (find(name) != nullptr) detail::fail("two parameters are named ", name);
  Index& size = kind == ParameterKind::statistic ? statistics_size_ : values_size_;
  entries_.push_back({std::move(name), shape, kind, size, rate, layout});
  size += detail::round_up(shape.elements(), Grid::flat_width);
  return entries_.back().offset;
}

MILLRACE_HOT_API std::uint64_t detail::new_version() {
  static std::atomic<std::uint64_t> latest = 0;
  return ++latest;
}

MILLRACE_API bool ParameterTable::has_layout_of(const ParameterTable& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), [](const ParameterInfo& a, const ParameterInfo& b) {
    return a.name == b.name && a.shape == b.shape && a.kind == b.kind;
  });
}

MILLRACE_HOT_API const ParameterInfo* ParameterTable::find(std::string_view name) const {
  for (const ParameterInfo& entry : entries_) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

MILLRACE_API const ParameterInfo& ParameterTable::at(std::string_view name) const {
  if (const ParameterInfo* entry = find(name)) return *entry;
  std::string names;
  for (const ParameterInfo& entry : entries_) names += (names.empty() ? "" : ", ") + entry.name;
  detail::fail("the model has no parameter named \"", name, "\"; it has ", names.empty() ? "none" : names.c_str());
}

}  // namespace millrace
