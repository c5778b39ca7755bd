// Reading and writing volumes.
#include <cmath>
#include <limits>
#include <millrace/volume.hpp>

#include "support/scratch_folder.hpp"
#include "support/tiffs.hpp"
#include "support/warnings.hpp"
#include "volumes/nifti_files.hpp"

namespace volume_files {
namespace {

using namespace test;
using Spacing = std::array<double, 3>;

/// Pages of 2 x 3 that hold their own numbers.
std::string stack(int count, const std::string& description) {
  std::vector<TiffPage> pages;
  pages.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) pages.emplace_back(mr::Tensor<std::uint8_t>({2, 3, 1}, static_cast<std::uint8_t>(i)));
  pages[0].description = description;
  return test::tiff(pages);
}

TEST_CASE("NIfTI's k, j, i and t are depth, height, width and channels, in both byte orders and under any name") {
  const ScratchFolder folder;
  for (const bool is_big : {false, true}) {
    const auto file = folder.write("a.tif", small_nifti(is_big).spaced(0.5, 2, 3).put<char>(123, {10}).bytes);
    const auto volume = mr::read_volume<float>(file);
    CHECK(volume.voxels == counting_volume<float>({2, 3, 4, 1}));
    CHECK(volume.spacing == Spacing{3, 2, 0.5});
    CHECK(volume.unit == "mm");
    CHECK(mr::read_volume_geometry(file).shape == volume.voxels.shape());
  }
  const auto read = [&](const NiftiFile& file) {
    return mr::read_volume<int>(folder.write("b.nii", file.bytes)).voxels;
  };
  const std::vector<std::uint8_t> six{0, 1, 2, 3, 4, 5};
  CHECK(read({{3, 2}, 2, six}) == counting_volume<int>({1, 2, 3, 1}));
  CHECK(read({{2, 1, 1, 3}, 2, six}) == mr::Tensor<int>({1, 1, 2, 3}, {0, 2, 4, 1, 3, 5}));
  CHECK(read({{2, 1, 1, 1, 3}, 2, six}) == mr::Tensor<int>({1, 1, 2, 3}, {0, 2, 4, 1, 3, 5}));
  CHECK(read({{2, 1, 1}, 128, six}) == counting_volume<int>({1, 1, 2, 3}));
}

TEST_CASE("slope and intercept are applied, and no value is changed in silence") {
  const ScratchFolder folder;
  const auto file = [&](const NiftiFile& nifti) { return folder.write("a.nii", nifti.bytes); };
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  CHECK(mr::read_volume<std::int16_t>(file(small_nifti().scaled(2, -1024))).voxels[23] == -978);
  CHECK(mr::read_volume(file(small_nifti().scaled(0, 7))).voxels[23] == 23);
  CHECK(mr::read_volume(file(small_nifti().scaled(nan, nan))).voxels[23] == 23);
  CHECK_FAILS(mr::FileError, "scl_inter", mr::read_volume(file(small_nifti().scaled(2, nan))));
  CHECK_FAILS(mr::FileError, "0.5, which does not fit in int32",
              mr::read_volume<int>(file(small_nifti().scaled(0.5, 0))));
  CHECK_FAILS(mr::FileError, "does not fit in uint8", mr::read_volume<std::uint8_t>(file(small_nifti().scaled(1, -1))));
  CHECK_WARNS("[volume-rounded]", mr::read_volume(file({{1}, 8, std::vector{16777217}})));

  const auto odd = mr::read_volume(file({{2}, 16, std::vector{nan, std::numeric_limits<float>::infinity()}})).voxels;
  CHECK(std::isnan(odd[0]));
  CHECK(std::isinf(odd[1]));
}

TEST_CASE("the affine is the sform, or else the qform, or else a centred grid") {
  const ScratchFolder folder;
  NiftiFile nifti = small_nifti().spaced(1, 2, 3);
  const auto geometry = [&] { return mr::read_volume_geometry(folder.write("a.nii", nifti.bytes)); };
  CHECK(geometry().affine == mr::VoxelToWorld{{{-1, 0, 0, 1.5}, {0, 2, 0, -2}, {0, 0, 3, -1.5}, {0, 0, 0, 1}}});
  CHECK(geometry().orientation == "");
  nifti.with_qform({0, 0, 0.9999999F, 7, 8, 9}).put<float>(76, {-1});
  CHECK(geometry().affine == mr::VoxelToWorld{{{-1, 0, 0, 7}, {0, -2, 0, 8}, {0, 0, -3, 9}, {0, 0, 0, 1}}});
  CHECK(geometry().orientation == "LPI");
  nifti.with_sform({0, 0, 3, 4, 1, 0, 0, 5, 0, 2, 0, 6});
  CHECK(geometry().affine == mr::VoxelToWorld{{{0, 0, 3, 4}, {1, 0, 0, 5}, {0, 2, 0, 6}, {0, 0, 0, 1}}});
  CHECK(geometry().orientation == "ASR");
  nifti.spaced(1, 2, 4);
  CHECK_WARNS("its sform has steps of 3 x 2 x 1", geometry());
  nifti.spaced(1, 2, 0);
  CHECK_WARNS("pixdim[3] is 0", geometry());
}

TEST_CASE("a pair of files opens by either name, and no other file stands in for a missing one") {
  const ScratchFolder folder;
  std::string bytes = small_nifti().put<float>(108, {0}).bytes;
  bytes.replace(344, 3, "ni1");
  folder.write("a.hdr", bytes.substr(0, 348));
  CHECK(mr::read_volume_geometry(folder / "a.hdr").shape == mr::Shape{2, 3, 4, 1});
  CHECK_FAILS(mr::FileError, "a.img: cannot open", mr::read_volume(folder / "a.hdr"));
  folder.write("a.img", bytes.substr(352));
  for (const char* name : {"a.hdr", "a.img"})
    CHECK(mr::read_volume<int>(folder / name).voxels == counting_volume<int>({2, 3, 4, 1}));
  CHECK_FAILS(mr::FileError, "b.hdr, is missing", mr::read_volume(folder.write("b.img", bytes.substr(352))));
  folder.write("c.nii", small_nifti().bytes);
  CHECK_FAILS(mr::FileError, "c.nii.gz: cannot open", mr::read_volume(folder / "c.nii.gz"));
}

TEST_CASE("a volume that is cut short, damaged, too large or of another kind is refused by name") {
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) { return mr::read_volume(folder.write("bad.nii", bytes)); };
  for (const std::string name : {"a.nii", "a.nii.gz", "a.tif", "a.npy"}) {
    mr::write_volume(counting_volume<std::int16_t>({3, 4, 5}), folder / name);
    const std::string whole = folder.read(name);
    // A TIFF ends in the last page's link and resolution, which are not needed.
    const std::size_t needed = whole.size() - (name == "a.tif" ? 32 : 0);
    for (std::size_t size = 0; size < needed; size += 3)
      CHECK_FAILS(mr::FileError, "bad.nii", read(whole.substr(0, size)));
  }
  std::string packed = folder.read("a.nii.gz");
  CHECK_FAILS(mr::FileError, "cut short", read(packed.substr(0, packed.size() - 1)));
  ++packed[packed.size() - 6];
  CHECK_FAILS(mr::FileError, "gzip data is damaged", read(packed));

