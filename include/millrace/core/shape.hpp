#pragma once

#include <array>
#include <initializer_list>
#include <limits>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/error.hpp>
#include <ostream>
#include <string>

namespace millrace {

class Shape;

/// Such as "28x28x1", with "?" for a dynamic extent.
std::string to_string(const Shape& shape);

/// The extents of a tensor, outermost first. Images are height x width x channels, and signals
/// are length x channels. A shape with no axes is a scalar.
class Shape {
 public:
  /// More axes than this are an error.
  static constexpr Index max_rank = 8;

  constexpr Shape() = default;

  /// Takes integers of any types, as in `Shape{28, 28, 1}`.
  [[gnu::noinline]] constexpr Shape(std::initializer_list<Extent> extents) {
    for (const Extent extent : extents) push_back(extent.value);
  }

  /// The number of axes.
  constexpr Index rank() const { return rank_; }

  /// The extent of an axis, counted from 0. An axis that the shape lacks is an error.
  constexpr Index operator[](Extent axis) const { return extents_[checked(axis.value)]; }
  constexpr Index& operator[](Extent axis) { return extents_[checked(axis.value)]; }

  /// The extent of the last axis, which has the channels.
  constexpr Index back() const { return (*this)[rank_ - 1]; }
  constexpr const Index* begin() const { return extents_.data(); }
  constexpr const Index* end() const { return extents_.data() + rank_; }

  /// Adds an innermost axis.
  constexpr void push_back(Index extent) {
    if (rank_ == max_rank) refuse_rank();
    extents_[detail::to_size(rank_++)] = extent;
  }

  /// The number of elements, or `dynamic` if an extent is.
  [[gnu::noinline]] constexpr Index elements() const {
    Index product = 1;
    for (const Index extent : *this) {
      if (extent < 0) return dynamic;
      if (extent > 0 && product > std::numeric_limits<Index>::max() / extent) refuse_count();
      product *= extent;
    }
    return product;
  }

  /// Whether the two shapes are equal, where a `dynamic` extent matches any other.
  constexpr bool matches(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (Index axis = 0; axis < rank_; ++axis) {
      const Index mine = (*this)[axis];
      const Index theirs = other[axis];
      if (mine != theirs && mine != dynamic && theirs != dynamic) return false;
    }
    return true;
  }

  /// The shape of `count` such tensors, stacked along a new first axis.
  [[gnu::noinline]] constexpr Shape stacked(Index count) const {
    Shape result{count};
    for (const Index extent : *this) result.push_back(extent);
    return result;
  }

  /// The shape without its first axis: that of one sample of a batch.
  [[gnu::noinline]] constexpr Shape unstacked() const {
    Shape result;
    for (Index axis = 1; axis < rank_; ++axis) result.push_back((*this)[axis]);
    return result;
  }

  /// The shape without its axes of extent one.
  constexpr Shape squeezed() const {
    Shape result;
    for (const Index extent : *this) {
      if (extent != 1) result.push_back(extent);
    }
    return result;
  }

  friend constexpr bool operator==(const Shape&, const Shape&) = default;

  /// Prints `to_string(shape)`.
  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

 private:
  [[noreturn]] static void refuse_rank();
  [[noreturn]] void refuse_count() const;
  [[noreturn]] void refuse_axis(Index axis) const;

  constexpr std::size_t checked(Index axis) const {
    if (axis < 0 || axis >= rank_) refuse_axis(axis);
    return detail::to_size(axis);
  }

  std::array<Index, max_rank> extents_{};
  Index rank_ = 0;
};

namespace detail {
#if defined(MILLRACE_COMPILED)
extern template void append_erased<Shape>(std::string&, const void*);
extern template void append_erased<Extent>(std::string&, const void*);
#endif
}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/shape.ipp>
#endif
