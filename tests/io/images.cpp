#include <zlib.h>

#include <millrace/data/transforms/resize.hpp>
#include <millrace/data/transforms/values.hpp>
#include <millrace/image.hpp>

#include "support/scratch_folder.hpp"
#include "support/tiffs.hpp"
#include "support/warnings.hpp"

namespace images_tests {

using namespace std::string_literals;
using Bytes = mr::Tensor<std::uint8_t>;
using test::big, test::decode, test::little;

namespace {

std::string png_chunk(const std::string& body) {
  return big(body.size() - 4, 4) + body + big(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()), 4);
}

/// Of one row.
std::string palette_png(unsigned width, char bits, const std::string& row) {
  std::string packed(100, '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(('\0' + row).data()),
           row.size() + 1);
  std::string palette;
  for (unsigned i = 0; i < 1U << static_cast<unsigned>(bits); ++i) palette += big(0x0A141E + i, 3);
  return "\x89PNG\r\n\x1A\n" + png_chunk("IHDR" + big(width, 4) + big(1, 4) + bits + "\3\0\0\0"s) +
         png_chunk("PLTE" + palette) + png_chunk("IDAT" + packed.substr(0, size)) + png_chunk("IEND");
}

/// Big-endian, with one strip for each plane. `tags` are pairs of a tag and its value.
std::string tiff_of(std::map<unsigned, unsigned> tags, const std::string& values) {
  tags.insert({{259, 1}, {262, 1}, {273, 8}, {279, values.size()}});
  std::string file = "MM\0*"s + big(8 + values.size(), 4) + values + big(tags.size(), 2);
  for (const auto& [tag, value] : tags) file += big(tag, 2) + big(3, 2) + big(1, 4) + big(value, 2) + big(0, 2);
  return file + big(0, 4);
}

std::string jpeg_of(const Bytes& image) {
  const test::ScratchFolder folder;
  mr::write_jpeg(image, folder / "a", 98);
  return folder.read("a");
}

std::string jpeg_of_inks(const Bytes& rgb, J_COLOR_SPACE stored, bool progressive = false) {
  Bytes inks = mr::detail::with_channels(rgb, 4, nullptr);  // as Adobe stores them: 255 is no ink
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* encoded = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &encoded, &size);
  jpeg.image_height = jpeg.image_width = static_cast<JDIMENSION>(rgb.shape()[0]);
  jpeg.input_components = 4;
  jpeg.in_color_space = JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, stored);
  jpeg_set_quality(&jpeg, 98, TRUE);
  if (progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (JSAMPROW row = inks.data(); row != inks.end(); row += 4 * rgb.shape()[0]) jpeg_write_scanlines(&jpeg, &row, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, void (*)(void*)> owned(encoded, &std::free);
  return {reinterpret_cast<const char*>(encoded), size};
}

}  // namespace

TEST_CASE("16-bit and real values survive exactly, and are scaled only on request") {
  const test::ScratchFolder folder;
  const mr::Tensor<std::uint16_t> wanted({1, 5, 1}, {0, 255, 256, 4095, 65535});
  std::string values;
  for (const std::uint16_t value : wanted) values += big(value, 2);
  mr::write_png(wanted, folder / "deep.png");
  for (const std::string& file :
       {folder.read("deep.png"), tiff_of({{256, 5}, {257, 1}, {258, 16}}, values), "P5 5 1 65535\n" + values}) {
    CHECK(decode<std::uint16_t>(file) == wanted);
    CHECK(decode<float>(file) == test::converted<float>(wanted));
    CHECK(decode(file, {.rescale = true}) == Bytes({1, 5, 1}, {0, 1, 1, 16, 255}));
    CHECK_FAILS(mr::FileError, "the uint16 value 256, which does not fit in uint8", decode(file));
  }
  CHECK(decode<float>(tiff_of({{256, 1}, {257, 1}, {258, 32}, {339, 3}},
                              big(std::bit_cast<std::uint32_t>(-0.1F), 4)))[0] == -0.1F);
  CHECK(decode<int>(tiff_of({{256, 1}, {257, 1}, {258, 16}, {339, 2}}, big(0xFFFE, 2)))[0] == -2);
  CHECK(decode<int>(tiff_of({{256, 2}, {257, 1}, {258, 12}}, "\xAB\xC1\x23")) ==
        mr::Tensor<int>({1, 2, 1}, {0xABC, 0x123}));
  CHECK(decode(tiff_of({{256, 2}, {257, 1}, {258, 1}, {262, 0}}, "\x80")) == Bytes({1, 2, 1}, {0, 255}));
}

