#pragma once

#include <filesystem>
#include <millrace/io/arrays/hdf5_array.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Reads a dataset, such as "train/images", with its axes as h5py shows them. A value that `T` cannot hold is an error.
template <Element T>
Tensor<T> read_hdf5(const std::filesystem::path& file, const std::string& dataset, const ArrayOptions& options = {}) {
  const detail::Hdf5Array array = detail::open_hdf5_array(file, dataset);
  array.check_limit(array.shape(), sizeof(T), options.max_bytes);
  return detail::to_tensor<T>(array.read(), array.label());
}

/// The paths of all the datasets in an HDF5 file.
inline std::vector<std::string> hdf5_datasets(const std::filesystem::path& file) {
  const detail::ArrayLibraryLock lock;
  return detail::hdf5_datasets_in(detail::open_hdf5(file), file);
}

}  // namespace millrace
