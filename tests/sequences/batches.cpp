// How a loader pads sequences and groups them, and what it and a model refuse.
#include <numeric>
#include <set>

#include "support/sequences.hpp"

namespace sequence_batch_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)

/// Sample `i` holds `i + 1` in each of its steps.
auto with_lengths(const std::vector<Index>& lengths) {
  std::vector<Tensor<float>> all;
  all.reserve(lengths.size());
  for (const Index length : lengths) all.emplace_back(Shape{length, 2}, static_cast<float>(all.size() + 1));
  return arrays(all, std::vector<int>(all.size()));
}

std::vector<Index> random_lengths(std::size_t count, Random random) {
  std::vector<Index> lengths(count);
  for (Index& length : lengths) length = random.integer(10, 200);
  return lengths;
}

struct Epoch {
  std::vector<std::vector<std::size_t>> batches;
  std::multiset<std::size_t> samples;
  std::set<Index> padded_lengths;
  Index steps = 0;
  Index largest = 0;
};

/// Also checks each batch's values, lengths and padding.
Epoch read_epoch(const auto& data, const LoaderOptions& options, Index number = 0, Index first_batch = 0) {
  Epoch epoch;
  Loader loader(std::cref(data), options);
  for (const auto& batch : loader.epoch(number, first_batch)) {
    epoch.batches.push_back(batch.indices);
    epoch.samples.insert(batch.indices.begin(), batch.indices.end());
    if (batch.size() == 0) continue;
    epoch.padded_lengths.insert(batch.inputs.shape()[1]);
    epoch.steps += std::ssize(batch.inputs) / 2;
    epoch.largest = std::max(epoch.largest, std::ssize(batch.inputs) / 2);
    std::ptrdiff_t real_values = 0;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      REQUIRE((slice(batch.inputs, i) == data.read(batch.indices[i]).input));
      real_values += std::ssize(slice(batch.inputs, i));
    }
    REQUIRE(std::ssize(batch.inputs) - std::ranges::count(batch.inputs, 0) == real_values);
  }
  CHECK(loader.batches_per_epoch() == std::ssize(epoch.batches) + first_batch);
  return epoch;
}

TEST_CASE("grouped batches need little padding, and stay shuffled, repeatable and resumable") {
  const std::vector<Index> lengths = random_lengths(203, Random(1));
  const auto data = with_lengths(lengths);
  const auto real_steps = static_cast<double>(std::accumulate(lengths.begin(), lengths.end(), Index{0}));
  CHECK(static_cast<double>(read_epoch(data, {.batch_size = 8}).steps) > 1.6 * real_steps);

  LoaderOptions options{.batch_size = 8, .threads = 3, .seed = 5, .group_by_length = true};
  const Epoch first = read_epoch(data, options);
  CHECK(static_cast<double>(first.steps) < 1.3 * real_steps);
  CHECK((first.samples.size() == 203 && std::set(first.samples.begin(), first.samples.end()).size() == 203));
  const auto longest_in = [&](const std::vector<std::size_t>& batch) { return lengths[batch[0]]; };
  CHECK(!std::ranges::is_sorted(std::span(first.batches).first(25), std::greater{}, longest_in));

  const Epoch second = read_epoch(data, options, 1);
  const auto recurs = [&](const auto& batch) {
    return std::ranges::any_of(first.batches, [&](const auto& old) { return std::ranges::is_permutation(old, batch); });
  };
  CHECK(std::ranges::count_if(second.batches, recurs) <= 2);

  options.threads = 0;
  CHECK(read_epoch(data, options, 1, 7).batches == std::vector(second.batches.begin() + 7, second.batches.end()));
  options.length_buckets = 2;
  const std::set<Index> buckets = read_epoch(data, options).padded_lengths;
  CHECK(buckets.size() <= 9);
  CHECK(std::ranges::includes(std::set(lengths.begin(), lengths.end()), buckets));
  options.last_batch = LastBatch::drop;
  CHECK(read_epoch(data, options).samples.size() == 200);
}

