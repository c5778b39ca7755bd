#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/data/views/balance.hpp>

namespace millrace::detail {

MILLRACE_API BalancedSampler::BalancedSampler(std::size_t size, LabelOf label_of)
    : size_(size), classes_(std::make_shared<const std::vector<Indices>>(indices_by_label(size, label_of))) {}

MILLRACE_HOT_API const Indices& BalancedSampler::class_at(std::size_t index) const {
  check_index(index, size_);
  return (*classes_)[index % classes_->size()];
}

MILLRACE_HOT_API std::size_t BalancedSampler::pick(std::size_t index, const ReadContext& context) const {
  const Indices& members = class_at(index);
  const std::size_t per_epoch = (size_ + classes_->size() - 1) / classes_->size();
  const std::size_t drawn = to_size(context.epoch) * per_epoch + index / classes_->size();
  const Random order = Random(context.seed).branch("balance").branch(members[0]).branch(drawn / members.size());
  return members[Permutation(members.size(), order)(drawn % members.size())];
}

}  // namespace millrace::detail
