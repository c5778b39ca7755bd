// Samples whose input or target is a tuple, through the views, the loader and packs.

#include <millrace/data.hpp>

#include "support/checks.hpp"
#include "support/scratch_folder.hpp"

namespace tuple_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

/// Two equal pictures and a number, with a class and a mask that equals the pictures.
auto scenes() {
  const auto pictures = detail::converted<std::uint8_t>(test::labels({6, 4, 6, 1}, 200));
  const auto classes = detail::Items(std::vector{0, 1, 0, 1, 1, 1}, {"a", "b"});
  return combine(zip(items(test::noise({6, 6})), items(pictures), items(pictures)),
                 zip(classes, items(detail::converted<std::int16_t>(pictures))));
}

bool is_aligned(const auto& sample) {
  const auto& [numbers, left, right] = sample.input;
  return left == right && detail::converted<std::int16_t>(left) == std::get<1>(sample.target);
}

struct Stacked {
  static std::size_t size() { return 4; }
  static Sample<std::tuple<float, int>, int> read(std::size_t /*index*/) { return {}; }

  static auto read_batch(const std::vector<std::size_t>& indices) {
    return Sample{std::tuple(Tensor<float>({indices.size()}, 1), Tensor<int>({indices.size()}, 2)),
                  Tensor<int>({indices.size()}, 3)};
  }
};

}  // namespace

TEST_CASE("a loader stacks each part, maps the first target's classes, and names a part of another shape") {
  const auto data = scenes() | cache();
  CHECK(count_each_label(data) == std::vector<LabelCount>{{"a", 2}, {"b", 4}});
  Loader loader(data, {.batch_size = 4, .shuffle = Shuffle::never, .class_names = {"b", "a"}});
  for (const auto& batch : loader.epoch(0)) {
    CHECK(slice(std::get<2>(batch.inputs), 1) == std::get<2>(data.read(batch.indices[1]).input));
    CHECK(std::get<0>(batch.targets)[1] == 0);
    CHECK(std::get<1>(batch.targets).shape() == Shape{batch.size(), 4, 6, 1});
  }
  Loader stacked(Stacked{}, {.batch_size = 3});
  CHECK(std::get<1>(stacked.epoch(0).begin()->inputs) == Tensor<int>({3}, 2));

  const auto ragged =
      combine(zip(items(std::vector{1, 2}), items(std::vector{Tensor<float>({1, 2}), Tensor<float>({1, 3}, NAN)})),
              items(std::vector{0, 0}));
  Loader uneven(ragged, {.shuffle = Shuffle::never});
  CHECK_FAILS(DataError, "sample 1 has input 1 of shape 1x3, but sample 0 in the same batch has 1x2",
              uneven.epoch(0).begin());
  CHECK(check_datastore(ragged).bad.at(0).index == 1);
  CHECK_FAILS(DataError, "cannot zip a datastore of 2 items with one of 1",
              zip(items(std::vector{1, 2}), items(std::vector{1})));
}

TEST_CASE("geometric steps move all the pictures and masks together, and leave the numbers alone") {
  const auto data = scenes();
  const auto check = [&](const auto& view, const Shape& shape) {
    bool moved = false;
    for (std::size_t i = 0; i < view.size(); ++i) {
      const auto sample = read_item(view, i);
      const auto original = data.read(sample_group(view, i));
      CHECK(is_aligned(sample));
      CHECK(std::get<1>(sample.input).shape() == shape);
      CHECK(std::get<0>(sample.input) == std::get<0>(original.input));
      moved = moved || std::get<1>(sample.input) != std::get<1>(original.input);
    }
    CHECK(moved);
  };
  check(data | augment({.flip_x = true, .flip_y = true}), {4, 6, 1});
  check(data | random_crop(2, 3), {2, 3, 1});
  check(data | random_patches(3, 3, {.per_image = 2}), {3, 3, 1});

  const auto [small, large] = std::tuple(Tensor<float>({2, 2, 1}), Tensor<float>({9, 7, 3})) | resize(4, 4);
  CHECK((small.shape() == Shape{4, 4, 1} && large.shape() == Shape{4, 4, 3}));
  const auto halved = (data | on_input<2>(cast<float>(0.5))).read(0).input;
  CHECK(2 * std::get<2>(halved)[5] == std::get<1>(halved)[5]);
}

TEST_CASE("a map moves with its photo, a signal does not, and inputs that cannot move together are refused") {
  const auto one = [](const Tensor<float>& part) { return items(std::vector(8, part)); };
  const Tensor<float> photo = test::noise({4, 4, 1});
  const Tensor<float> map({4, 4}, std::span(photo));
  const Tensor<float> signal = test::noise({5, 3});
  const auto check = [&](const auto& view) {
    for (std::size_t i = 0; i < view.size(); ++i) {
      const auto [moved, its_map, same] = read_item(view, i);
      CHECK(std::ranges::equal(moved, its_map));
      CHECK(same == signal);
    }
  };
  check(zip(one(photo), one(map), one(signal)) | augment({.flip_x = true}));
  check(zip(one(photo), one(map), one(signal)) | random_patches(2, 2));
  CHECK_FAILS(Error, "cannot move them together",
              read_item(zip(one(photo), one(Tensor<float>({8, 8, 1}))) | random_crop(2, 2), 0));
  CHECK_FAILS(Error, "cannot tell which is the signal",
              read_item(zip(one(Tensor<float>({8})), one(Tensor<float>({3}))) | augment({.flip_x = true}), 0));
}

TEST_CASE("a pack holds tuples, and refuses to be opened for other parts") {
  const test::ScratchFolder folder;
  const auto data = scenes();
  const auto packed = pack(data, folder / "scenes");
  for (std::size_t i = 0; i < data.size(); ++i)
    CHECK((packed.read(i).input == data.read(i).input && packed.read(i).target == data.read(i).target));
  CHECK(count_each_label(packed) == count_each_label(data));
  CHECK_FAILS(
      FileError,
      "it holds samples of tuple<Tensor<float32>, Tensor<uint8>, Tensor<uint8>> and tuple<int32, Tensor<int16>>",
      Pack<Tensor<float>, int>(folder / "scenes"));
}

}  // namespace tuple_tests
