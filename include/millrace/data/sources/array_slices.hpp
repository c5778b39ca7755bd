#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/core/warning.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <millrace/io/arrays/hdf5_array.hpp>
#include <millrace/io/arrays/mat_selection.hpp>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

namespace millrace {

/// How `hdf5_slices` and `mat_slices` cut an array into items.
struct ArraySliceOptions {
  Extent axis = 0;  ///< the axis that counts the samples, from 0; -1 is the last
  /// The memory for unpacked chunks. By default 256 MiB, with a warning if shuffled reading will be slow.
  std::optional<std::size_t> memory_limit{};
  std::size_t max_bytes = detail::default_size_limit;  ///< a larger slice is refused
};

namespace detail {

/// The slices of an array in a file: see `hdf5_slices`. Copies share the open file and its cache.
template <class T>
class ArraySlices {
 public:
  ArraySlices(Hdf5Array array, const std::filesystem::path& file, const ArraySliceOptions& options)
      : axis_(options.axis < 0 ? array.shape().rank() + options.axis : options.axis.value),
        file_(std::filesystem::absolute(file)),
        file_size_(std::filesystem::file_size(file)) {
    if (!array.can_slice(axis_)) {
      fail_file(array.label(), "it cannot be sliced along axis ", options.axis, ", because its shape is ",
                array.shape(), "; axes count from 0");
    }
    array.check_limit(array.slice_shape(axis_), sizeof(T), options.max_bytes);
    constexpr std::size_t usual_cache = std::size_t{256} << 20U;
    constexpr Index tolerable = 16;
    const Index unpacked = array.cache_slices(axis_, options.memory_limit.value_or(usual_cache));
    if (unpacked > tolerable && !options.memory_limit) {
      warn_file("hdf5-chunks", array.label(), "each compressed chunk spans ", unpacked,
                " samples, and the array is larger than the cache, so shuffled reading will be slow; set memory_limit, "
                "or store one sample in each chunk, as h5repack can");
    }
    array_ = std::make_shared<const Hdf5Array>(std::move(array));
  }

  std::size_t size() const { return to_size(array_->shape()[axis_]); }

  Tensor<T> read(std::size_t index, const ReadContext& context = {}) const {
    check_index(index, size());
    StoredArray slice = array_->read_slice(axis_, index);
    // HDF5 gives zeros for what lies past the end of a file. The size is the largest number if it is unknown.
    if (std::error_code unknown; std::filesystem::file_size(file_, unknown) < file_size_)
      fail_file(array_->label(), "the file has become shorter since it was opened");
    return to_tensor<T>(std::move(slice), array_->label(), context.recycler);
  }

  std::string name(std::size_t index) const { return text("slice ", index, " of ", array_->label()); }

  /// The shape of the whole array.
  const Shape& shape() const { return array_->shape(); }

 private:
  std::shared_ptr<const Hdf5Array> array_;
  Index axis_;
  std::filesystem::path file_;
  std::uintmax_t file_size_;
};

}  // namespace detail

/// A dataset of any size, as a datastore of bare tensors for `combine` and `zip`. Item `i` is read on demand, and is
/// the slice at `i` along one axis, without that axis.
template <Element T>
detail::ArraySlices<T> hdf5_slices(const std::filesystem::path& file, const std::string& dataset,
                                   const ArraySliceOptions& options = {}) {
  return {detail::open_hdf5_array(file, dataset), file, options};
}

/// The same for an array in a MAT file of version 7.3, with its axes as MATLAB shows them.
template <Element T>
detail::ArraySlices<T> mat_slices(const std::filesystem::path& file, const std::string& variable,
                                  const ArraySliceOptions& options = {}) {
  std::optional<detail::Hdf5Array> array;
  detail::MatSelection::visit(
      file, variable, false, options.max_bytes,
      [&](detail::MatValue& value, const std::filesystem::path& label) { array = value.release_dataset(label); });
  return {std::move(*array), file, options};
}

}  // namespace millrace
