#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <millrace/core/shape.hpp>
#include <millrace/core/tensor_storage.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace millrace {

/// The types that a tensor can hold.
template <class T>
concept Element = std::is_arithmetic_v<T>;

/// A dense, row-major array that owns its host memory. Copies are deep.
template <Element T>
class Tensor {
 public:
  using value_type = T;

  /// An empty tensor.
  Tensor() = default;

  /// A tensor of zeros.
  explicit Tensor(const Shape& shape) : Tensor(shape, T{}) {}

  /// A tensor with `value` in every element.
  Tensor(const Shape& shape, T value) {
    resize(shape);
    std::fill(begin(), end(), value);
  }

  /// A copy of `values`, which are in row-major order.
  Tensor(const Shape& shape, std::span<const T> values) {
    resize(shape);
    if (values.size() != size()) {
      detail::fail<ShapeError>("a tensor of shape ", shape, " needs ", size(), " values, but got ", values.size());
    }
    std::copy(values.begin(), values.end(), begin());
  }
  Tensor(const Shape& shape, std::initializer_list<T> values) : Tensor(shape, std::span<const T>(values)) {}

  /// Internal. A tensor in recycled memory, with unspecified values.
  Tensor(const Shape& shape, detail::HostMemory memory) : storage_(std::move(memory)) { resize(shape); }

  Tensor(const Tensor& other) : Tensor(other.shape(), std::span<const T>(other)) { set_lengths(other.lengths()); }
  Tensor(Tensor&& other) noexcept { storage_.swap(other.storage_); }
  Tensor& operator=(const Tensor& other) {
    if (this != &other) {
      resize(other.shape());
      std::copy(other.begin(), other.end(), begin());
      set_lengths(other.lengths());
    }
    return *this;
  }
  Tensor& operator=(Tensor&& other) noexcept {
    storage_.swap(other.storage_);
    return *this;
  }
  ~Tensor() = default;

  /// The extents, outermost first.
  const Shape& shape() const { return storage_.shape(); }

  /// The number of elements, over all the axes.
  std::size_t size() const { return storage_.size(); }

  /// Whether there is no element. A scalar has one.
  bool empty() const { return size() == 0; }

  /// The elements in row-major order. The pointer lasts until the tensor grows, is assigned to or is destroyed.
  T* data() { return static_cast<T*>(storage_.data()); }
  const T* data() const { return static_cast<const T*>(storage_.data()); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }

  /// The element at a row-major position. Not checked.
  T& operator[](Extent position) { return data()[position.value]; }
  const T& operator[](Extent position) const { return data()[position.value]; }

  /// The element with one coordinate for each axis. Checked.
  T& operator()(std::integral auto... at) { return data()[storage_.position_of(Shape{at...})]; }
  const T& operator()(std::integral auto... at) const { return data()[storage_.position_of(Shape{at...})]; }

  /// Takes another shape with the same number of elements, keeping the values.
  void reshape(const Shape& shape) { storage_.reshape(shape); }

  /// Takes any shape, and allocates only to grow. After an allocation the values are unspecified; otherwise they stay
  /// in place.
  void resize(const Shape& shape) { storage_.resize(shape, sizeof(T)); }

  /// For a padded batch of sequences, the number of real steps of each sample. It is empty for any other tensor. Models
  /// and losses ignore the padding. Copies keep the lengths, and `resize` drops them.
  std::span<const Length> lengths() const { return storage_.lengths(); }

  /// Marks a batch that you have padded yourself, at the end of its second axis.
  void set_lengths(std::span<const Length> lengths) { storage_.set_lengths(lengths); }

  /// Internal. Gives up the memory for reuse, and leaves the tensor empty.
  detail::HostMemory release() { return storage_.release(); }

  /// Internal. The tensor without its element type.
  detail::TensorStorage& storage() { return storage_; }

  /// Internal.
  const detail::TensorStorage& storage() const { return storage_; }

  friend bool operator==(const Tensor& a, const Tensor& b) {
    return a.shape() == b.shape() && std::equal(a.begin(), a.end(), b.begin()) &&
           a.storage_.lengths() == b.storage_.lengths();
  }

 private:
  detail::TensorStorage storage_;
};

namespace detail {

template <class To, class From>
Tensor<To> converted(Tensor<From> from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else {
    Tensor<To> to(from.shape(), HostMemory());
    for (std::size_t i = 0; i < from.size(); ++i) to[i] = static_cast<To>(from[i]);
    to.set_lengths(from.lengths());
    return to;
  }
}

template <class T>
inline constexpr bool is_tensor = false;
template <class T>
inline constexpr bool is_tensor<Tensor<T>> = true;

}  // namespace detail
}  // namespace millrace
