#pragma once

#include <cstdint>
#include <millrace/io/audio/containers.hpp>
#include <millrace/io/csv.hpp>
#include <millrace/io/idx.hpp>
#include <millrace/io/image/bmp.hpp>
#include <millrace/io/image/pnm.hpp>
#include <millrace/io/npy.hpp>
#include <millrace/io/pack_format.hpp>
#include <millrace/io/safetensors.hpp>
#include <millrace/io/tensor_file.hpp>
#include <string>
#include <vector>

#include "fuzz/parser.hpp"

// The parsers that need no library. The property tests and the fuzzer share this list.
namespace fuzz {

inline std::string wav() {
  const std::string format = "\1\0\1\0"s + test::little(8000, 4) + test::little(16000, 4) + "\2\0\x10\0"s;
  return "RIFF" + test::little(76, 4) + "WAVEfmt " + test::little(16, 4) + format + "data" + test::little(40, 4) +
         std::string(40, 'a');
}

inline std::string ogg_page(char flags) {
  std::string page = "OggS\0"s + flags + std::string(20, '\0') + "\2\3\1abcd";
  return page.replace(22, 4, test::little(detail::ogg_checksum(page), 4));
}

inline std::vector<Parser> parsers() {
  static const std::filesystem::path file = "file";
  static const mr::ImageOptions small{.max_bytes = 1U << 20U};
  const auto values = test::noise({2, 3});
  const std::string palette = "\1\2\3\0\4\5\6\0"s;
  const std::string pack = written([&](const auto& path) {
    detail::PackWriter writer(path, {"Tensor<float32>", "int32", {"a", "b"}});
    const detail::PackedPart input{values.shape(), std::as_bytes(std::span(values))};
    const detail::PackedPart target{{}, input.values.first(4)};
    for (int i = 0; i < 2; ++i) writer.add({"name", 1, {input}, {target}});
    writer.commit();
  });
  const std::string tuples = written([&](const auto& path) {
    detail::PackWriter writer(path, {"tuple<Tensor<float32>, int32>", "tuple<int32, Tensor<float32>>", {}});
    const detail::PackedPart tensor{values.shape(), std::as_bytes(std::span(values))};
    const detail::PackedPart number{{}, tensor.values.first(4)};
    detail::PackedSample sample{"name", 1, {tensor}, {number}};
    sample.inputs.push_back(number);
    sample.targets.push_back(tensor);
    writer.add(sample);
    writer.commit();
  });
  const std::string tensors = written(
      [&](const auto& path) { detail::write_safetensors(path, {detail::stored_tensor("w", values)}, {{"k", "v"}}); });
  const std::string counts = R"({"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]},)"
                             R"("b":{"dtype":"BOOL","shape":[],"data_offsets":[4,5]}})";

  return {{"bmp",
           [](detail::Bytes bytes) { detail::decode_bmp({bytes, file, small}); },
           {test::bmp(2, 2, 24, 0, "", "abcdef..ghijkl.."), test::bmp(9, -1, 1, 0, palette, "ab.."),
            test::bmp(5, 2, 4, 2, palette, "\2\x10\0\3\x01\x10\0\0\0\2\1\0\3\x11\0\1"s),
            test::bmp(2, 1, 16, 3, test::little(0xF800, 4) + test::little(0x7E0, 4) + test::little(0x1F, 4), "abcd")}},
          {"pnm",
           [](detail::Bytes bytes) {
             if (bytes.size() < 3 || bytes[1] < std::byte{'1'} || bytes[1] > std::byte{'6'})
               throw mr::FileError(file, "not PNM");
             detail::decode_pnm({bytes, file, small});
           },
           {"P1 2 2 10\n01", "P2\n# note\n2 1 15 3 15", "P4 9 1\nab", "P6 1 1 65535\nabcdef"}},
          {"npy",
           [](detail::Bytes bytes) { detail::NpyFile(bytes, file).decode<float>(small.max_bytes); },
           {test::npy("'>i2'", "True", "(2, 1, 3)", "abcdefghijkl"), test::npy("'<f2'", "False", "(2,)", "abcd")}},
          {"idx",
           [](detail::Bytes bytes) { detail::decode_idx<int>(bytes, file); },
           {test::idx(0x0B, {2, 3}, "abcdefghijkl")}},
          {"csv",
           [](detail::Bytes bytes) {
             mr::Tensor<std::int64_t> table;
             const mr::CsvOptions by_name{.columns = {"y"}, .footer_rows = 1};
             const bool has_name = detail::as_text(bytes).starts_with('#');
             detail::decode_csv(bytes, file, has_name ? by_name : mr::CsvOptions{}, detail::CsvDestination(table));
           },
           {"A title\r\n\"x\";y\r\n1.000,0;\"2\"\r\n-3;4e2\r\n", "sep=,\n1,2\n3,4",
            "# R\n\"x\" \"y\"\n\"1\" \"a \\\"b\" 17e17\n\"2\" NA 3\n"}},
          {"pack",
           [](detail::Bytes bytes) {
             const detail::PackReader reader(bytes, file);
             for (std::size_t i = 0; i < 2 * reader.size(); ++i) {  // first as one who has forged the checksums
               const detail::PackedSample sample = reader.sample(i / 2, i % 2 == 1);
               for (const detail::PackedPart& part : sample.inputs)
                 detail::decode_numbers<float, float>(part.values, part.shape, std::endian::little, file);
             }
           },
           {pack, tuples}},
          {"safetensors",
           [](detail::Bytes bytes) {
             const detail::SafetensorsFile parsed({bytes.begin(), bytes.end()}, file);
             for (const detail::StoredTensor& stored : parsed.tensors()) detail::decode_tensor<float>(stored, file);
           },
           {tensors}},
          {"tensor_file",  // which also recognises other formats by a file's first bytes
           [](detail::Bytes bytes) {
             const mr::TensorFile parsed(on_disk(bytes));
             for (const std::string& name : parsed.names()) parsed.read<int>(name);
           },
           {test::little(counts.size(), 8) + counts + "abcd\1"}},
          {"sound_containers",
           [](detail::Bytes bytes) { detail::check_container(detail::without_id3_tags(bytes), file); },
           {wav(), "ID3\3\0\0\0\0\0\2ab"s + wav(), ogg_page(2) + ogg_page(4),
            "FORM....AIFFCOMM" + test::big(2, 4) + "abSSND" + test::big(40, 4) + std::string(40, 'a')}}};
}

}  // namespace fuzz
