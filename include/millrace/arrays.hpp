#pragma once

// MAT, HDF5 and npz files. They need matio, HDF5, libzip and zlib: link `millrace::arrays`.
#if !__has_include(<matio.h>)
#error "millrace: <millrace/arrays.hpp> needs matio (Debian: libmatio-dev)"
#elif !__has_include(<hdf5.h>) && !__has_include(<hdf5/serial/hdf5.h>)
#error "millrace: <millrace/arrays.hpp> needs HDF5 (Debian: libhdf5-dev)"
#elif !__has_include(<zip.h>)
#error "millrace: <millrace/arrays.hpp> needs libzip (Debian: libzip-dev)"
#elif !__has_include(<zlib.h>)
#error "millrace: <millrace/arrays.hpp> needs zlib (Debian: zlib1g-dev)"
#endif

// IWYU pragma: begin_exports
#include <millrace/data/sources/array_slices.hpp>
#include <millrace/io/arrays/read_hdf5.hpp>
#include <millrace/io/arrays/read_mat.hpp>
#include <millrace/io/arrays/read_npz.hpp>
// IWYU pragma: end_exports
