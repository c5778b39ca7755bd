#include <millrace/image.hpp>

#include "fuzz/parsers.hpp"
#include "fuzz/text_parsers.hpp"
#include "support/tiffs.hpp"

namespace damage_tests {

namespace {

/// Cuts the file short, or changes a few of its bytes, many times. Each result must load or be a `FileError`.
void survive_damage(const std::string& file, unsigned trials, const auto& parse) {
  const fuzz::NoWarnings quiet;
  CHECK_NOTHROW(parse(test::bytes_of(file)));
  unsigned refused = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    mr::Random random(seed);
    std::string damaged = file.substr(0, random.chance(0.3) ? random.bits() % file.size() : file.size());
    for (mr::Index changes = random.integer(0, 3); changes > 0 && !damaged.empty(); --changes) {
      damaged[random.bits() % damaged.size()] =
          static_cast<char>(random.chance(0.5) ? random.integer('0', '9') : random.integer(0, 255));
    }
    try {
      parse(test::bytes_of(damaged));
    } catch (const mr::FileError&) {
      ++refused;
    }
  }
  CHECK(refused > trials / 10);
}

}  // namespace

TEST_CASE("each parser reads a damaged file or refuses it") {
  for (const auto& [parsers, trials] : {std::pair(fuzz::parsers(), 1000U), {fuzz::text_parsers(), 200U}}) {
    for (const fuzz::Parser& parser : parsers) {
      INFO(parser.name);
      for (const std::string& example : parser.examples) survive_damage(example, trials, parser.parse);
    }
  }
}

TEST_CASE("an empty array's other extents must be countable") {
  const std::string file =
      std::string("\0\0\x08\3", 4) + test::big(0xFF000000, 4) + test::big(0xFF000000, 4) + test::big(0, 4);
  CHECK_THROWS_AS(mr::detail::decode_idx<int>(test::bytes_of(file), "file"), mr::FileError);
}

TEST_CASE("JSON that is nested without end is refused") {
  CHECK_FAILS(mr::FileError, "nested too deeply",
              mr::detail::parse_json(std::string(100'000, '['), "file", "its header"));
}

TEST_CASE("the codecs' errors become exceptions") {
  const auto decode = [](mr::detail::Bytes bytes) { mr::decode_image(bytes, {.max_bytes = 1U << 20U}); };
  survive_damage(fuzz::written([](const auto& file) { mr::write_png(test::picture(9, 7), file); }), 300, decode);
  survive_damage(fuzz::written([](const auto& file) { mr::write_jpeg(test::picture(19, 17), file); }), 300, decode);
  const test::TiffPage page(test::picture<std::int16_t>(3, 1, 1));
  for (const char* description :
       {"ImageJ=1\nimages=2\nchannels=2", R"({"shape": [2, 3, 1]})",
        R"(<OME DimensionOrder="XYZCT" SizeC="2" SizeZ="1"><TiffData FirstC="1" IFD="1"/>)"}) {
    survive_damage(test::tiff({test::TiffPage(test::picture<std::int16_t>(3, 1, 1), {}, description), page}), 300,
                   decode);
  }
}

}  // namespace damage_tests
