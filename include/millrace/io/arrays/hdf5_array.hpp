#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/hdf5_file.hpp>
#include <millrace/io/arrays/hdf5_storage.hpp>
#include <millrace/io/arrays/hdf5_types.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// An open dataset of numbers. Any thread may read it. If it is `column_major`, as in a MAT file, its axes are given
/// and taken in the reverse of HDF5's order.
class Hdf5Array {
 public:
  Hdf5Array(Hdf5Handle dataset, std::filesystem::path label, bool column_major)
      : dataset_(std::move(dataset)), label_(std::move(label)), column_major_(column_major) {
    const ArrayLibraryLock lock;
    element_ = hdf5_element(Hdf5Handle(H5Dget_type(dataset_), label_), label_);
    extents_ = hdf5_extents(dataset_, label_);
    std::vector<Index> all(extents_.begin(), extents_.end());
    all.insert(all.end(), element_.shape.begin(), element_.shape.end());
    if (column_major_) std::reverse(all.begin(), all.end());
    shape_ = shape_from<Index>(all, label_);

    const Hdf5Handle layout(H5Dget_create_plist(dataset_), label_);
    require_hdf5_filters(layout, label_);
    require_hdf5_sources(dataset_, layout, label_);
    chunk_ = hdf5_chunk(layout, label_);
    filtered_ = H5Pget_nfilters(layout) > 0;
  }

  const Shape& shape() const { return shape_; }
  const std::filesystem::path& label() const { return label_; }

  /// Refuses to read `part` of the array as values of `value_size` bytes, if that would pass the limit.
  void check_limit(const Shape& part, std::size_t value_size, std::size_t max_bytes) const {
    check_size_limit(part, std::max(value_size, element_.type.size), max_bytes, label_);
    if (filtered_ && stored_size(chunk_, element_bytes()) > std::max(max_bytes, default_size_limit))
      check_size_limit(chunk_, element_bytes(), max_bytes, label_);
  }

  StoredArray read() const { return read(shape_, H5S_ALL, H5S_ALL); }

  /// Whether `axis` is one of the dataset's own, and not one inside its elements.
  bool can_slice(Index axis) const { return axis >= 0 && axis < shape_.rank() && stored_axis(axis) < extents_.rank(); }

  Shape slice_shape(Index axis) const {
    Shape rest;
    for (Index other = 0; other < shape_.rank(); ++other) {
      if (other != axis) rest.push_back(shape_[other]);
    }
    return rest;
  }

  StoredArray read_slice(Index axis, std::size_t index) const {
    std::array<hsize_t, Shape::max_rank> start{};
    std::array<hsize_t, Shape::max_rank> count{};
    std::copy(extents_.begin(), extents_.end(), count.begin());
    start[to_size(stored_axis(axis))] = index;
    count[to_size(stored_axis(axis))] = 1;
    const ArrayLibraryLock lock;
    const Hdf5Handle in_file(H5Dget_space(dataset_), label_);
    hdf5_checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr), label_);
    // With the file's rank, because HDF5 maps spaces of different ranks one element at a time.
    const Hdf5Handle in_memory(H5Screate_simple(static_cast<int>(extents_.rank()), count.data(), nullptr), label_);
    return read(slice_shape(axis), in_memory, in_file);
  }

  /// Sizes the chunk cache for slices along `axis`. Returns how many slices must be unpacked to read one at random.
  Index cache_slices(Index axis, std::size_t cache_bytes) {
    if (chunk_.rank() == 0) return 1;
    Shape grid;
    for (Index k = 0; k < chunk_.rank(); ++k) grid.push_back((extents_[k] - 1) / std::max<Index>(chunk_[k], 1) + 1);
    const std::uint64_t chunk_bytes = std::max<std::uint64_t>(stored_size(chunk_, element_bytes()), 1);
    const bool fits = stored_size(grid, chunk_bytes) <= cache_bytes;
    const ArrayLibraryLock lock;
    // Without a cache, HDF5 reads just the wanted part of a chunk that is not compressed.
    reopen_with_cache(dataset_, fits || filtered_ ? cache_bytes : 0,
                      std::min<std::uint64_t>(stored_size(grid, 1), cache_bytes / chunk_bytes), label_);
    return fits || !filtered_ ? 1 : chunk_[stored_axis(axis)];
  }

 private:
  Index stored_axis(Index axis) const { return column_major_ ? shape_.rank() - 1 - axis : axis; }
  std::size_t element_bytes() const { return stored_size(element_.shape, element_.type.size); }

  StoredArray read(const Shape& shape, hid_t in_memory, hid_t in_file) const {
    const std::size_t bytes = stored_size(shape, element_.type.size);
    const std::shared_ptr<void> values = untouched_memory(bytes);
    std::fill_n(static_cast<std::byte*>(values.get()), bytes, std::byte{});  // for parts that were never written
    const ArrayLibraryLock lock;
    if (bytes > 0)
      hdf5_checked(H5Dread(dataset_, element_.in_memory, in_memory, in_file, H5P_DEFAULT, values.get()), label_);
    return {element_.type, shape, column_major_, values};
  }

  Hdf5Handle dataset_;
  std::filesystem::path label_;
  bool column_major_;
  Hdf5Element element_;
  Shape extents_;  // in HDF5's order, and without the axes of an element
  Shape chunk_;
  Shape shape_;
  bool filtered_ = false;
};

inline Hdf5Array open_hdf5_array(const std::filesystem::path& file, const std::string& dataset) {
  const ArrayLibraryLock lock;
  return {open_hdf5_dataset(file, dataset), array_label(file, "dataset", dataset), false};
}

}  // namespace millrace::detail