  CHECK_FAILS(mr::FileError, "over the limit", read(small_nifti().put<std::int16_t>(42, {30000, 30000, 30000}).bytes));
  CHECK_FAILS(mr::FileError, "over the limit", mr::read_volume(folder / "a.tif", {.max_bytes = 200}));
  CHECK_FAILS(mr::FileError, "cut short", read(small_nifti().put<std::int16_t>(42, {1000, 1000, 1000}).bytes));
  CHECK_FAILS(mr::FileError, "an extent is -4", read(small_nifti().put<std::int16_t>(42, {-4}).bytes));
  CHECK_FAILS(mr::FileError, "COMPLEX64", read(small_nifti().put<std::int16_t>(70, {32}).bytes));
  CHECK_FAILS(mr::FileError, "Analyze", read(small_nifti().put<int>(344, {0}).bytes));
  CHECK_FAILS(mr::FileError, "DICOM", read(std::string(128, '\0') + "DICM...."));
}

TEST_CASE("a mask is written with the fields that place its input") {
  const ScratchFolder folder;
  NiftiFile input = small_nifti().spaced(1, 2, 3).scaled(2, 5).put<char>(123, {11});
  input.with_qform({0.1F, 0.2F, 0.3F, 7, 8, 9}).with_sform({0, 0, 3, 4.1F, 1, 0, 0, 5, 0, 2, 0, 6});
  const auto scan = mr::read_volume(folder.write("scan.nii", input.bytes));
  const auto mask = counting_volume<std::int16_t>({2, 3, 4});
  mr::write_volume(mask, folder / "mask.nii", scan);
  const std::string written = folder.read("mask.nii");
  CHECK(written.substr(76, 16) == input.bytes.substr(76, 16));
  CHECK(written[123] == 11);
  CHECK(written.substr(252) == input.bytes.substr(252));
  CHECK(mr::read_volume_mask(folder / "mask.nii").voxels == mask);

  CHECK_FAILS(mr::ShapeError, "that of 2x3x4", mr::write_volume(mr::Tensor<int>({4, 3, 2}), folder / "b.nii", scan));
  CHECK_FAILS(mr::FileError, "name it .nii.gz", mr::write_volume(mask, folder / "b.nrrd"));
  mr::VolumeGeometry changed = scan;
  changed.affine[0][3] = 100;
  mr::write_volume(mask, folder / "moved.nii", changed);
  CHECK(mr::read_volume_geometry(folder / "moved.nii").affine == changed.affine);
  changed.spacing[0] = 5;
  CHECK_FAILS(mr::FileError, "change both", mr::write_volume(mask, folder / "b.nii", changed));
  CHECK(folder.entries() == 3);
}