TEST_CASE("channels are converted on request, and alpha is dropped") {
  const test::ScratchFolder folder;
  const auto through = [&](const Bytes& image, int channels) {
    mr::write_png(image, folder / "a.png");
    return mr::read_image(folder / "a.png", {.channels = channels});
  };
  CHECK(through(Bytes({1, 1, 2}, {7, 100}), 3) == Bytes({1, 1, 3}, 7));
  CHECK(through(Bytes({1, 1, 4}, {255, 0, 0, 9}), 1) == Bytes({1, 1, 1}, 76));
  CHECK(through(Bytes({1, 1, 3}, {1, 2, 3}), 4) == Bytes({1, 1, 4}, {1, 2, 3, 255}));
  for (const int channels : {1, 2, 3, 4})
    CHECK(through(test::picture(5, 7, channels), 0) == test::picture(5, 7, channels));
  CHECK(through(Bytes({1, 1, 4}, {1, 2, 3, 0}), 3) == Bytes({1, 1, 3}, {1, 2, 3}));
  CHECK(through(Bytes({1, 1, 1}, 7), 3) == Bytes({1, 1, 3}, 7));
}

TEST_CASE("a palette is expanded for an image, and not for a mask") {
  CHECK(decode(palette_png(4, 8, "\0\1\2\xFF"s), {.indices = true}) == Bytes({1, 4, 1}, {0, 1, 2, 255}));
  CHECK(decode(palette_png(4, 2, "\x1B"), {.indices = true}) == Bytes({1, 4, 1}, {0, 1, 2, 3}));
  CHECK(decode(palette_png(2, 2, "\x70")) == Bytes({1, 2, 3}, {10, 20, 31, 10, 20, 33}));
  const test::ScratchFolder folder;
  const mr::MaskReader mask(mr::MaskOptions{});
  using Mask = mr::Tensor<std::int16_t>;
  CHECK(mask(folder.write("a.png", palette_png(4, 8, "\0\1\2\xFF"s))) == Mask({1, 4}, {0, 1, 2, 255}));
  CHECK(mask(folder.write("a.png", palette_png(4, 2, "\x1B"))) == Mask({1, 4}, {0, 1, 2, 3}));
}

TEST_CASE("BMP and PNM in each of their codings") {
  const std::string palette = "\3\2\1\0\6\5\4\0"s;
  const Bytes wanted({2, 2, 3}, {4, 5, 6, 1, 2, 3, 1, 2, 3, 1, 2, 3});
  for (const std::string& file :
       {test::bmp(2, 2, 24, 0, "", "\3\2\1\3\2\1..\6\5\4\3\2\1.."), test::bmp(2, -2, 1, 0, palette, "\x80...\0..."s),
        test::bmp(2, 2, 8, 1, palette, "\2\0\0\0\1\1\0\1"s), test::bmp(2, 2, 4, 2, palette, "\0\2\0\1\2\x10\0\1"s),
        "P3\n# note\n2 2 255\n4 5 6 1 2 3\n1 2 3 1 2 3"s, "P6 2 2 255\n\4\5\6\1\2\3\1\2\3\1\2\3"s}) {
    CHECK(decode(file) == wanted);
  }
  CHECK(decode(test::bmp(1, 1, 16, 0, "", little(0x7C10, 4))) == Bytes({1, 1, 3}, {255, 0, 131}));
  CHECK(decode("P1 3 1 101") == Bytes({1, 3, 1}, {0, 255, 0}));
  CHECK(decode("P4 3 1\n\xA0") == Bytes({1, 3, 1}, {0, 255, 0}));
  CHECK(decode("P2 2 1 15 5 15") == Bytes({1, 2, 1}, {85, 255}));
}

