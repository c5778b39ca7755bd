#pragma once

// Image files. They need libjpeg-turbo, libpng and libtiff 4.5: link `millrace::image`.
#if !__has_include(<jpeglib.h>)
#error "millrace: <millrace/image.hpp> needs libjpeg-turbo (Debian: libjpeg62-turbo-dev)"
#elif !__has_include(<png.h>)
#error "millrace: <millrace/image.hpp> needs libpng (Debian: libpng-dev)"
#elif !__has_include(<tiffio.h>)
#error "millrace: <millrace/image.hpp> needs libtiff (Debian: libtiff-dev)"
#endif

// IWYU pragma: begin_exports
#include <millrace/data/sources/image_folder.hpp>
#include <millrace/data/sources/image_pairs.hpp>
#include <millrace/data/sources/image_survey.hpp>
#include <millrace/data/sources/segmentation_folder.hpp>
#include <millrace/io/image/read_image.hpp>
#include <millrace/io/image/write_image.hpp>
// IWYU pragma: end_exports