TEST_CASE("for any lengths and options, the shards of an epoch have each sample once") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    std::vector<Index> lengths = random_lengths(detail::to_size(random.integer(1, 40)), random.branch(1));
    for (Index& length : lengths) length *= random.chance(0.05) ? 30 : 1;
    LoaderOptions options{.batch_size = random.integer(1, 9),
                          .shuffle = static_cast<Shuffle>(seed % 3),
                          .threads = 0,
                          .seed = seed,
                          .group_by_length = true,
                          .length_buckets = random.integer(0, 8)};
    std::multiset<std::size_t> all;
    for (const int shard : {0, 1}) {
      options.shard = {shard, 2};
      all.merge(read_epoch(with_lengths(lengths), options, 1).samples);
    }
    CHECK((all.size() == lengths.size() && std::ranges::adjacent_find(all) == all.end()));
  }
}

TEST_CASE("one sequence a hundred times longer than the rest gets a batch of its own") {
  std::vector<Index> lengths(100, 10);
  lengths[37] = 1000;
  for (const Shuffle shuffle : {Shuffle::every_epoch, Shuffle::never}) {
    const Epoch epoch =
        read_epoch(with_lengths(lengths), {.batch_size = 32, .shuffle = shuffle, .group_by_length = true});
    CHECK((epoch.largest == 1000 && epoch.steps == 1990 && epoch.samples.size() == 100));
  }
}

TEST_CASE("samples of one length keep the order that they have without grouping, and get no lengths") {
  const auto data = with_lengths(std::vector<Index>(20, 17));
  const Epoch grouped = read_epoch(data, {.batch_size = 3, .group_by_length = true, .length_buckets = 2});
  CHECK(grouped.batches == read_epoch(data, {.batch_size = 3}).batches);
  CHECK(grouped.padded_lengths == std::set<Index>{17});
}

TEST_CASE("a stream's sequences are padded too, up to its last short batch") {
  struct Growing {
    struct Reader {
      std::optional<Sample<Tensor<int>, int>> next() {
        return ++length > 5 ? std::nullopt : std::optional(Sample{Tensor<int>({length}, 7), 0});
      }
      Index length = 0;
    };
    static Reader open() { return {}; }
  };
  Loader loader(Growing{}, {.batch_size = 3});
  std::vector<Tensor<int>> batches;
  for (const auto& batch : loader.epoch(0)) batches.push_back(batch.inputs);
  REQUIRE(batches.size() == 2);
  CHECK((batches[1] == pad_sequences(std::vector{Tensor<int>({4}, 7), Tensor<int>({5}, 7)})));
}

TEST_CASE("a tensor's lengths follow its copies, and are checked") {
  Tensor<float> batch = pad_sequences(test::noisy_sequences(3, 2, 9, 2));
  CHECK(std::ranges::equal(detail::converted<double>(batch).lengths(), batch.lengths()));
  CHECK_FAILS(ShapeError, "it must keep its samples and its steps", batch.reshape({batch.size()}));
  CHECK_FAILS(ShapeError, "sample 1 has the length 99", batch.set_lengths(std::vector{1, 99, 1}));
  CHECK_FAILS(ShapeError, "needs a length for each sample", batch.set_lengths(std::vector{1}));
  CHECK_FAILS(DataError, "sequence 1 is empty",
              pad_sequences(std::vector{Tensor<float>({2, 2}), Tensor<float>({0, 2})}));
  CHECK_FAILS(ShapeError, "cannot pad sequence 1, which is 3x1",
              pad_sequences(std::vector{Tensor<float>({2, 2}), Tensor<float>({3, 1})}));
  batch.resize({3, 9, 2});
  CHECK(batch.lengths().empty());
}

template <class Net, class In = Input<dynamic, 2>>
History train_once(const auto& data, const auto& loss, TrainOptions options = {}) {
  Model<In, Net, Cpu> model;
  options.progress = Progress::silent;
  return train(model, data, loss, SGD{}, options);
}

/// A user's layer that reads its neighbours, and has not said that it knows of padding.
struct Blurry {
  static std::string name() { return "Blurry"; }

  template <class T, Backend B>
  struct Bound {
    explicit Bound(LayerSetup& /*setup*/) {}
    static void forward(const ForwardPass<T, B>& /*pass*/) {}
    static void backward(const BackwardPass<T, B>& /*pass*/) {}
  };
};