TEST_CASE("CMYK and YCCK JPEGs give RGB, not inverted") {
  const Bytes rgb = test::picture(32, 32);
  for (const std::string& file : {jpeg_of(rgb), jpeg_of_inks(rgb, JCS_CMYK), jpeg_of_inks(rgb, JCS_YCCK)}) {
    CHECK(test::error_of(decode(file), rgb) < 0.03);
  }
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK})
    CHECK(test::error_of(decode(jpeg_of_inks(Bytes({8, 8, 4}, 128), stored)), Bytes({8, 8, 3}, 64)) < 0.03);
}

TEST_CASE("each EXIF orientation comes out upright, unless that is turned off") {
  const Bytes upright = test::picture(16, 24, 1);
  for (unsigned tag = 1; tag <= 8; ++tag) {
    // EXIF says where the stored image's first row and first column are seen.
    const bool rows_are_columns = tag >= 5;
    const bool from_right = tag == 2 || tag == 3 || tag == 6 || tag == 7;
    const bool from_bottom = tag == 3 || tag == 4 || tag == 7 || tag == 8;
    Bytes stored(rows_are_columns ? mr::Shape{24, 16, 1} : upright.shape());
    for (int y = 0; y < 16; ++y) {
      for (int x = 0; x < 24; ++x) {
        (rows_are_columns ? stored(x, y, 0) : stored(y, x, 0)) =
            upright(from_bottom ? 15 - y : y, from_right ? 23 - x : x, 0);
      }
    }
    const std::string exif = "Exif\0\0"s + tiff_of({{274, tag}}, "");
    const std::string file = jpeg_of(stored).insert(2, "\xFF\xE1" + big(exif.size() + 2, 2) + exif);
    CHECK(decode(file).shape() == upright.shape());
    CHECK(test::error_of(decode(file), upright) < 0.02);
    CHECK(test::error_of(decode(file, {.upright = false}), stored) < 0.02);

    const test::ScratchFolder folder;
    folder.write("images/c/a.jpg", file);
    folder.write("masks/c/a.pgm", "P5 24 16 255\n" + std::string(384, '\1'));
    CHECK(mr::segmentation_folder(folder / "images", folder / "masks").read(0).input == decode(file));
    // The crop is chosen from the size that the decoder reports.
    const auto whole =
        mr::image_folder(folder / "images") | mr::random_resized_crop(16, 24, {.area = {1, 1}, .aspect = {1.5, 1.5}});
    CHECK(test::error_of(whole.read(0, {.epoch = 0}).input, upright) < 0.02);
  }
}

TEST_CASE("the leading bytes choose the decoder, and an impostor is named") {
  const test::ScratchFolder folder;
  mr::write_png(test::picture(3, 4), folder / "png.jpg");
  CHECK(mr::read_image(folder / "png.jpg") == test::picture(3, 4));
  CHECK(mr::read_image(folder.write("bmp.jpg", test::bmp(1, 1, 24, 0, "", "cba."))) == Bytes({1, 1, 3}, {97, 98, 99}));
  CHECK_FAILS(mr::FileError, "gif.jpg: it is a GIF", mr::read_image(folder.write("gif.jpg", "GIF89a...")));
  CHECK_FAILS(mr::FileError, "page.jpg: it is an HTML page",
              mr::read_image(folder.write("page.jpg", "\n<!DOCTYPE html><p>404")));
  CHECK_FAILS(mr::FileError, "none.jpg: it is empty", mr::read_image(folder.write("none.jpg", "")));

  const mr::ImageFormat own{".xy", "XY", [width = 2](std::span<const std::byte> bytes) {
                              return Bytes({1, width}, std::to_integer<std::uint8_t>(bytes[2]));
                            }};
  CHECK(decode("XY\7", {.formats = {own}}) == Bytes({1, 2, 1}, 7));
}

