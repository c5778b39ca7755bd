#pragma once

#include <cstddef>
#include <functional>
#include <millrace/backend/backend.hpp>
#include <millrace/core/any_view.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace millrace {

/// A non-owning view of a tensor in a backend's memory.
template <class T>
struct DeviceView {
  const T* data = nullptr;          ///< the elements in row-major order, at an address of the backend
  Shape shape{0};                   ///< for a batch, its first axis counts the samples
  const Length* lengths = nullptr;  ///< of the samples of a padded batch, in host memory
};

/// Copies a tensor out of a backend's memory.
template <class T, Backend B>
Tensor<T> download(const B& backend, const DeviceView<T>& view) {
  Tensor<T> tensor(view.shape, detail::HostMemory());
  backend.download(tensor.data(), view.data, tensor.size() * sizeof(T));
  if (view.lengths != nullptr) tensor.set_lengths({view.lengths, detail::to_size(view.shape[0])});
  return tensor;
}

/// An array in a backend's memory. It starts empty, and allocates only to grow.
template <class T, Backend B>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  /// Keeps a handle to the backend, and allocates nothing yet.
  explicit Buffer(B backend) : backend_(std::move(backend)) {}

  /// The address of the first element, which changes when the buffer grows.
  T* data() const { return static_cast<T*>(memory_.data()); }

  /// Whether an address lies within the memory that the buffer has allocated.
  bool holds(const void* address) const {
    const std::less<> before;
    return !before(address, data()) && before(address, data() + capacity_);
  }

  /// Makes room for `count` elements, and returns their address. The contents are lost if the buffer has to grow.
  [[gnu::noinline]] T* reserve(Index count) {
    if (count > capacity_) {
      capacity_ = 0;
      memory_ = typename B::Memory();  // free first, so that the two blocks never add up
      memory_ = backend_.allocate(detail::to_size(count) * sizeof(T));
      capacity_ = count;
    }
    return data();
  }

  /// Replaces the contents by a copy of host values.
  T* assign(std::span<const T> host) {
    backend_.upload(reserve(detail::to_index(host.size())), host.data(), host.size_bytes());
    return data();
  }
  T* assign(const T& host) { return assign(std::span(&host, 1)); }

  /// Makes host values readable by the backend's next operations. They are not copied if the backend
  /// shares host memory.
  const T* borrow(std::span<const T> host) { return B::shares_host_memory ? host.data() : assign(host); }

  /// The first element, once the backend has finished its work.
  T front() const {
    T host{};
    backend_.download(&host, data(), sizeof(T));
    return host;
  }

 private:
  B backend_;
  typename B::Memory memory_;
  Index capacity_ = 0;
};

namespace detail {

template <class T>
T stored_element(const Tensor<T>& part);
template <class T>
T stored_element(const DeviceView<T>& part);
template <Element T>
T stored_element(const T& part);

template <class Part>
using StoredElement = decltype(stored_element(std::declval<Part>()));

/// The element type of a `Tensor` or a `DeviceView`, or a tuple of those types for a tuple.
template <class Whole>
using StoredElements = typename MapPartTypes<StoredElement, Whole>::Type;

template <class T>
using DeviceViews = Parts<DeviceView<T>>;

template <Element T>
AnyView view_of(const DeviceView<T>& view) {
  return {view.data, view.shape, &element_info<T>, true, view.lengths};
}

/// `views_of`, where a part may also be a `DeviceView`.
template <class Whole>
AnyViews batch_views(const Whole& whole) {
  AnyViews views;
  for_each_part(whole, [&](const auto& part) { views.push_back(view_of(part)); });
  return views;
}

template <class T, class S = T>
struct Fill {
  S* to;
  T value;

  bool allows_wide_lanes() const { return wide_aligned(to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(to + site.index, ValueOf<decltype(lanes)>(value));
  }
};

template <class From, class To = From>
struct Copy {
  const From* from;
  To* to;

  bool allows_wide_lanes() const { return wide_aligned(from, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(to + site.index, lanes.load(from + site.index));
  }
};

template <class T, Backend B>
void fill(const B& backend, T* to, Index count, T value) {
  backend.template for_each<T>(Grid::flat(count), Fill<T>{to, value});
}

/// Does nothing if `from` and `to` are the same, as they are for a layer that works in place.
template <Backend B, class S>
void copy(const B& backend, const S* from, S* to, Index count) {
  if (from != to) backend.template for_each<ArithmeticOf<S>>(Grid::flat(count), Copy<S>{from, to});
}

}  // namespace detail
}  // namespace millrace
