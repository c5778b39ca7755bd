#pragma once

// Volumes in NIfTI, TIFF and .npy files. They need nifti_clib, zlib and the libraries of image.hpp: link
// `millrace::volume`.
#if !__has_include(<nifti2_io.h>)
#error "millrace: <millrace/volume.hpp> needs nifti_clib (Debian: libnifti2-dev, and -I/usr/include/nifti)"
#elif !__has_include(<zlib.h>)
#error "millrace: <millrace/volume.hpp> needs zlib (Debian: zlib1g-dev)"
#endif

// IWYU pragma: begin_exports
#include <millrace/data/sources/volume_cases.hpp>
#include <millrace/data/sources/volume_segmentation_folder.hpp>
#include <millrace/image.hpp>
#include <millrace/io/volume/read_volume.hpp>
#include <millrace/io/volume/write_volume.hpp>
// IWYU pragma: end_exports
