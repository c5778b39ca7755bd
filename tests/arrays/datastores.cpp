// Slices and cell arrays as datastores.
#include <millrace/train.hpp>
#include <set>
#include <thread>
#include <vector>

#include "arrays/fixtures.hpp"
#include "support/warnings.hpp"

namespace array_tests {
namespace {

void check_slices(const auto& slices, const mr::Tensor<float>& whole, const mr::Shape& order) {
  const auto expected = mr::items(whole | mr::transpose(order));
  REQUIRE(slices.size() == expected.size());
  for (std::size_t i = 0; i < slices.size(); ++i) CHECK((slices.read(i) == expected.read(i)));
}

TEST_CASE("an array is sliced along any axis") {
  const std::vector<mr::Shape> orders{{0, 1, 2}, {1, 0, 2}, {2, 0, 1}};
  for (const mr::Shape& order : orders) {
    check_slices(mr::hdf5_slices<float>(fixture("plain.h5"), "train/x", {.axis = order[0]}), counting({40, 3, 2}),
                 order);
    check_slices(mr::mat_slices<float>(fixture("v73.mat"), "cube", {.axis = order[0] - 3}), counting({2, 3, 4}), order);
  }
  check_slices(mr::mat_slices<float>(fixture("v73.mat"), "trials(2).x"), counting({4, 2}), {0, 1});
  CHECK_FAILS(mr::FileError, "along axis 3", mr::hdf5_slices<float>(fixture("plain.h5"), "train/x", {.axis = 3}));
  CHECK_FAILS(mr::FileError, "cannot be sliced", mr::hdf5_slices<float>(fixture("plain.h5"), "scalar"));
  CHECK_FAILS(mr::FileError, "save it with -v7.3", mr::mat_slices<float>(fixture("v7.mat"), "cube"));
  CHECK_FAILS(mr::DataError, "no sample 40", mr::hdf5_slices<float>(fixture("plain.h5"), "train/x").read(40));
}

TEST_CASE("the size limit is for a slice, and chunks that make shuffling slow get a warning") {
  const auto open = [](const mr::ArraySliceOptions& options) {
    return mr::hdf5_slices<float>(fixture("plain.h5"), "vast", options);
  };
  CHECK_WARNS("each compressed chunk spans 100 samples", open({}));
  CHECK_SILENT(open({.memory_limit = 1 << 20}));
  CHECK((open({.memory_limit = 0}).read(999'999) == mr::Tensor<float>({1000, 10}, 7)));
  CHECK_FAILS(mr::FileError, "claims 1000000x1000 values", open({.axis = 2}));
}

TEST_CASE("a file that shrinks under its datastore is an error") {
  const test::ScratchFolder folder;
  const auto file = folder.write("données.h5", contents_of("plain.h5"));
  const auto labels = mr::hdf5_slices<int>(file, "train/y");
  std::filesystem::resize_file(file, 100);
  CHECK_FAILS(mr::FileError, "has become shorter", labels.read(1));
}

TEST_CASE("slices are split, zipped and shuffled on the loader's threads") {
  const auto x = mr::hdf5_slices<float>(fixture("plain.h5"), "train/x");
  const auto y = mr::hdf5_slices<int>(fixture("plain.h5"), "train/y");
  const auto [fit, held_out] = mr::combine(mr::zip(x, y), y) | mr::split(0.75);
  mr::Loader loader(fit, {.batch_size = 4, .threads = 4});
  std::set<int> seen;
  for (const auto& batch : loader.epoch(0)) {
    const auto& [cubes, labels] = batch.inputs;
    for (mr::Index i = 0; i < cubes.shape()[0]; ++i) {
      const int index = static_cast<int>(cubes(i, 2, 1)) / 6;
      CHECK(labels[i] == index % 2);
      seen.insert(index);
    }
  }
  CHECK(seen.size() == 30);
}

TEST_CASE("threads open, read and close files of every kind at once") {
  std::vector<int> right(4);
  std::vector<std::thread> threads;
  threads.reserve(right.size());
  for (int& count : right) {
    threads.emplace_back([&count] {
      for (int round = 0; round < 10; ++round) {
        for (const char* name : {"v6.mat", "v7.mat", "v73.mat"})
          count += static_cast<int>(mr::read_mat<float>(fixture(name), "trials(2).x") == counting({4, 2}));
        count += static_cast<int>(mr::hdf5_slices<float>(fixture("plain.h5"), "train/x").read(0) == counting({3, 2}));
        count += static_cast<int>(mr::read_npz<float>(fixture("compressed.npz"), "turned") == counting({2, 3}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == std::vector<int>(4, 50));
}

TEST_CASE("networks train on slices, and on a cell array of sequences of unequal length") {
  const mr::TrainOptions options{.epochs = 30, .batch_size = 4, .progress = mr::Progress::silent};
  using Net = mr::Sequential<mr::GRU<4, mr::LastStep>, mr::Dense<2>>;
  const auto learns = [&](const auto& data) {
    mr::Model<mr::Input<mr::dynamic, 2>, Net, mr::Cpu> model;
    const mr::History history = mr::train(model, data, mr::CrossEntropy{}, mr::Adam{.learning_rate = 0.03}, options);
    return history.epochs.back().loss < history.epochs.front().loss;
  };
  const auto sequences = mr::items(mr::read_mat_cells<float>(fixture("v7.mat"), "sequences")) | mr::transpose();
  CHECK(learns(mr::combine(sequences, mr::items(std::vector{0, 1, 1, 0}))));
  CHECK(learns(mr::combine(mr::hdf5_slices<float>(fixture("plain.h5"), "train/x"),
                           mr::hdf5_slices<int>(fixture("plain.h5"), "train/y")) |
               mr::subset(0, 4)));
}

}  // namespace
}  // namespace array_tests
