// Whole arrays from HDF5 and npz files.
#include <cmath>
#include <vector>

#include "arrays/fixtures.hpp"

namespace array_tests {
namespace {

TEST_CASE("an HDF5 dataset has h5py's axes and exact values") {
  const std::filesystem::path file = fixture("plain.h5");
  CHECK((mr::read_hdf5<float>(file, "train/x") == counting({40, 3, 2})));
  CHECK((mr::read_hdf5<float>(file, "/halves") == mr::Tensor<float>({3}, {0.5F, -65504, std::ldexp(1.0F, -24)})));
  CHECK((mr::read_hdf5<int>(file, "flags") == mr::Tensor<int>({2}, {1, 0})));
  CHECK((mr::read_hdf5<double>(file, "scalar") == mr::Tensor<double>(mr::Shape(), 2.5)));
  CHECK((mr::read_hdf5<std::int64_t>(file, "large") == large_integers()));
  CHECK(mr::read_hdf5<float>(file, "nothing").shape() == mr::Shape{0, 3});
  CHECK_FAILS(mr::FileError, "value 128, which does not fit in int8", mr::read_hdf5<std::int8_t>(file, "train/x"));
}

TEST_CASE("an HDF5 dataset that cannot be read is refused with the cause") {
  const auto read = [](const char* name) { return mr::read_hdf5<float>(fixture("plain.h5"), name); };
  CHECK(mr::hdf5_datasets(fixture("plain.h5")).size() == 13);
  CHECK_FAILS(mr::FileError, "scalar, train/x, train/y", read("test/x"));
  CHECK_FAILS(mr::FileError, "it is a group; add one of its datasets to the name: x, y", read("train"));
  CHECK_FAILS(mr::FileError, "plain.h5, dataset words: it holds strings", read("words"));
  CHECK_FAILS(mr::FileError, "complex numbers", read("wave"));
  CHECK_FAILS(mr::FileError, "records with the fields time, level", read("records"));
  CHECK_FAILS(mr::FileError, "a link to something that is missing", read("lost"));
  CHECK_FAILS(mr::FileError, "its source missing.h5 is missing", read("virtual"));
  CHECK_FAILS(mr::FileError, "claims 1000000x1000x10 values, which is over the limit", read("vast"));
  if (H5Zfilter_avail(32000) <= 0) CHECK_FAILS(mr::FileError, "the filter \"lzf\"", read("lzf"));
}

TEST_CASE("HDF5 prints nothing, and the program's own handler of its errors stays") {
  const test::ScratchFolder folder;
  const auto cut = folder.write("cut.h5", contents_of("plain.h5").substr(0, 3000));
  int printed = 0;
  const H5E_auto2_t count = [](hid_t, void* total) -> herr_t { return ++*static_cast<int*>(total); };
  H5Eset_auto2(H5E_DEFAULT, count, &printed);
  CHECK_FAILS(mr::FileError, "cut.h5: it is cut short", mr::read_hdf5<float>(cut, "scalar"));
  CHECK_FAILS(mr::FileError, "it has no dataset", mr::read_hdf5<float>(fixture("plain.h5"), "a/b"));
  std::string damaged = contents_of("plain.h5");
  damaged[damaged.find("BTLF") + 8] ^= 1;  // in the index of a group's names
  CHECK_FAILS(mr::FileError, "may be damaged", mr::hdf5_datasets(folder.write("damaged.h5", damaged)));
  CHECK(printed == 0);
  H5Fclose(-1);
  CHECK(printed == 1);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  CHECK(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET | H5F_OBJ_GROUP) == 0);
}

TEST_CASE("an npz file's arrays are read as npy files are") {
  for (const char* name : {"stored.npz", "compressed.npz", "zip64.npz"}) {
    CHECK((mr::read_npz<float>(fixture(name), "cube") == counting({2, 3, 4})));
    CHECK((mr::read_npz<float>(fixture(name), "turned.npy") == counting({2, 3})));
    CHECK_FAILS(mr::FileError, "its arrays are cube, turned, words", mr::read_npz<float>(fixture(name), "x"));
    CHECK_FAILS(mr::FileError, "array words: it holds values of type", mr::read_npz<float>(fixture(name), "words"));
    CHECK_FAILS(mr::FileError, "over the limit", mr::read_npz<float>(fixture(name), "cube", {.max_bytes = 8}));
  }
  CHECK(mr::npz_arrays(fixture("stored.npz")) == std::vector<std::string>{"cube", "turned", "words"});
  CHECK_FAILS(mr::FileError, "KiB, which is over the limit",
              mr::read_npz<float>(fixture("compressed.npz"), "zeros", {.max_bytes = 1000}));
}

TEST_CASE("a damaged npz file is an error") {
  const test::ScratchFolder folder;
  std::string contents = contents_of("stored.npz");
  CHECK_FAILS(mr::FileError, "cut short", mr::read_npz<float>(folder.write("x.npz", contents.substr(0, 600)), "cube"));
  contents[contents.find("NUMPY") + 200] ^= 1;
  CHECK_FAILS(mr::FileError, "CRC error", mr::read_npz<float>(folder.write("x.npz", contents), "cube"));
}

}  // namespace
}  // namespace array_tests
