#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/io/image/decoding.hpp>

namespace millrace::detail {

/// Decodes PBM, PGM and PPM, as text (P1 to P3) or binary (P4 to P6). Values are kept as they are stored, unless the
/// maximum is below 255. Then they are scaled up to 255, as for other formats with fewer than 8 bits.
StoredImage decode_pnm(const Decoding& job);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/image/pnm.ipp>
#endif