TEST_CASE("each format gives back the voxels that were written, and the spacing if it has one") {
  const ScratchFolder folder;
  for (const mr::Shape& shape : {mr::Shape{3, 4, 5, 2}, mr::Shape{1, 3, 2, 6}, mr::Shape{2, 1, 40000, 1}}) {
    const auto voxels = counting_volume<float>(shape);
    for (const std::string name : {"a.nii", "a.NII.GZ", "a.tif", "a.npy"}) {
      CAPTURE(name);
      mr::write_volume(voxels, folder / name, {.spacing = {3, 0.5, 0.25}, .unit = "um"});
      const auto volume = mr::read_volume(folder / name);
      CHECK(volume.voxels == voxels);
      CHECK(volume.has_spacing == (name != "a.npy"));
      CHECK(volume.spacing == (volume.has_spacing ? Spacing{3, 0.5, 0.25} : Spacing{1, 1, 1}));
      CHECK(volume.unit == (volume.has_spacing ? "um" : ""));
    }
  }
}

TEST_CASE("an .npy volume keeps its axes in either storage order") {
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) { return mr::read_volume<int>(folder.write("a.npy", bytes)).voxels; };
  std::string values;
  for (unsigned i = 0; i < 24; ++i) values += big(i, 2);
  for (const char* order : {"True", "False"}) {
    const auto voxels = read(npy("'>i2'", order, "(2, 3, 2, 2)", values));
    CHECK(voxels == mr::read_npy<int>(folder / "a.npy"));
  }
  CHECK_FAILS(mr::FileError, "a 24 array", read(npy("'>i2'", "False", "(24,)", values)));
  CHECK_FAILS(mr::FileError, "of type \"c8\"", read(npy("'<c8'", "False", "(1, 2, 3)", values)));
}

TEST_CASE("a TIFF's description says which pages are slices and which are channels") {
  const ScratchFolder folder;
  const auto read = [&](int pages, const std::string& words) {
    return mr::read_volume<int>(folder.write("a.tif", stack(pages, words)));
  };
  CHECK(read(6, "").shape == mr::Shape{6, 2, 3, 1});
  CHECK(!read(6, "").has_spacing);
  CHECK(read(6, "ImageJ=1.54\nimages=6\nframes=6\n").shape == mr::Shape{6, 2, 3, 1});

  const auto imagej = read(12, "ImageJ=1.54\nimages=12\nchannels=2\nslices=3\nframes=2\nunit=\\u00B5m\nspacing=2.5\n");
  CHECK(imagej.shape == mr::Shape{3, 2, 3, 4});
  CHECK(imagej.voxels(1, 1, 2, 3) == 9);
  CHECK(imagej.spacing == Spacing{2.5, 1, 1});
  CHECK(imagej.unit == "um");

  const auto ome = read(6, R"(<OME><Pixels DimensionOrder="XYZCT" SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeX="0.5" )"
                           R"(PhysicalSizeY="0.5" PhysicalSizeZ="2" PhysicalSizeZUnit="mm"></Pixels></OME>)");
  CHECK(ome.shape == mr::Shape{3, 2, 3, 2});
  CHECK(ome.voxels(2, 0, 0, 1) == 5);
  CHECK(ome.spacing[0] == doctest::Approx(2000));

  CHECK(read(6, R"({"shape": [2, 3, 2, 3], "axes": "CZYX"})").voxels(1, 0, 0, 1) == 4);
  CHECK(read(6, R"({"shape": [2, 3, 2, 3], "axes": "ZYXC"})").voxels(1, 2, 1, 2) == 5);
  CHECK_FAILS(mr::FileError, "other pages than the 4", read(4, "ImageJ=1.54\nimages=6\nslices=6\n"));
  CHECK_WARNS("[tiff-pages]", read(7, "ImageJ=1.54\nimages=6\nslices=6\n"));
  CHECK_WARNS("[volume-axes]", read(6, "ImageJ=1.54\nimages=6\nchannels=6\n"));
  const std::string mixed = test::tiff({TiffPage(picture(2, 3, 1)), TiffPage(picture(3, 2, 1))});
  CHECK_FAILS(mr::FileError, "one is 2x3x1 and another 3x2x1", mr::read_volume(folder.write("b.tif", mixed)));
}

TEST_CASE("a stack with a palette gives colours as a volume, and indices as a mask") {
  const ScratchFolder folder;
  std::vector<std::uint64_t> colours(768);
  colours[1] = 0xC800;
  const TiffPage page(mr::Tensor<std::uint8_t>({1, 3, 1}, {0, 1, 255}), {{262, {3}}, {320, colours}});
  const auto file = folder.write("a.tif", test::tiff({page, page}));
  CHECK(mr::read_volume<int>(file).voxels(1, 0, 1, 0) == 200);
  CHECK(mr::read_volume_mask(file).voxels == mr::Tensor<std::int16_t>({2, 1, 3}, {0, 1, 255, 0, 1, 255}));
  CHECK(mr::read_volume_mask(file, {{{"black", {0, 0, 0}}, {"red", {200, 0, 0}}}}).voxels ==
        mr::Tensor<std::int16_t>({2, 1, 3}, {0, 1, 0, 0, 1, 0}));
}

}  // namespace
}  // namespace volume_files
