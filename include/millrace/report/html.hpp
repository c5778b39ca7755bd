#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/core/names.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/core/tensor.hpp>
#include <string>
#include <string_view>

// The parts of a page that needs no script, server or network.
namespace millrace::detail::html {

/// Escapes text for use inside an element or a quoted attribute.
inline std::string escaped(std::string_view words) {
  std::string out;
  for (const char letter : printable(as_utf8(words))) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += text("&#", int{letter}, ';');
    }
  }
  return out;
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    std::uint32_t group = 0;
    for (std::size_t i = at; i < at + 3; ++i)
      group = group << 8U | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U);
    for (std::size_t i = 0; i < 4; ++i) out += at + i <= bytes.size() ? letters[group >> (18 - 6 * i) & 63U] : '=';
  }
  return out;
}

/// An RGB picture, held in the page as a BMP, which needs no library.
inline std::string image(const Tensor<std::uint8_t>& picture) {
  const Index height = picture.shape()[0];
  const Index width = picture.shape()[1];
  const Index row_size = round_up(3 * width, 4);
  std::string file = "BM";
  for (const Index word :
       std::initializer_list<Index>{54 + height * row_size, 0, 54, 40, width, -height, 0x180001, 0, 0, 0, 0, 0, 0}) {
    for (unsigned shift = 0; shift < 32; shift += 8)
      file += static_cast<char>(static_cast<std::uint32_t>(word) >> shift);
  }
  for (Index i = 0; i < height * row_size; ++i) {
    const Index x = i % row_size;
    file += x < 3 * width ? static_cast<char>(picture[i / row_size * 3 * width + x + 2 - x % 3 * 2]) : '\0';
  }
  return text(R"(<img alt="" src="data:image/bmp;base64,)", base64(file), "\">");
}

/// `title` is text, and `body` is markup.
inline std::string card(std::string_view title, const std::string& body) {
  return body.empty() ? body : text("<section><h2>", escaped(title), "</h2>", body, "</section>\n");
}

inline constexpr std::string_view style = R"(
:root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1c2430;--soft:#667085;--line:#e4e7ec;
--c0:#2563eb;--c1:#ea7a12;--c2:#0e9f6e;--c3:#9333ea;--c4:#0891b2;--c5:#db2777;--bad:#dc2626}
@media(prefers-color-scheme:dark){:root{--page:#11151c;--card:#1b212c;--ink:#e6eaf0;--soft:#98a2b3;--line:#2d3646;--c0:#60a5fa}}
*{box-sizing:border-box}body{margin:0 auto;max-width:1240px;padding:28px 20px;background:var(--page);color:var(--ink);
font:14px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums}
h1{margin:0;font-size:24px;overflow-wrap:anywhere}h2{margin:0 0 10px;font-size:15px}p{margin:4px 0 0;color:var(--soft)}
main,.tiles{display:grid;gap:14px;margin-top:14px}main{grid-template-columns:repeat(auto-fit,minmax(min(460px,100%),1fr))}
.tiles{grid-template-columns:repeat(auto-fit,minmax(150px,1fr))}.tiles b{display:block;font-size:22px}.tiles span{color:var(--soft)}
section,.tiles div{background:var(--card);border:1px solid var(--line);border-radius:10px;padding:14px 16px;overflow:auto}
.warnings{margin-top:14px;border-color:var(--c1)}.warnings ul{margin:0;padding-left:18px;max-height:14em;overflow:auto;overflow-wrap:anywhere}
svg{display:block;width:100%}svg text{fill:var(--soft);font-size:11px}svg line{stroke:var(--line)}
polyline{fill:none;stroke-width:1.7;stroke-linejoin:round}.key{display:inline-block;margin-right:14px;overflow-wrap:anywhere}
.key i{display:inline-block;width:9px;height:9px;border-radius:50%;margin-right:5px}
table{border-collapse:collapse;width:100%}td,th{padding:3px 8px;text-align:right;font-weight:400}th{color:var(--soft)}
.text td,.text th,tr>:first-child{text-align:left}.text td{overflow-wrap:anywhere}.text th{white-space:nowrap;vertical-align:top}
.matrix td{text-align:center;border:2px solid var(--card);padding:3px 4px;font-size:12px}.matrix th{text-align:center}
.bar{display:flex;height:10px;min-width:140px}.bar i{display:block}.split{height:18px;border-radius:5px;overflow:hidden;margin-bottom:8px}
.samples{display:flex;flex-wrap:wrap;gap:14px}figure{margin:0;max-width:230px;overflow-wrap:anywhere}
.maps{max-width:none}figure img{border-radius:5px;margin-right:2px}figcaption{font-size:12px;max-width:max(100%,112px)}figcaption span{color:var(--soft)}.wrong{color:var(--bad)}
.layers{max-height:420px;overflow:auto}
@media(max-width:520px){body{padding:16px 8px}section{padding:12px 10px}svg{overflow:visible;margin:0 0 8px 8px;width:calc(100% - 8px)}svg text{font-size:17px}
td,th{padding:3px 4px}.text th{white-space:normal;width:40%}.layers th{display:none}.layers td:first-child{overflow-wrap:anywhere}.bar{min-width:50px}}
)";

}  // namespace millrace::detail::html
