#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/io/image/decoding.hpp>

namespace millrace::detail {

/// Decodes Windows and OS/2 bitmaps, with a palette of 1 to 8 bits (plain or run-length coded) or with colours of 16,
/// 24 or 32 bits.
StoredImage decode_bmp(const Decoding& job);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/image/bmp.ipp>
#endif
