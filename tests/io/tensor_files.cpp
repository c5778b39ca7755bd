#include <cstdint>
#include <limits>
#include <millrace/io/tensor_file.hpp>

#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"

namespace tensor_files_tests {

namespace {

using namespace std::string_literals;

std::string entry(const std::string& name, const std::string& type, const std::string& shape, std::size_t begin,
                  std::size_t end) {
  return mr::detail::text('"', name, R"(":{"dtype":")", type, R"(","shape":[)", shape, R"(],"data_offsets":[)", begin,
                          ',', end, "]}");
}

mr::TensorFile opened(const std::string& contents) {
  const test::ScratchFolder folder;
  return mr::TensorFile(folder.write("file", contents));
}

template <class T>
T scalar(const std::string& type, const std::string& bytes) {
  return opened(test::safetensors('{' + entry("x", type, "", 0, bytes.size()) + '}', bytes)).read<T>("x")[0];
}

}  // namespace

TEST_CASE("a tensor file gives integers and booleans exactly, or says that they do not fit") {
  for (const int size : {1, 2, 4, 8}) {
    const std::string ones = test::little(std::numeric_limits<std::uint64_t>::max(), size);
    CHECK(scalar<int>('I' + std::to_string(8 * size), ones) == -1);
    CHECK(scalar<std::uint64_t>('U' + std::to_string(8 * size), ones) ==
          std::numeric_limits<std::uint64_t>::max() >> (64 - 8 * size));
  }
  CHECK(scalar<std::int64_t>("I64", test::little(9'007'199'254'740'993, 8)) == 9'007'199'254'740'993);
  CHECK(scalar<float>("I64", test::little(7, 8)) == 7);
  CHECK(scalar<bool>("BOOL", "\1"));
  CHECK(scalar<int>("F32", test::little(0x40400000, 4)) == 3);
  CHECK_FAILS(mr::FileError, "the int16 value 256, which does not fit in uint8", scalar<std::uint8_t>("I16", "\0\1"s));
  CHECK_FAILS(mr::FileError, "value 1.5, which does not fit", scalar<int>("F32", test::little(0x3FC00000, 4)));
  CHECK_FAILS(mr::FileError, "its tensor x holds F8_E4M3", scalar<float>("F8_E4M3", "a"));
}

TEST_CASE("a header must agree with the bytes that follow it") {
  const auto open = [](const std::string& entries) { opened(test::safetensors('{' + entries + '}', "12345678")); };
  CHECK_FAILS(mr::FileError, "it claims 16000x16000 values of F32 for x, but the file holds 8 bytes",
              open(entry("x", "F32", "16000,16000", 0, 8)));
  CHECK_FAILS(mr::FileError, "it claims 4294967296x4294967296 values",
              open(entry("x", "U8", "4294967296,4294967296", 0, 8)));
  CHECK_FAILS(mr::FileError, "it is cut short: x ends at byte 1000000000",
              open(entry("x", "U8", "1000000000", 0, 1'000'000'000)));
  CHECK_FAILS(mr::FileError, "tensors overlap",
              open(entry("x", "F32", "1", 0, 4) + ',' + entry("y", "F32", "1", 0, 4)));
  CHECK_FAILS(mr::FileError, "two tensors named x",
              open(entry("x", "F32", "1", 0, 4) + ',' + entry("x", "F32", "1", 4, 8)));
  CHECK_NOTHROW(open(entry("y", "F32", "1", 4, 8) + ',' + entry("none", "F32", "0,9", 4, 4) + ',' +
                     entry("x", "F32", "1", 0, 4)));
}

TEST_CASE("a huge header is refused by its length or its number of values, before it is parsed") {
  const test::ScratchFolder folder;
  const auto file = folder.write("huge", test::little(40'000'000, 8) + '{');
  std::filesystem::resize_file(file, 40'000'008);
  CHECK_FAILS(mr::FileError, "its header of 38.1 MiB is over the limit of 32.0 MiB", mr::TensorFile(file));
  std::filesystem::resize_file(file, 41'000'008);
  CHECK(mr::detail::fault_at_start(file).empty());

  CHECK_FAILS(mr::FileError, "its header has 2000003 JSON values, which is over the limit of 1048576",
              opened(test::safetensors(R"({"x":[)" + std::string(2'000'000, ',') + "]}")));
  const std::string note = "\\\"" + std::string(2'000'000, ',');
  CHECK(opened(test::safetensors(R"({"__metadata__":{"note":")" + note + "\"}}")).metadata("note").size() == 2'000'001);
}

TEST_CASE("a file in another format is named, with the cure") {
  const auto zip = [](const std::string& member) { return "PK\3\4" + std::string(26, '\0') + member; };
  const std::vector<std::pair<std::string, const char*>> cases{
      {zip("weights.npy"), "a NumPy .npz archive; convert it in Python with safetensors.numpy.save_file"},
      {zip("archive/data.pkl"), "such as torch.save writes (.pt or .pth); convert it"},
      {zip("model.safetensors"), "a ZIP archive; unzip it"},
      {"\x80\x02\x8A\x0Al\xFC\x9C", "a Python pickle, such as the .pt or .pth of an older torch.save"},
      {"\x1F\x8B\x08", "compressed with gzip; unpack it first"},
      {"\xFD\x37zXZ", "compressed with xz"},
      {test::npy("'<f4'", "False", "(0,)", ""), "a NumPy .npy array; use read_npy"},
      {"\x89HDF\r\n", "an HDF5 file"},
      {"\x08\x08\x12\x08Millrace", "an ONNX model"},
      {"version https://git-lfs", "git lfs pull"},
      {"<!DOCTYPE html>", "a web page"}};
  for (const auto& [start, message] : cases) CHECK_FAILS(mr::FileError, message, opened(start + std::string(20, '\0')));

  for (const std::size_t length : {0x8B1FU, 0x0280U, 0x7BU}) {  // as gzip, a pickle and JSON start
    const std::string file = test::safetensors("{}" + std::string(length - 2, ' '));
    CHECK(opened(file).names().empty());
    CHECK_FAILS(mr::FileError, "it is cut short, inside its header", opened(file.substr(0, 50)));
  }
}

}  // namespace tensor_files_tests