TEST_CASE("a network that takes only some lengths is not given a bucket's") {
  CHECK(train_once<Sequential<Residual<Sequential<MaxPool<3>, Upsample<3>>>, GlobalMaxPool, Dense<2>>>(
            with_lengths({21, 18}), CrossEntropy{})
            .steps == 1);
}

TEST_CASE("lengths that come with a view of the backend's memory are checked") {
  Model<Input<dynamic, 2>, GRU<3>, Cpu> model;
  const Tensor<float> batch({2, 8, 2});
  for (const Length length : {0, 9}) {
    const std::array lengths{8, length};
    CHECK_FAILS(TargetError, "a length in its batch is from 1 to 8",
                model.forward(DeviceView<float>{batch.data(), batch.shape(), lengths.data()}));
  }
  const DeviceView<float> output = model.forward(pad_sequences(test::noisy_sequences(2, 2, 8, 2)));
  Tensor<Label> labels({2, output.shape[1]});
  Criterion criterion(model, CrossEntropy{});
  CHECK_FAILS(ShapeError, "pass them as a Tensor", criterion(output, DeviceView<Label>{labels.data(), labels.shape()}));
  labels.set_lengths({output.lengths, 2});
  CHECK_FAILS(ShapeError, "pass them as a Tensor", criterion.checked(output.shape, labels));
}

TEST_CASE("a bad sequence is named, with the cure") {
  using Classifier = Sequential<GRU<3, LastStep>, Dense<2>>;
  for (const bool grouped : {true, false}) {
    const TrainOptions options{.group_by_length = grouped};
    CHECK_FAILS(DataError, "sample 2 is an empty sequence; leave it out",
                train_once<Classifier>(with_lengths({3, 5, 0, 4}), CrossEntropy{}, options));
  }
  CHECK(check_datastore(with_lengths({3, 0})).bad.at(0).message == "sample 1 is empty");
  const auto mixed =
      arrays(std::vector{Tensor<float>({3, 2}), Tensor<float>({4, 2}), Tensor<float>({5, 1})}, std::vector{0, 1, 0});
  CHECK_FAILS(DataError, "sequences may differ in length, but need the same channels",
              train_once<Classifier>(mixed, CrossEntropy{}));

  const auto ragged = with_lengths({9, 3, 12});
  CHECK_FAILS(DataError, "sample 1 is too short: it has 1 step(s) at layer 1, MaxPool(2)",
              train_once<Sequential<MaxPool<2>, MaxPool<2>, GlobalMaxPool>>(ragged, CrossEntropy{}));
  CHECK_FAILS(ShapeError,
              "layer 0, Flatten, cannot take sequences of different lengths in one batch; use a global pooling",
              train_once<Sequential<Flatten, Dense<2>>>(ragged, CrossEntropy{}));
  CHECK_FAILS(ShapeError, "Blurry, cannot take sequences of different lengths",
              train_once<Sequential<Blurry, Classifier>>(ragged, CrossEntropy{}));
  CHECK_FAILS(DataError, "sample 1 has the length 3, in a batch of different lengths, but the model's input is 9x2",
              train_once<Classifier, Input<9, 2>>(with_lengths({9, 3, 9}), CrossEntropy{}));
  CHECK_FAILS(DataError, "sample 0 reaches layer 0, Residual, as sequences of 5 and 4 steps",
              train_once<Sequential<Residual<Conv1d<2, 3, Stride<2>>, AveragePool<2>>, GlobalMaxPool>>(
                  with_lengths({9, 12}), CrossEntropy{}));
  CHECK_FAILS(ShapeError, "each sample has one target; end the sequence with LastStep",
              train_once<GRU<3>>(ragged, CrossEntropy{}));

  for (const Index longest : {3, 30}) {  // The inputs are of one length at first, and then of many.
    const auto cut_short = test::running_sums(4, 3, longest) | transform([](auto sample) {
                             if (sample.input == test::running_sums(4, 3, 3).read(0).input || sample.target.size() > 20)
                               sample.target.resize({2});
                             return sample;
                           });
    CHECK_FAILS(DataError, "has a target of length 2, but the network's output for it has the length",
                train_once<test::Tracker>(cut_short, MSE{}));
  }
}

}  // namespace
}  // namespace sequence_batch_tests
