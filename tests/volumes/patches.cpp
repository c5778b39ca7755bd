#include <map>
#include <millrace/data/on_device/movable_views.hpp>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/views/patches.hpp>
#include <set>
#include <vector>

#include "support/stores.hpp"

namespace volume_patches_tests {

using Floats = mr::Tensor<float>;
using Mask = mr::Tensor<std::int16_t>;
using mr::Index;
using mr::Shape;

namespace {

template <class T>
mr::Tensor<T> counting(const Shape& shape) {
  mr::Tensor<T> tensor(shape);
  std::iota(tensor.begin(), tensor.end(), T{0});
  return tensor;
}

/// A mask, and an input whose values are their own places.
auto paired_with(const Mask& mask) {
  Shape shape = mask.shape();
  shape.push_back(1);
  return mr::arrays(std::vector{counting<float>(shape)}, std::vector{mask});
}

auto patch_at(const auto& patches, std::size_t index) { return patches.read(index, {.position = index}); }

/// How often each label is at the centre of a patch, whose sides are odd.
std::map<int, int> centre_labels(const auto& patches) {
  std::map<int, int> counts;
  for (std::size_t i = 0; i < patches.size(); ++i) {
    const Mask mask = patch_at(patches, i).target;
    ++counts[mask[mask.size() / 2]];
  }
  return counts;
}

}  // namespace

TEST_CASE("random patches of a volume reach every place, with their masks") {
  const auto patches = paired_with(counting<std::int16_t>({5, 4, 5})) | mr::random_patches(4, 4, 4, {.per_image = 60});
  std::set<int> corners;
  for (std::size_t i = 0; i < patches.size(); ++i) {
    const auto [input, mask] = patch_at(patches, i);
    CHECK(input.shape() == Shape{4, 4, 4, 1});
    CHECK(mask.shape() == Shape{4, 4, 4});
    CHECK(test::error_of(input, mask) == 0);
    corners.insert(mask[0]);
  }
  CHECK(corners == std::set{0, 1, 20, 21});
}

TEST_CASE("a volume that is smaller than its patch is padded with no label, or is an error") {
  const auto thin = paired_with(Mask({2, 6, 6}, 1));
  for (const double foreground : {0.0, 1.0}) {
    const Mask mask = patch_at(thin | mr::random_patches(4, 3, 3, {.pad = true, .foreground = foreground}), 0).target;
    CHECK(std::count(mask.begin(), mask.end(), 1) == 18);
    CHECK(std::count(mask.begin(), mask.end(), mr::no_label) == 18);
    CHECK_FAILS(mr::ShapeError, "set pad", patch_at(thin | mr::random_patches(4, 3, 3, {.foreground = foreground}), 0));
  }
  CHECK((thin | mr::grid_patches(4, 3, 3, {.pad = true})).size() == 4);
  CHECK_FAILS(mr::Error, "set pad", thin | mr::grid_patches(4, 3, 3));
  CHECK_FAILS(mr::Error, "is a volume", thin | mr::grid_patches(3, 3));
  CHECK_FAILS(mr::Error, "is a volume", patch_at(thin | mr::random_patches(3, 3), 0));
}

TEST_CASE("foreground patches are centred on each class equally often") {
  Mask mask({20, 21, 22});
  for (Index z = 3; z < 9; ++z) std::fill_n(&mask[(z * 21 + 5) * 22 + 4], 9, 1);
  mask[(15 * 21 + 17) * 22 + 2] = 7;
  mask[(12 * 21 + 12) * 22 + 12] = mr::no_label;
  auto counts = centre_labels(paired_with(mask) | mr::random_patches(3, 5, 3, {.per_image = 600, .foreground = 1}));
  CHECK(counts.size() == 2);
  CHECK(std::abs(counts[7] - 300) < 40);
  counts = centre_labels(paired_with(mask) | mr::random_patches(3, 5, 3, {.per_image = 600, .foreground = 1.0 / 3}));
  CHECK(std::abs(counts[1] + counts[7] - 200) < 40);
  counts = centre_labels(paired_with(mask) | mr::random_patches(3, 5, 3, {.fill = {.label = 7}, .foreground = 1}));
  CHECK(counts[1] == 32);
}

TEST_CASE("each voxel of a class can be a patch's centre, in a volume and in an image") {
  const std::set<int> marked{0, 1023, 1024, 1025, 3500, 4095};
  const auto centres = [&](const Shape& shape, const auto& step) {
    Mask mask(shape);
    for (const int place : marked) mask[place] = 1;
    const auto patches = paired_with(mask) | step;
    std::set<int> found;
    for (std::size_t i = 0; i < patches.size(); ++i) found.insert(static_cast<int>(patch_at(patches, i).input[0]));
    return found;
  };
  CHECK(centres({8, 16, 32}, mr::random_patches(1, 1, 1, {.per_image = 80, .foreground = 1})) == marked);
  CHECK(centres({32, 128}, mr::random_patches(1, 1, {.per_image = 80, .foreground = 1})) == marked);
}

TEST_CASE("a foreground patch at an edge stays inside, and a mask with no foreground gives uniform patches") {
  Mask mask({6, 6, 6});
  const auto uniform = paired_with(mask) | mr::random_patches(3, 3, 3);
  const auto favouring = paired_with(mask) | mr::random_patches(3, 3, 3, {.foreground = 1});
  for (std::size_t i = 0; i < 8; ++i) CHECK(patch_at(favouring, i).input[0] == patch_at(uniform, i).input[0]);
  mask[5] = 1;
  CHECK(patch_at(paired_with(mask) | mr::random_patches(3, 3, 3, {.foreground = 1}), 0).input[0] == 3);
}

TEST_CASE("a volume's mask may be a multiple of its size") {
  Mask mask({8, 8, 8});
  mask[(7 * 8 + 2) * 8 + 5] = 1;
  const auto pair = mr::arrays(std::vector{counting<float>({4, 4, 4, 1})}, std::vector{mask});
  const auto [input, target] = patch_at(pair | mr::random_patches(1, 1, 1, {.foreground = 1}), 0);
  CHECK(input[0] == (3 * 4 + 1) * 4 + 2);
  CHECK(target.shape() == Shape{2, 2, 2});
  CHECK(target[5] == 1);
}

TEST_CASE("foreground needs a mask and a share, and stays on the host") {
  const auto labelled = mr::arrays(std::vector{Floats({3, 3, 3, 1})}, std::vector{1});
  CHECK_FAILS(mr::Error, "no such target", labelled | mr::random_patches(2, 2, 2, {.foreground = 0.5}));
  CHECK_FAILS(mr::Error, "foreground is 33", mr::random_patches(2, 2, 2, {.foreground = 33}));

  const auto patches = paired_with(Mask({4, 4})) | mr::random_patches(2, 2, {.foreground = 0.5});
  std::vector<mr::detail::ChainStep> steps;
  mr::detail::ChainSplit<std::remove_const_t<decltype(patches)>, mr::detail::Handover::random_steps>::split(patches,
                                                                                                            steps);
  CHECK_FAILS(mr::DataError, "only on the host", mr::detail::DeviceChain(steps).plan({}, {4, 4, 1}, {4, 4}));
}

TEST_CASE("foreground patches do not depend on the threads") {
  Mask mask({9, 9, 9});
  for (std::size_t i = 0; i < mask.size(); i += 7) mask[i] = static_cast<std::int16_t>(i % 3);
  const auto labels_with = [&](int threads) {
    mr::Loader loader(paired_with(mask) | mr::random_patches(3, 3, 3, {.foreground = 0.5}),
                      {.batch_size = 4, .threads = threads});
    return test::targets_of(loader);
  };
  CHECK(labels_with(4) == labels_with(0));
}

TEST_CASE("a grid of patches covers every voxel, and stitches back to the volume") {
  const Mask mask = counting<std::int16_t>({5, 10, 7});
  for (const int stride : {0, 3}) {
    const auto patches = paired_with(mask) | mr::grid_patches(2, 4, 4, {.stride = stride});
    CHECK(patches.size() == 3 * 3 * 2);
    Mask stitched(mask.shape(), -1);
    for (std::size_t i = 0; i < patches.size(); ++i) {
      const auto& place = patches.place(i);
      const Mask patch = patches.read(i).target;
      for (Index k = 0; k < 32; ++k)
        stitched[((place.front + k / 16) * 10 + place.region.top + k / 4 % 4) * 7 + place.region.left + k % 4] =
            patch[k];
    }
    CHECK(test::error_of(stitched, mask) == 0);
  }
}

TEST_CASE("braces after two sizes are still the options of an image's patches") {
  const auto image = paired_with(Mask({4, 4}));
  CHECK((image | mr::random_patches(2, 2, {5})).size() == 5);
  CHECK((image | mr::grid_patches(2, 2, {1})).size() == 9);
}

}  // namespace volume_patches_tests
