// MAT files of each version.
#include <zlib.h>

#include <vector>

#include "arrays/fixtures.hpp"
#include "support/files.hpp"

namespace array_tests {
namespace {

using mr::FileError, mr::read_mat, mr::read_mat_cells, mr::Tensor;

void for_each_version(const auto& check) {
  for (const std::string name : {"v6.mat", "v7.mat", "v73.mat"}) {
    CAPTURE(name);
    check(fixture(name));
  }
}

// Pieces of a big-endian version 5 file.
std::string element(std::uint64_t type, const std::string& contents) {
  return test::big(type, 4) + test::big(contents.size(), 4) + contents + std::string(-contents.size() % 8, '\0');
}

std::string flags_of(std::uint64_t type) { return element(MAT_T_UINT32, test::big(type << 32U, 8)); }

std::string matrix(std::uint64_t type, std::uint64_t rows, std::uint64_t columns, const std::string& name,
                   const std::string& contents) {
  return element(MAT_T_MATRIX, flags_of(type) + element(MAT_T_INT32, test::big(rows, 4) + test::big(columns, 4)) +
                                   element(MAT_T_INT8, name) + contents);
}

std::string object(const std::string& name, const std::string& type) {
  return element(MAT_T_MATRIX, flags_of(MAT_C_OPAQUE) + element(MAT_T_INT8, name) + element(MAT_T_INT8, "MCOS") +
                                   element(MAT_T_INT8, type) + element(MAT_T_MATRIX, ""));
}

std::string compressed(const std::string& variable) {
  std::string packed(compressBound(variable.size()), '\0');
  uLongf size = packed.size();
  REQUIRE(compress2(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(variable.data()),
                    variable.size(), Z_NO_COMPRESSION) == Z_OK);
  return test::big(MAT_T_COMPRESSED, 4) + test::big(size, 4) + packed.substr(0, size);
}

std::string mat_file(const std::string& variables) {
  return "MATLAB 5.0" + std::string(114, ' ') + test::big(0x100, 2) + "MI" + variables;
}

std::string two_shorts() { return element(MAT_T_INT16, test::big(300, 2) + test::big(0xFFFE, 2)); }

TEST_CASE("a MAT file's arrays have MATLAB's axes and exact values") {
  for_each_version([](const std::filesystem::path& file) {
    CHECK((read_mat<float>(file, "cube") == counting({2, 3, 4})));
    CHECK((read_mat<std::int64_t>(file, "large") == large_integers()));
    CHECK((read_mat<bool>(file, "flags") == Tensor<bool>({1, 3}, {true, false, true})));
    CHECK((read_mat<double>(file, "half") == Tensor<double>({1, 1}, 0.5)));
    CHECK(read_mat<int>(file, "nothing").shape() == mr::Shape{0, 3});
    CHECK_FAILS(FileError, "variable half: it holds the float32 value 0.5", read_mat<int>(file, "half"));
    CHECK_FAILS(FileError, "does not fit in int32", read_mat<int>(file, "large"));
  });
  CHECK((read_mat<float>(fixture("v4.mat"), "grid") == counting({2, 3})));
}

TEST_CASE("big-endian MAT files are read, also where they store doubles as integers") {
  const test::ScratchFolder folder;
  const std::string variable = matrix(MAT_C_DOUBLE, 1, 2, "x", two_shorts());
  const std::string v4 =
      test::big(1030, 4) + test::big(1, 4) + test::big(2, 4) + test::big(2, 8) + 'x' + '\0' + two_shorts().substr(8, 4);
  for (const std::string& contents : {mat_file(variable), mat_file(compressed(variable)), v4})
    CHECK((read_mat<int>(folder.write("x.mat", contents), "x") == Tensor<int>({1, 2}, {300, -2})));
}

TEST_CASE("fields and cells are named in MATLAB's syntax") {
  for_each_version([](const std::filesystem::path& file) {
    const auto read = [&](const char* name) { return read_mat<float>(file, name); };
    CHECK((read("s.inner.x") == counting({2, 3})));
    CHECK((read("trials(2).x") == counting({4, 2})));
    CHECK((read("sequences{2}") == counting({2, 5})));
    CHECK((read("sequences{1, 2}") == counting({2, 4})));
    CHECK_FAILS(FileError, "variable s: it has no field \"outer\"; its fields are inner, note", read("s.outer"));
    CHECK_FAILS(FileError, "name a field, as in s.inner", read("s"));
    CHECK_FAILS(FileError, "name one element, as in trials(1)", read("trials.x"));
    CHECK_FAILS(FileError, "read_mat_cells", read("sequences"));
    CHECK_FAILS(FileError, "it is 2x2, so it has no element 0; subscripts count from 1", read("sequences{0}"));
    CHECK_FAILS(FileError, "no element 3,1", read("sequences{3,1}"));
    CHECK_FAILS(FileError, "has no fields or cells", read("cube(1)"));
    for (const char* name : {"sequences{1", "sequences{}", "sequences{1}x", "sequences{1,}"})
      CHECK_FAILS(FileError, "does not name a value", read(name));
  });
}

TEST_CASE("a cell array, or a field of a struct array, is a list of tensors") {
  for_each_version([](const std::filesystem::path& file) {
    const std::vector sequences{counting({2, 3}), counting({2, 5}), counting({2, 4}), counting({2, 2})};
    CHECK((read_mat_cells<float>(file, "sequences") == sequences));
    CHECK((read_mat_cells<float>(file, "sequences{:}") == sequences));
    CHECK((read_mat_cells<float>(file, "trials.x") == std::vector{counting({3, 2}), counting({4, 2})}));
    CHECK_FAILS(FileError, "not a cell array; read it with read_mat", read_mat_cells<float>(file, "cube"));
    CHECK_FAILS(FileError, "the arrays are over the limit",
                read_mat_cells<float>(file, "sequences", {.max_bytes = 90}));
  });
}

TEST_CASE("a missing variable lists the others, and a pattern must match one") {
  CHECK(mr::mat_variables(fixture("v4.mat")) == std::vector<std::string>{"wave", "grid"});
  CHECK(mr::mat_variables(fixture("v73.mat")).front() == "cube");
  for_each_version([](const std::filesystem::path& file) {
    CHECK_FAILS(FileError, ".mat: it has no variable \"Cube\"; its variables are cube, ",
                read_mat<float>(file, "Cube"));
    CHECK((read_mat<float>(file, "*u*b*") == counting({2, 3, 4})));
    CHECK((read_mat<float>(file, "s.in*.x") == counting({2, 3})));
    CHECK_FAILS(FileError, "must match one variable, but it matches s, sequences", read_mat<float>(file, "s*"));
    CHECK_FAILS(FileError, "it has no variable", read_mat<float>(file, "cub*be"));
  });
}

TEST_CASE("what is not a plain array is refused by name, with how to save it") {
  for_each_version([](const std::filesystem::path& file) {
    CHECK_FAILS(FileError, "save real(wave) and imag(wave)", read_mat<float>(file, "wave"));
    CHECK_FAILS(FileError, "save full(thin)", read_mat<float>(file, "thin"));
    CHECK_FAILS(FileError, "variable s.note: it is a MATLAB char array", read_mat<float>(file, "s.note"));
  });
  CHECK_FAILS(FileError, "MATLAB complex array", read_mat<float>(fixture("v4.mat"), "wave"));
  CHECK_FAILS(FileError, "save table2array(readings)", read_mat<float>(fixture("v73.mat"), "readings.level"));

  const test::ScratchFolder folder;
  const std::string mixed =
      matrix(MAT_C_CELL, 1, 3, "c",
             object("", "Sensor") + element(MAT_T_MATRIX, "") + matrix(MAT_C_INT16, 2, 1, "", two_shorts()));
  for (const std::string& variables :
       {object("t", "table") + mixed, compressed(object("t", "table")) + compressed(mixed)}) {
    const auto file = folder.write("objects.mat", mat_file(variables));
    CHECK(mr::mat_variables(file) == std::vector<std::string>{"t", "c"});
    CHECK_FAILS(FileError, "variable t: it is a MATLAB table", read_mat<float>(file, "t"));
    CHECK_FAILS(FileError, "it is a MATLAB object of class Sensor", read_mat<float>(file, "c{1}"));
    CHECK(read_mat<int>(file, "c{2}").shape() == mr::Shape{0, 0});
    CHECK((read_mat<int>(file, "c{3}") == Tensor<int>({2, 1}, {300, -2})));
  }
}

TEST_CASE("a MAT header past the limit is refused, at any depth") {
  for_each_version([](const std::filesystem::path& file) {
    CHECK_FAILS(FileError, "claims 2x3x4 values, which is over", read_mat<float>(file, "cube", {.max_bytes = 100}));
  });
  const test::ScratchFolder folder;
  const auto read = [&](const std::string& variables) {
    return read_mat<float>(folder.write("x.mat", mat_file(variables)), "x");
  };
  const std::string vast = matrix(MAT_C_DOUBLE, 1'000'000, 1'000'000, "x", two_shorts());
  CHECK_FAILS(FileError, "raise max_bytes", read(vast));
  CHECK_FAILS(FileError, "raise max_bytes", read(compressed(matrix(MAT_C_CELL, 1, 1, "x", vast))));
  CHECK_FAILS(FileError, "raise max_bytes", read(matrix(MAT_C_CELL, 40'000, 40'000, "x", "")));
  std::string nested = element(MAT_T_MATRIX, "");
  for (int level = 0; level < 100; ++level) nested = matrix(MAT_C_CELL, 1, 1, "x", nested);
  CHECK_FAILS(FileError, "nested more than 64 deep", read(nested));
}

TEST_CASE("a damaged MAT file is an error, and never other values") {
  const test::ScratchFolder folder;
  const auto read = [&](const std::string& contents, const char* name) {
    return read_mat<float>(folder.write("x.mat", contents), name);
  };
  for (const char* name : {"v4.mat", "v6.mat", "v7.mat", "v73.mat"}) {
    const std::string whole = contents_of(name);
    for (const std::size_t size : {whole.size() - 1, whole.size() / 2 + 1, std::size_t{30}})
      CHECK_FAILS(FileError, "cut short", read(whole.substr(0, size), "cube"));
  }
  const std::string good = matrix(MAT_C_DOUBLE, 1, 2, "y", two_shorts());
  CHECK_FAILS(FileError, "claims 1x9 values, but 4 bytes follow",
              read(mat_file(matrix(MAT_C_DOUBLE, 1, 9, "x", two_shorts()) + good), "x"));
  std::string changed = mat_file(compressed(good));
  changed[changed.size() - 10] ^= 1;
  CHECK_FAILS(FileError, "its compressed data is damaged", read(changed, "y"));
  std::string emptied = mat_file(compressed(good));
  emptied[emptied.find(test::big(1, 4) + test::big(2, 4)) + 3] = 0;
  CHECK_FAILS(FileError, "its compressed data is damaged", read(emptied, "y"));
}

TEST_CASE("a file of another format is named, with its reader") {
  const test::ScratchFolder folder;
  const auto read = [&](const std::string& contents) { return read_mat<float>(folder.write("x.mat", contents), "x"); };
  CHECK_FAILS(FileError, "read it with read_hdf5", read(contents_of("plain.h5")));
  CHECK_FAILS(FileError, "read_npz", read(contents_of("stored.npz")));
  CHECK_FAILS(FileError, "save -v7", read("# Created by Octave 8.4.0\n"));
  CHECK_FAILS(FileError, "read it with read_csv", read("   1.0000000e+00   2.0000000e+00\n"));
  CHECK_FAILS(FileError, "it is empty", read(""));
  CHECK_FAILS(FileError, "cannot open it", read_mat<float>(folder / "none.mat", "x"));
  CHECK_FAILS(FileError, "read it with read_mat", mr::read_hdf5<float>(fixture("v7.mat"), "cube"));
  CHECK_FAILS(FileError, "read it with read_hdf5", mr::read_npz<float>(fixture("plain.h5"), "x"));
}

}  // namespace
}  // namespace array_tests
