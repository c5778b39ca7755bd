#pragma once

#include <cstddef>
#include <millrace/io/element_type.hpp>

namespace millrace {

/// The options for reading an array from an .npy, .npz, MAT or HDF5 file.
struct ArrayOptions {
  std::size_t max_bytes = detail::default_size_limit;  ///< an array that is larger, as stored or as read, is refused
};

}  // namespace millrace
