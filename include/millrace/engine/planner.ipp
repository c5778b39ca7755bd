#pragma once

#include <algorithm>
#include <millrace/engine/planner.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A view has no memory of its own, so it is planned as the value that owns its memory.
class Planner {
 public:
  [[gnu::cold]] Planner(const Graph& graph, Index batch)
      : graph_(graph),
        plan_{batch, 0, std::vector<std::size_t>(graph.values.size(), none)},
        uses_left_(graph.values.size(), 0) {
    for (const std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
      for (const Operation& operation : *list) {
        for (const ValueId owner : owners_used_by(operation)) ++uses_left_[owner];
      }
    }
    for (ValueId id = 0; id < graph.values.size(); ++id)
      uses_left_[graph_.owner_of(id)] += graph.values[id].pinned ? 1U : 0U;
  }

  [[gnu::cold]] MemoryPlan run() && {
    place_all(graph_.inputs, graph_.forward);
    place_all(graph_.output_gradients, graph_.backward);
    for (ValueId id = 0; id < graph_.values.size(); ++id) {  // A view may come before its owner.
      if (graph_.values[id].owner == none) continue;
      std::size_t offset = plan_.offsets[graph_.owner_of(id)];
      for (const Value* view = &graph_.values[id]; view->owner != none; view = &graph_.values[view->owner])
        offset += to_size(view->first_channel) * bytes_of(view->storage);
      plan_.offsets[id] = offset;
    }
    return std::move(plan_);
  }

 private:
  static constexpr std::size_t alignment = 256;

  void place_all(const std::vector<ValueId>& given, const std::vector<Operation>& operations) {
    for (const ValueId value : given) place_in_gap(value);
    for (const Operation& operation : operations) {
      const std::vector<ValueId> used = owners_used_by(operation);
      for (const ValueId value : used) {
        if (plan_.offsets[value] == none && !place_over_operand(operation, value)) place_in_gap(value);
      }
      for (const ValueId value : used) --uses_left_[value];
      std::erase_if(live_, [&](ValueId value) { return uses_left_[value] == 0; });
    }
  }

  bool place_over_operand(const Operation& operation, ValueId result) {
    if (std::find(operation.outputs.begin(), operation.outputs.end(), result) == operation.outputs.end() &&
        result != operation.scratch) {
      return false;  // The operation writes only a view of it.
    }
    auto holder = live_.end();
    for (const ValueId operand : operation.overwritable_by(result)) {
      if (holder == live_.end() && can_take_over(operand, result))
        holder = std::find(live_.begin(), live_.end(), graph_.owner_of(operand));
    }
    if (holder == live_.end()) return false;
    plan_.offsets[result] = plan_.offsets[*holder];
    *holder = result;
    return true;
  }

  /// Whether this is the last use of an operand, and the result has the same layout.
  bool can_take_over(ValueId operand, ValueId result) const {
    const Value& value = graph_.values[operand];
    return uses_left_[graph_.owner_of(operand)] == 1 && value.pixel_step == 0 &&
           value.storage == graph_.values[result].storage && size_of(graph_.owner_of(operand)) == size_of(result);
  }

  void place_in_gap(ValueId value) {
    const std::size_t size = size_of(value);
    std::size_t offset = 0;
    auto next = live_.begin();
    for (; next != live_.end() && plan_.offsets[*next] - offset < size; ++next)
      offset = plan_.offsets[*next] + size_of(*next);
    live_.insert(next, value);
    plan_.offsets[value] = offset;
    plan_.bytes = std::max(plan_.bytes, offset + size);
  }

  std::vector<ValueId> owners_used_by(const Operation& operation) const {
    std::vector<ValueId> owners;
    for (const ValueId operand : operation.operands()) owners.push_back(graph_.owner_of(operand));
    return owners;
  }

  std::size_t size_of(ValueId id) const {
    const Value& value = graph_.values[id];
    const Index elements = std::max<Index>(plan_.batch * value.shape.elements() + value.fixed_elements, 1);
    return (to_size(elements) * bytes_of(value.storage) + alignment - 1) / alignment * alignment;
  }

  const Graph& graph_;
  MemoryPlan plan_;
  std::vector<std::size_t> uses_left_;
  std::vector<ValueId> live_;  // in the order of their offsets
};

MILLRACE_API MemoryPlan plan_memory(const Graph& graph, Index batch) { return Planner(graph, batch).run(); }

}  // namespace millrace::detail
