#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/io/image/decoding.hpp>
#include <string_view>

// Files that `read_image` meets and that no image codec handles.
namespace millrace::detail {

/// Decodes an .npy array in its own element type.
StoredImage decode_npy_image(const Decoding& job);

class NpyFile;

/// The type that holds an .npy file's values. It is an error if there is none.
PixelType pixel_type_in(const NpyFile& array);

/// Says what a file of an unsupported format seems to be, for an error message.
const char* unsupported_kind(std::string_view bytes);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/image/other_formats.ipp>
#endif
