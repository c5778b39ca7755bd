#pragma once

#include <algorithm>
#include <array>
#include <millrace/core/linkage.hpp>
#include <millrace/core/names.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/data/pictures/lettering.hpp>
#include <string>

namespace millrace::detail {

/// A glyph as five octal digits, one for each row from the top. Accents are dropped, and an unknown character is a "?".
MILLRACE_API unsigned glyph_of(char32_t code) {
  constexpr std::string_view known = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ -_.+/():,?";
  constexpr std::array<std::uint16_t, known.size()> glyphs{
      075557, 026227, 071747, 071317, 055711, 074717, 074757, 071222, 075757, 075717,                          // digits
      025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152, 055655, 044447, 057755,  // A to M
      065555, 025552, 065644, 025563, 065655, 034216, 072222, 055557, 055522, 055775, 055255, 055222, 071247,  // N to Z
      000000, 000700, 000007, 000002, 002720, 011244, 012221, 042224, 002020, 000024, 061202};
  constexpr std::string_view without_accents =
      "AAAAAAACEEEEIIIIDNOOOOO?OUUUUY?S";  // from U+00C0, and again from U+00E0
  if (code >= 0xC0 && code <= 0xFF) code = static_cast<char32_t>(without_accents[code % 32]);
  if (code >= 'a' && code <= 'z') code -= 'a' - 'A';
  const std::size_t place = code < 0x80 ? known.find(static_cast<char>(code)) : std::string_view::npos;
  return glyphs[std::min(place, known.size() - 1)];
}

MILLRACE_API void draw_text(Tensor<std::uint8_t>& picture, Index top, Index left, Index width, std::string_view words) {
  const std::string valid = as_utf8(words);
  std::string_view rest = valid;
  for (Index x = left; !rest.empty() && x + 3 * dot_size <= left + width; x += 4 * dot_size) {
    const unsigned glyph = glyph_of(take_character(rest));
    for (Index y = 0; y < letter_height; ++y) {
      for (Index column = 0; column < 3 * dot_size; ++column) {
        const auto bit = static_cast<unsigned>(14 - y / dot_size * 3 - column / dot_size);
        if ((glyph >> bit & 1U) != 0) std::fill_n(&picture(top + y, x + column, 0), 3, 255);
      }
    }
  }
}

}  // namespace millrace::detail
