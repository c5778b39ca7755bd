// The part of release 2.0 that needs libraries to be linked. Do not change it: see README.md.

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <millrace/arrays.hpp>
#include <millrace/audio.hpp>
#include <millrace/data.hpp>
#include <millrace/volume.hpp>
#include <numeric>
#include <random>

namespace release_2_libraries {

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

using Names = std::vector<std::string>;

/// Python wrote these files, with SciPy, h5py, NumPy and nibabel.
fs::path given(const char* name) { return fs::path(MILLRACE_FIXTURES) / "../promises/release_2/given" / name; }

mr::Tensor<float> counting(const mr::Shape& shape) {
  mr::Tensor<float> values(shape);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

}  // namespace

TEST_CASE("2.0: MAT, HDF5 and npz files") {
  CHECK(mr::mat_variables(given("arrays.mat")) == Names{"trial", "cells"});
  CHECK(mr::read_mat<float>(given("arrays.mat"), "tr*.x") == counting({2, 3}));
  CHECK(mr::read_mat_cells<float>(given("arrays.mat"), "cells").at(1) == counting({3, 2}));
  CHECK(mr::npz_arrays(given("arrays.npz")) == Names{"x"});
  CHECK(mr::read_npz<float>(given("arrays.npz"), "x") == counting({2, 3}));
  CHECK(mr::hdf5_datasets(given("arrays.h5")) == Names{"x"});
  CHECK(mr::read_hdf5<float>(given("arrays.h5"), "x") == counting({2, 3}));
  CHECK(mr::hdf5_slices<float>(given("arrays.h5"), "x", {.axis = -1}).read(1) == mr::Tensor<float>({2}, {1, 4}));
  CHECK_THROWS_AS(mr::read_hdf5<float>(given("arrays.h5"), "x", {.max_bytes = 8}), mr::FileError);
}

TEST_CASE("2.0: a table in another encoding, which needs the system's converters") {
  CHECK(mr::read_csv(given("shift_jis.csv"), {.columns = {"温度"}, .encoding = "Shift_JIS"})[0] == 21);
}

TEST_CASE("2.0: sounds") {
  const auto [samples, rate] = mr::read_audio(given("sounds/tone/1000_hertz.wav"));
  CHECK((rate == 8000 && samples.shape() == mr::Shape{256, 1} && samples[2] == 0.5));
  const mr::Tensor<float> power = mr::slice(samples | mr::spectrogram({.window = 64, .hop = 32}), 4);
  CHECK(power[8] == doctest::Approx(64).epsilon(1e-3));
  CHECK((samples | mr::resample(8000, 16000))[260] == doctest::Approx(0.5).epsilon(1e-2));

  const auto clips = mr::audio_folder(given("sounds"), {}, {.rate = 4000, .mono = true});
  const auto features = clips | mr::log_mel(clips.rate(), {.bands = 4, .window = 64});
  CHECK((features.read(0).input.shape() == mr::Shape{5, 4} && features.class_names() == Names{"tone"}));
}

TEST_CASE("2.0: volumes") {
  const mr::Volume<float> scan = mr::read_volume<float>(given("scans/case.nii.gz"));
  CHECK(scan.voxels == counting({2, 3, 4, 1}));
  CHECK((scan.spacing == std::array{2.5, 1.0, 0.5} && scan.unit == "mm" && scan.orientation == "RAS"));
  const auto cases =
      mr::volume_segmentation_folder(given("scans"), given("masks"), {.classes = {{"background", 0}, {"liver", 7}}});
  CHECK((cases.read(0).input == scan.voxels && cases.read_mask(0).voxels(1, 2, 3) == 1));

  for (const char* extension : {".nii", ".tif"}) {
    const fs::path copy =
        fs::temp_directory_path() / ("millrace " + std::to_string(std::random_device()()) + extension);
    mr::write_volume(scan.voxels, copy, scan);
    CHECK(mr::read_volume<float>(copy).voxels == scan.voxels);
    CHECK(mr::read_volume_geometry(copy).spacing == scan.spacing);
    fs::remove(copy);
  }
}

}  // namespace release_2_libraries
