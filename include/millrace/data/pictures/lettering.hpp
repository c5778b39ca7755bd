#pragma once

#include <cstdint>
#include <millrace/core/tensor.hpp>
#include <string_view>

// A minimal font for labelling a picture: capitals of 3 x 5 dots.
namespace millrace::detail {

inline constexpr Index dot_size = 2;
inline constexpr Index letter_height = 5 * dot_size;

/// Draws white text, with as many letters as fit in `width`.
void draw_text(Tensor<std::uint8_t>& picture, Index top, Index left, Index width, std::string_view words);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/pictures/lettering.ipp>
#endif
