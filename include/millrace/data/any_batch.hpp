#pragma once

#include <cstddef>
#include <millrace/core/any_view.hpp>
#include <millrace/data/batch.hpp>
#include <millrace/data/class_map.hpp>
#include <vector>

namespace millrace::detail {

/// A `Batch` whose element types are erased.
class AnyBatch {
 public:
  AnyBatch() = default;
  AnyBatch(const AnyBatch&) = delete;
  AnyBatch& operator=(const AnyBatch&) = delete;
  virtual ~AnyBatch() = default;

  virtual BatchRef ref() = 0;
  virtual const std::vector<std::size_t>& indices() const = 0;
  virtual AnyViews inputs() const = 0;
  virtual AnyViews targets() const = 0;
  virtual void map_classes(const ClassMap& classes) = 0;

  /// The typed batch. `Typed` must be `BatchOf` the datastore that was read.
  template <class Typed>
  const Typed& as() const;
};

template <class Typed>
class ErasedBatch final : public AnyBatch {
 public:
  BatchRef ref() override { return batch_ref(batch_); }
  const std::vector<std::size_t>& indices() const override { return batch_.indices; }
  AnyViews inputs() const override { return views_of(batch_.inputs); }
  AnyViews targets() const override { return views_of(batch_.targets); }
  void map_classes(const ClassMap& classes) override { classes.apply(first_part(batch_.targets)); }

  const Typed& get() const { return batch_; }

 private:
  Typed batch_;
};

template <class Typed>
const Typed& AnyBatch::as() const {
  return static_cast<const ErasedBatch<Typed>&>(*this).get();
}

}  // namespace millrace::detail
