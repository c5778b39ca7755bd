#include <limits>
#include <millrace/image.hpp>

#include "support/scratch_folder.hpp"
#include "support/tiffs.hpp"
#include "support/warnings.hpp"

namespace pixel_types_tests {

using Bytes = mr::Tensor<std::uint8_t>;
using Floats = mr::Tensor<float>;
using Shorts = mr::Tensor<std::int16_t>;
using test::decode;

namespace {

template <class T>
std::string row_of(std::initializer_list<T> values) {
  return test::tiff(mr::Tensor<T>({1, values.size(), 1}, values));
}

}  // namespace

TEST_CASE_TEMPLATE("TIFF and .npy images keep their stored type", T, std::int8_t, std::int16_t, std::uint32_t,
                   std::int64_t, std::uint64_t, double) {
  const test::ScratchFolder folder;
  const mr::Tensor<T> image({1, 3, 1}, {std::numeric_limits<T>::lowest(), 1, std::numeric_limits<T>::max()});
  mr::write_npy(image, folder / "a.npy");
  for (const std::filesystem::path& file : {folder / "a.npy", folder.write("a.tif", test::tiff(image))}) {
    CHECK(mr::read_image<T>(file) == image);
    CHECK(mr::read_pixel_format(file) == mr::PixelFormat{mr::detail::pixel_type_of<T>, 1, false});
  }
}

TEST_CASE("rescale does not clip signed or 32-bit values, and a window maps them in order") {
  const std::string ct = row_of<std::int16_t>({-1000, -800, 0, 3000});
  CHECK_FAILS(mr::FileError, "int16 value -1000, which does not fit in uint8; read it as a wider type, or set window",
              decode(ct, {.rescale = true}));
  CHECK_FAILS(mr::FileError, "the int32 value 70000", decode(row_of<int>({0, 70000}), {.rescale = true}));
  CHECK_WARNS("int16 has no fixed black and white",
              [&] { CHECK(decode<float>(ct, {.rescale = true}) == Floats({1, 4, 1}, {-1000, -800, 0, 3000})); }());
  CHECK_SILENT([&] {
    CHECK(decode<std::int16_t>(ct, {.rescale = true}) == Shorts({1, 4, 1}, {-1000, -800, 0, 3000}));
    CHECK(decode(ct, {.window = {{-1000, 20}}}) == Bytes({1, 4, 1}, {0, 50, 250, 255}));
    CHECK(decode<float>(ct, {.window = {{-800, 800}}}) == Floats({1, 4, 1}, {0, 0, 0.5F, 1}));
  }());
  CHECK_FAILS(mr::Error, "window is 5 to 5", decode(ct, {.window = {{5, 5}}}));
}

TEST_CASE("rescale says what it loses of real and 12-bit values") {
  CHECK_SILENT(
      [] { CHECK(decode(row_of({0.0F, 0.2F, 1.0F}), {.rescale = true}) == Bytes({1, 3, 1}, {0, 51, 255})); }());
  CHECK_WARNS("some are clipped; set window", decode(row_of({-0.125F, 1.0F}), {.rescale = true}));
  CHECK_FAILS(mr::FileError, "values run from 0 to 900", decode(row_of({0.0F, 900.0F}), {.rescale = true}));
  CHECK_FAILS(mr::FileError, "holds a NaN",
              decode(row_of({std::numeric_limits<float>::quiet_NaN()}), {.rescale = true}));
  CHECK_FAILS(mr::FileError, "does not fit in float32", decode<float>(row_of({1e300})));
  CHECK_WARNS("float32 can tell few apart", decode<float>(row_of({2'000'000'000, 2'000'000'900})));
  CHECK_WARNS("few levels are left", decode(row_of<std::uint16_t>({0, 4095}), {.rescale = true}));
  CHECK_SILENT(decode<float>(row_of<std::uint16_t>({0, 4095}), {.rescale = true}));
}

TEST_CASE("a band is not dropped in silence unless the file calls it alpha") {
  CHECK_WARNS("the last of its 4 channels is taken for alpha", decode(test::tiff(Bytes({1, 1, 4})), {.channels = 3}));
  CHECK_SILENT(decode(test::tiff(Bytes({1, 1, 4}), {{262, {2}}, {338, {2}}}), {.channels = 3}));
  CHECK_FAILS(mr::FileError, "its 5 channels cannot be converted",
              decode(test::tiff(Bytes({1, 1, 5})), {.channels = 3}));
}

TEST_CASE("white-is-zero is inverted in every type, and a colour map may have 8 bits") {
  CHECK(decode<float>(test::tiff(Floats({1, 2, 1}, {0, 0.75F}), {{262, {0}}})) == Floats({1, 2, 1}, {1, 0.25F}));
  CHECK(decode<std::int16_t>(test::tiff(Shorts({1, 2, 1}, {-32768, 5}), {{262, {0}}})) ==
        Shorts({1, 2, 1}, {32767, -6}));
  for (const std::uint64_t scale : {1U, 257U}) {
    std::vector<std::uint64_t> map(768);
    map[1] = 10 * scale;
    map[257] = 200 * scale;
    CHECK(decode(test::tiff(Bytes({1, 1, 1}, 1), {{262, {3}}, {320, map}})) == Bytes({1, 1, 3}, {10, 200, 0}));
  }
}

TEST_CASE("a survey groups images by their pixel format") {
  const test::ScratchFolder folder;
  folder.write("a.tif", row_of<std::int16_t>({1}));
  mr::write_jpeg(test::picture(20, 20), folder / "b.jpg");
  folder.write("c.tif", row_of<std::int16_t>({2, 3}));
  folder.write("d.png", "damaged");
  const std::vector<mr::ImageGroup> groups = mr::survey_images(mr::FileList(folder / ""));
  REQUIRE(groups.size() == 2);
  CHECK(groups[0].count == 2);
  CHECK(to_string(groups[0].format.type) == "int16");
  CHECK(groups[1].format == mr::PixelFormat{mr::PixelType::uint8, 3, false});
}

TEST_CASE("read_npy names an archive, a compressed file and a pickle") {
  const test::ScratchFolder folder;
  const auto read = [&](const std::string& contents) { return mr::read_npy<float>(folder.write("a.npy", contents)); };
  CHECK_FAILS(mr::FileError, "read an .npz file with read_npz", read("PK\3\4 and so on"));
  CHECK_FAILS(mr::FileError, "unpack it with gunzip", read("\x1F\x8B\x08"));
  CHECK_FAILS(mr::FileError, "a Python pickle", read("\x80\4\x95"));
  CHECK_FAILS(mr::FileError, "pickled Python objects", read(test::npy("'|O'", "False", "(1,)", "\x80\4")));
}

}  // namespace pixel_types_tests
