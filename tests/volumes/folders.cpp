// Folders of volumes with masks.
#include <millrace/data/check.hpp>
#include <millrace/data/loader.hpp>
#include <millrace/data/views/pixel_counts.hpp>
#include <millrace/volume.hpp>

#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"
#include "volumes/nifti_files.hpp"

namespace volume_folders {
namespace {

using namespace test;

struct Cases : ScratchFolder {
  template <class T>
  void add(const std::string& name, const mr::Tensor<T>& voxels, const mr::VolumeGeometry& geometry = {}) const {
    std::filesystem::create_directories((*this / name).parent_path());
    mr::write_volume(voxels, *this / name, geometry);
  }

  /// A volume of 2 x 2 x 2 with one value.
  void add(const std::string& name, float value, const mr::VolumeGeometry& geometry = {}) const {
    add(name, mr::Tensor<float>({2, 2, 2}, value), geometry);
  }

  auto open(const mr::MaskOptions& classes = {}, const mr::VolumeFolderOptions& options = {}) const {
    return mr::volume_segmentation_folder(*this / "images", *this / "labels", classes, options);
  }
};

TEST_CASE("volumes pair with masks by name, whatever their extensions, on any number of threads") {
  const Cases cases;
  for (const int number : {10, 2, 1}) {
    const std::string name = "case_" + std::to_string(number);
    cases.add("images/" + name + "_0000.nii.gz", static_cast<float>(number));
    cases.add("labels/" + name + (number == 2 ? ".nii" : ".nii.gz"), static_cast<float>(number + 1));
  }
  cases.write("images/._case_1_0000.nii.gz", "resource fork");
  const auto data = cases.open();
  CHECK(data.size() == 3);
  CHECK(data.skipped().size() == 1);
  CHECK(data.mask_file(1).filename() == "case_2.nii");
  CHECK(data.read(2).target == mr::Tensor<std::int16_t>({2, 2, 2}, 11));
  mr::Loader loader(data, {.batch_size = 1, .threads = 3});
  float sum = 0;
  for (const auto& batch : loader.epoch(0)) sum += batch.inputs[7] * static_cast<float>(batch.targets[7]);
  CHECK(sum == 2 + 6 + 110);

  cases.add("labels/case_3.nii.gz", 0);
  CHECK_FAILS(mr::DataError, "case_3.nii.gz", cases.open());
}

TEST_CASE("nnU-Net's numbered files are the channels of one case, unless each has a mask") {
  const Cases cases;
  cases.add("images/a_0000.nii.gz", 5);
  cases.add("images/a_0001.nii.gz", 6);
  cases.add("labels/a.nii.gz", 1);
  CHECK(cases.open().read(0).input(1, 1, 1, 1) == 6);
  CHECK(cases.open().geometry(0).shape == mr::Shape{2, 2, 2, 2});
  CHECK(cases.open().skipped().empty());
  for (const char* name : {"images/b_0000.nii", "images/b_0001.nii", "images/b_0002.nii", "labels/b.nii"})
    cases.add(name, 1);
  CHECK_FAILS(mr::DataError, "b_0000.nii: its case has 3 file(s)", cases.open());

  const Cases numbered;
  for (const char* name : {"images/a_0000.nii", "images/a_0001.nii", "labels/a_0000.nii", "labels/a_0001.nii"})
    numbered.add(name, 1);
  CHECK(numbered.open().size() == 2);
}

TEST_CASE("a volume and a mask on different grids are an error that names both") {
  const Cases cases;
  cases.add("images/a.nii", 0, {.unit = "mm"});
  const auto read_with = [&](const mr::VolumeGeometry& geometry) {
    cases.add("labels/a.nii", 0, geometry);
    return cases.open().read(0);
  };
  const auto changed = [](const mr::VoxelToWorld& affine) { return mr::VolumeGeometry{.affine = affine}; };
  CHECK_SILENT(read_with({.spacing = {1.00001, 1, 1}}));
  CHECK_SILENT(read_with({.spacing = {1000, 1000, 1000}, .unit = "um"}));
  CHECK_FAILS(mr::DataError, "images/a.nii: its spacing is 1 x 1 x 1 mm", read_with({.spacing = {2, 1, 1}}));
  CHECK_FAILS(mr::DataError, "labels/a.nii is LAS", read_with(changed({{{-1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}}})));
  CHECK_FAILS(mr::DataError, "by 16.3 degrees",
              read_with(changed({{{0.96, -0.28}, {0.28, 0.96}, {0, 0, 1}, {0, 0, 0, 1}}})));
  CHECK_WARNS("its origin is 9 mm from", read_with(changed({{{1}, {0, 1}, {0, 0, 1, 9}, {0, 0, 0, 1}}})));
  cases.add("labels/a.nii", mr::Tensor<int>({2, 2, 3}));
  CHECK_FAILS(mr::DataError, "labels/a.nii is 2x2x3", cases.open().read(0));

  cases.add("images/b.nii", 0, changed({{{1}, {0, -1}, {0, 0, 1}, {0, 0, 0, 1}}}));
  cases.add("labels/b.npy", 0);
  CHECK_WARNS("b.nii: its axes point RPS", cases.open());
}

TEST_CASE("a mask's values map to classes, and any other value is an error that names the file") {
  const Cases cases;
  cases.add("images/a.nii", 0);
  cases.add("labels/a.nii", mr::Tensor<float>({2, 2, 2}, {0, 0, 0, 0, 0, 255, 254.99998F, 70000}));
  const mr::MaskOptions classes{{{"background", 0}, {"organ", 255}, {"tumour", 2}}, {70000}};
  CHECK(cases.open(classes).read(0).target == mr::Tensor<std::int16_t>({2, 2, 2}, {0, 0, 0, 0, 0, 1, 1, mr::no_label}));
  CHECK(mr::class_weights(mr::count_pixels(cases.open(classes))) == std::vector{0.7, 1.75, 0.0});
  CHECK_FAILS(mr::DataError, "a.nii holds 255, which is not one of the 2 classes",
              cases.open({{{"background", 0}, {"organ", 1}}}).read(0));

  for (const char* name : {"images/b.nii", "images/c.nii", "labels/d.nii"}) cases.add(name, 0);
  cases.add("labels/b.nii", 0.5);
  cases.add("labels/c.nii", mr::Tensor<int>({2, 2, 2, 3}));
  cases.write("images/d.nii", "");
  const mr::DatastoreReport report = mr::check_datastore(cases.open(classes));
  REQUIRE(report.bad.size() == 3);
  CHECK(report.bad[0].message.find("b.nii holds 0.5") != std::string::npos);
  CHECK(report.bad[1].message.find("merge its 3 channels") != std::string::npos);
  CHECK(report.bad[2].message.find("it is empty") != std::string::npos);
}

TEST_CASE("cases are resampled to a common spacing, and keep their own geometry") {
  const Cases cases;
  const mr::Tensor<float> voxels({2, 1, 2}, {0, 0, 4, 4});
  for (const char* name : {"images/a.nii", "labels/a.nii"}) cases.add(name, voxels, {.spacing = {2, 1, 0.5}});
  for (const char* name : {"images/b.npy", "labels/b.npy"}) cases.add(name, voxels);
  const auto data = cases.open({}, {.spacing = {{1, 1, 1}}});
  CHECK(data.read(0).input == mr::Tensor<float>({4, 1, 1, 1}, {0, 1, 3, 4}));
  CHECK(data.read(0).target == mr::Tensor<std::int16_t>({4, 1, 1}, {0, 0, 4, 4}));
  CHECK(data.geometry(0).shape == data.read_image(0).voxels.shape());
  CHECK(data.read_mask(0).voxels.shape() == voxels.shape());
  CHECK_FAILS(mr::DataError, "b.npy: it gives no spacing", data.read(1));
}

}  // namespace
}  // namespace volume_folders
