#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <millrace/core/parts.hpp>
#include <millrace/core/tensor.hpp>
#include <string>
#include <type_traits>

namespace millrace::detail {

/// An element type, for code that is not a template on it.
struct ElementInfo {
  std::size_t size;
  bool is_real;
  bool is_signed;
  std::uint64_t code;  // different for each type that is stored differently
  void (*widen)(const void* from, Index count, double* to);
  void (*narrow)(const double* from, Index count, void* to);
  std::string (*text)(const void* element);
};

template <Element T>
inline constexpr ElementInfo element_info{sizeof(T),
                                          std::is_floating_point_v<T>,
                                          std::is_signed_v<T>,
                                          8 * sizeof(T) + (std::is_floating_point_v<T> ? 4 : 0) +
                                              (std::is_signed_v<T> ? 2 : 0) + (std::is_same_v<T, bool> ? 1 : 0),
                                          [](const void* from, Index count, double* to) {
                                            for (Index i = 0; i < count; ++i)
                                              to[i] = static_cast<double>(static_cast<const T*>(from)[i]);
                                          },
                                          [](const double* from, Index count, void* to) {
                                            for (Index i = 0; i < count; ++i)
                                              static_cast<T*>(to)[i] = static_cast<T>(from[i]);
                                          },
                                          [](const void* element) { return digits(+*static_cast<const T*>(element)); }};

/// A tensor of any element type, in memory that belongs to someone else.
struct AnyView {
  const void* data = nullptr;
  Shape shape{0};
  const ElementInfo* element = nullptr;
  bool on_device = false;           // whether `data` is in a backend's memory
  const Length* lengths = nullptr;  // of a padded batch's samples, in host memory

  const std::byte* address_of(Index position) const {
    return static_cast<const std::byte*>(data) + to_size(position) * element->size;
  }

  std::size_t bytes() const { return to_size(shape.elements()) * element->size; }

  /// One element of a tensor in host memory.
  double operator[](Index position) const {
    double value = 0;
    element->widen(address_of(position), 1, &value);
    return value;
  }

  /// Some of the samples of a batch.
  AnyView samples(Interval range) const {
    const Shape sample = shape.unstacked();
    return {address_of(range.begin * sample.elements()), sample.stacked(range.size()), element, on_device,
            lengths != nullptr ? lengths + range.begin : nullptr};
  }

  /// The real steps of one sample of a batch of sequences.
  Index length_of(Index sample) const { return lengths != nullptr ? lengths[sample] : shape[1]; }

  /// One sample of a batch of sequences, as a batch of one with no padding.
  AnyView unpadded(Index sample) const {
    AnyView one = samples({sample, sample + 1});
    one.shape[1] = length_of(sample);
    one.lengths = nullptr;
    return one;
  }
};

template <Element T>
AnyView view_of(const Tensor<T>& tensor) {
  return {tensor.data(), tensor.shape(), &element_info<T>, false,
          tensor.lengths().empty() ? nullptr : tensor.lengths().data()};
}

template <Element T>
AnyView view_of(const T& number) {
  return {&number, {}, &element_info<T>};
}

using AnyViews = Parts<AnyView>;

/// The same samples of each part of a batch.
inline AnyViews samples_of(AnyViews batch, Interval range) {
  for (AnyView& part : batch) part = part.samples(range);
  return batch;
}

inline bool is_padded(const AnyViews& batch) {
  return std::any_of(batch.begin(), batch.end(), [](const AnyView& part) { return part.lengths != nullptr; });
}

/// The shape of one sample of each part of a batch.
inline Shapes sample_shapes(const AnyViews& batch) {
  Shapes shapes;
  for (const AnyView& part : batch) shapes.push_back(part.shape.unstacked());
  return shapes;
}

/// A view of a tensor or a number, or of each one in a tuple.
template <class Whole>
AnyViews views_of(const Whole& whole) {
  AnyViews views;
  for_each_part(whole, [&](const auto& part) { views.push_back(view_of(part)); });
  return views;
}

}  // namespace millrace::detail
