#include <millrace/data.hpp>
#include <optional>
#include <vector>

#include "support/checks.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"

namespace open_files_tests {

namespace {

auto numbered(int count) {
  std::vector<int> labels(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) labels[static_cast<std::size_t>(i)] = i;
  return mr::arrays(test::noise({count, 2000}), labels);
}

auto first_bytes(const std::filesystem::path& file) {
  return mr::record_file(file, 5000, [](std::span<const std::byte> record) {
    return mr::Sample{mr::Tensor<float>({1}), std::to_integer<int>(record[0])};
  });
}

}  // namespace

#if !defined(_WIN32)
TEST_CASE("a pack or a record file that is overwritten by a shorter one while it is open gives an error") {
  const test::ScratchFolder folder;
  const auto packed = mr::pack(numbered(20), folder / "all.pack");
  mr::pack(numbered(2), folder / "few.pack");
  folder.write("all.pack", folder.read("few.pack"));
  const auto records = first_bytes(folder.write("records", std::string(100'000, 'a')));
  folder.write("records", std::string(10'000, 'b'));

  for (const std::size_t index : {0U, 19U}) {
    CHECK_FAILS(mr::FileError, "all.pack: it was overwritten or cut short while it was open", packed.read(index));
    CHECK_FAILS(mr::FileError, "cut short while it was open", packed.label(index));
    CHECK_FAILS(mr::FileError, "cut short while it was open", packed.group(index));
    CHECK_FAILS(mr::FileError, "records: it was overwritten or cut short while it was open", records.read(index));
  }
}

TEST_CASE("an open pack outlasts its file's replacement, and an open record file may grow") {
  const test::ScratchFolder folder;
  const auto packed = mr::pack(numbered(20), folder / "all.pack");
  mr::pack(numbered(2), folder / "all.pack");
  CHECK(packed.read(19).input == numbered(20).read(19).input);
  CHECK(packed.label(19) == 19);
  CHECK(packed.group(19) == 19);

  const auto records = first_bytes(folder.write("records", std::string(10'000, 'a')));
  std::filesystem::resize_file(folder / "records", 20'000);
  CHECK(records.read(1).target == 'a');
}
#endif

TEST_CASE("more packs can be open than a process usually has descriptors") {
  const test::ScratchFolder folder;
  std::vector packs{mr::pack(numbered(3), folder / "shard.pack")};
  while (packs.size() < 1100) packs.emplace_back(folder / "shard.pack");
  CHECK(packs.back().read(2).input == packs.front().read(2).input);
  CHECK(packs.back().label(2) == 2);
}

#if defined(__linux__)
TEST_CASE("a forked child can destroy its parent's loader, and is told why it cannot read from it") {
  using Loader = mr::Loader<decltype(numbered(0))>;
  std::optional<Loader> loader(std::in_place, numbered(20), mr::LoaderOptions{.batch_size = 2, .threads = 3});
  const auto batches = [&] {
    int count = 0;
    for ([[maybe_unused]] const auto& batch : loader->epoch(0)) ++count;
    return count;
  };
  CHECK(batches() == 10);
  CHECK(test::holds_in_child([&] {
    const bool told = test::failure_of(batches) == doctest::Contains("make a new loader after a fork");
    loader.reset();
    return told;
  }));
  CHECK(batches() == 10);
}
#endif

}  // namespace open_files_tests
