#pragma once

#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>

#include "runtime.hpp"

// What the double's convolutions and attention share.
namespace fake::cudnn {

/// One for each axis. A tensor with four axes has a fifth of extent 1 here.
using Numbers = std::array<std::int64_t, 5>;
using Values = std::vector<double>;

struct Descriptor {
  template <class T = std::int64_t>
  T get(cudnnBackendAttributeName_t name) const {
    T value{};
    const std::vector<std::byte>& bytes = attributes.at(name);
    std::memcpy(static_cast<void*>(&value), bytes.data(), std::min(bytes.size(), sizeof value));
    return value;
  }

  const Descriptor& part(cudnnBackendAttributeName_t name) const { return *static_cast<Descriptor*>(get<void*>(name)); }

  double factor(cudnnBackendAttributeName_t name) const {
    return attributes.at(name).size() == sizeof(double) ? get<double>(name) : get<float>(name);
  }

  template <class T>
  std::vector<T> list(cudnnBackendAttributeName_t name) const {
    const std::vector<std::byte>& bytes = attributes.at(name);
    std::vector<T> values(bytes.size() / sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }

  /// The list, and then `filler` for the axes that it does not have.
  Numbers numbers(cudnnBackendAttributeName_t name, std::int64_t filler) const {
    const auto given = list<std::int64_t>(name);
    Numbers all{};
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = i < given.size() ? given[i] : filler;
    return all;
  }

  std::size_t count(cudnnBackendAttributeName_t name) const { return list<std::int64_t>(name).size(); }

  /// A graph's.
  std::vector<const Descriptor*> operations() const { return list<const Descriptor*>(CUDNN_ATTR_OPERATIONGRAPH_OPS); }

  cudnnBackendDescriptorType_t type;
  std::map<int, std::vector<std::byte>> attributes{};
  bool finalized = false;
  Engine engine{};
  const Descriptor* graph = nullptr;
};

struct Tensor {
  Tensor(const Descriptor& described, const Descriptor& arguments)
      : axes(described.count(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        extents(described.numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, 1)),
        strides(described.numbers(CUDNN_ATTR_TENSOR_STRIDES, 0)),
        type(described.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
        is_virtual(described.get<bool>(CUDNN_ATTR_TENSOR_IS_VIRTUAL)),
        is_on_host(described.attributes.contains(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
    const auto ids = arguments.list<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto pointers = arguments.list<std::byte*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == described.get(CUDNN_ATTR_TENSOR_UNIQUE_ID)) data = pointers[i];
    }
    if (described.count(CUDNN_ATTR_TENSOR_STRIDES) != axes) violation("a tensor does not have a stride for each axis");
    if (reinterpret_cast<std::intptr_t>(data) % described.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) != 0)
      violation("a tensor is less aligned than its descriptor says");
    if (!is_virtual && is_on_host == on_device(data, size() * element_bytes()))
      violation("a tensor is not in the memory that its descriptor says");
  }

  /// From the first element to the last, with any gaps.
  std::size_t size() const {
    return place({extents[0] - 1, extents[1] - 1, extents[2] - 1, extents[3] - 1, extents[4] - 1}) + 1;
  }
  std::size_t element_bytes() const {
    if (type == CUDNN_DATA_BFLOAT16) return 2;
    return type == CUDNN_DATA_DOUBLE ? 8 : 4;
  }
  std::size_t place(const Numbers& at) const {
    return static_cast<std::size_t>(std::inner_product(at.begin(), at.end(), strides.begin(), std::int64_t{0}));
  }

  /// Whether the layout is NHWC or NDHWC with no gaps.
  bool is_packed_channels_last() const {
    std::int64_t step = extents[1];
    for (std::size_t axis = axes - 1; axis >= 2; step *= extents[axis--]) {
      if (strides[axis] != step) return false;
    }
    return strides[1] == 1 && strides[0] == step;
  }

  Values read(unsigned dropped_bits = 0) const {
    Values values(size());
    if (type == CUDNN_DATA_DOUBLE) return std::memcpy(values.data(), data, 8 * size()), values;
    for (std::size_t i = 0, bytes = element_bytes(); i < size(); ++i) {
      float value = 0;
      std::memcpy(reinterpret_cast<std::byte*>(&value) + (4 - bytes), data + i * bytes, bytes);
      values[i] = rounded(value, dropped_bits);
    }
    return values;
  }

  void write(std::size_t i, double value) const {
    if (type == CUDNN_DATA_DOUBLE) return void(std::memcpy(data + 8 * i, &value, 8));
    const std::size_t bytes = element_bytes();
    const float narrow = rounded(static_cast<float>(value), bytes == 2 ? 16 : 0);
    std::memcpy(data + i * bytes, reinterpret_cast<const std::byte*>(&narrow) + (4 - bytes), bytes);
  }

  std::size_t axes;
  Numbers extents;  // N, C, H, W or N, C, D, H, W
  Numbers strides;
  cudnnDataType_t type;
  bool is_virtual;
  bool is_on_host;
  std::byte* data = nullptr;
};

/// Visits the coordinates of each element, with the last axis moving fastest.
void for_each_place(const Numbers& extents, const auto& visit) {
  const std::int64_t count = std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
  Numbers at{};
  for (std::int64_t i = 0; i < count; ++i) {
    visit(std::as_const(at));
    for (std::size_t axis = at.size(); axis-- > 0; at[axis] = 0) {
      if (++at[axis] < extents[axis]) break;
    }
  }
}

bool is_attention(const Descriptor& graph);

/// The work that runs an attention graph. The numbers on the host are read now.
std::function<void()> attention_of(const Descriptor& graph, const Descriptor& arguments);

}  // namespace fake::cudnn