TEST_CASE("a truncated or oversized image is refused") {
  const std::string jpeg = jpeg_of(test::picture(64, 64));
  CHECK_FAILS(mr::FileError, "its JPEG data is cut short", decode(jpeg.substr(0, jpeg.size() / 2)));
  CHECK(decode(jpeg.substr(0, jpeg.size() - 2)) == decode(jpeg));  // only the end marker is missing
  CHECK_FAILS(mr::FileError, "it is cut short", decode(palette_png(4, 2, "\x1B").substr(0, 70)));
  CHECK_FAILS(mr::FileError, "claims 64x64x3 values, which is over the limit of 1000 B",
              decode(jpeg, {.max_bytes = 1000}));
  for (const std::string& file :
       {palette_png(2'000'000'000, 8, "a"), tiff_of({{256, 60000}, {257, 60000}, {258, 8}}, "a"),
        test::bmp(60000, 60000, 8, 1, "", "\0\1"s), "P5 60000 60000 255 a"s}) {
    CHECK_FAILS(mr::FileError, "over the limit of 1.0 GiB", decode(file));
  }
}

TEST_CASE("a JPEG with zeros in place of its data is damaged, and one that lacks only its end marker is whole") {
  const Bytes grainy = test::noise({64, 64, 3}) | mr::cast<std::uint8_t>(255, {.clip = true});
  for (const std::string& jpeg :
       {jpeg_of(grainy), jpeg_of(test::picture(64, 64)), jpeg_of_inks(grainy, JCS_YCCK, true)}) {
    const std::size_t half = jpeg.size() / 2;
    CHECK_FAILS(mr::FileError, "damaged", decode(jpeg.substr(0, half) + std::string(half, '\0')));
    CHECK_THROWS_AS(decode(jpeg.substr(0, half) + std::string(half, '\0') + "\xFF\xD9"), mr::FileError);
    CHECK_THROWS_AS(decode(jpeg.substr(0, jpeg.rfind("\xFF\xDA"))), mr::FileError);
    const std::string unended = jpeg.substr(0, jpeg.size() - 2);
    CHECK_SILENT([&] {
      CHECK(decode(unended) == decode(jpeg));
      CHECK(decode(jpeg + std::string(100, '\0')) == decode(jpeg));
    }());
    CHECK_WARNS("belong to no pixel", decode(unended + std::string(100, 'x') + "\xFF\xD9"));
  }
}

TEST_CASE("a short run of zeros inside a JPEG is damage") {
  std::string jpeg = jpeg_of(test::picture(128, 128));
  CHECK_THROWS_AS(decode(jpeg.replace(jpeg.size() / 2, 80, 80, '\0')), mr::FileError);
}

TEST_CASE("the orientation is that of the first EXIF segment") {
  const auto segment = [](const std::string& data) {
    return "\xFF\xE1" + big(data.size() + 8, 2) + "Exif\0\0"s + data;
  };
  const std::string segments = segment(tiff_of({{274, 6}}, "")) + segment(std::string(200, '\0'));
  CHECK(decode(jpeg_of(test::picture(8, 16)).insert(2, segments)).shape() == mr::Shape{16, 8, 3});
}

TEST_CASE("turning orientation off holds for the mask too") {
  const test::ScratchFolder folder;
  for (const char* name : {"images/a.tif", "masks/a.tif"})
    folder.write(name, tiff_of({{256, 2}, {257, 1}, {258, 8}, {274, 3}}, "\1\2"));
  for (const bool upright : {true, false}) {
    const auto pair = mr::segmentation_folder(folder / "images", folder / "masks", {}, {.upright = upright}).read(0);
    CHECK(pair.input[0] == (upright ? 2 : 1));
    CHECK(pair.target[0] == pair.input[0]);
  }
}

}  // namespace images_tests
