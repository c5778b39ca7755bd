#include <atomic>
#include <fstream>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/views/serial.hpp>
#include <millrace/data/views/transform.hpp>
#include <set>
#include <thread>

#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

namespace test {
namespace {

std::ptrdiff_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

/// Waits for what must happen soon. A joined thread, for one, lingers in /proc for a moment.
bool eventually(const auto& condition) {
  for (int tries = 0; tries < 10'000 && !condition(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

/// Calls `watch(index)` on each read.
auto watched(const auto& data, auto watch) {
  return data | mr::transform([watch](auto sample) {
           watch(sample.target);
           return sample;
         });
}

}  // namespace

TEST_CASE("draws vary by sample and epoch, never with the threads or the order") {
  const auto data = mr::arrays(mr::Tensor<float>({64, 2}, 1), iota(0, 64)) |
                    mr::transform_input([](const mr::Tensor<float>&, mr::Random& random) { return random.uniform(); });
  const auto draws = [&](int threads, mr::Shuffle shuffle, int seed = 0) {
    mr::Loader loader(data, {.batch_size = 5, .shuffle = shuffle, .threads = threads, .seed = seed});
    std::vector<double> by_sample(128);
    for (std::size_t epoch = 0; epoch < 2; ++epoch) {
      for (const auto& batch : loader.epoch(epoch)) {
        for (std::size_t i = 0; i < batch.size(); ++i) by_sample[epoch * 64 + batch.indices[i]] = batch.inputs[i];
      }
    }
    return by_sample;
  };
  const std::vector<double> wanted = draws(0, mr::Shuffle::never);
  CHECK(std::set(wanted.begin(), wanted.end()).size() == 128);
  for (const int threads : {0, 1, 4}) CHECK(draws(threads, mr::Shuffle::every_epoch) == wanted);
  CHECK(draws(1, mr::Shuffle::never, 1) != wanted);
}

TEST_CASE("each epoch has its own order, on which shards agree") {
  mr::Loader whole(Numbers{22}, {.batch_size = 7});
  mr::Loader left(Numbers{22}, {.batch_size = 7, .shard = {0, 2}});
  mr::Loader right(Numbers{22}, {.batch_size = 7, .shard = {1, 2}});
  std::set<Ids> orders;
  for (int epoch = 0; epoch < 3; ++epoch) {
    Ids joined;
    auto other = right.epoch(epoch).begin();
    for (const auto& batch : left.epoch(epoch)) {
      CHECK(static_cast<std::size_t>(other->first_sample) == batch.size());
      joined =
          joined + Ids(batch.targets.begin(), batch.targets.end()) + Ids(other->targets.begin(), other->targets.end());
      ++other;
    }
    CHECK(joined == targets_of(whole, epoch));
    CHECK(sorted(joined) == iota(0, 22));
    orders.insert(joined);
  }
  CHECK(orders.size() == 3);

  mr::Loader once(Numbers{22}, {.shuffle = mr::Shuffle::once});
  CHECK(targets_of(once, 0) == targets_of(once, 1));
  CHECK(targets_of(once, 0) != iota(0, 22));
}

TEST_CASE("shuffling is global: the first batch of a sorted set has every class") {
  mr::Loader loader(Numbers{20'000}, {.batch_size = 256});
  std::set<int> classes;
  for (const int id : loader.epoch(0).begin()->targets) classes.insert(id / 1000);
  CHECK(classes.size() == 20);
}

TEST_CASE("a plain datastore or a stream gives each item once, on any number of threads") {
  for (const int threads : {0, 1, 4}) {
    std::atomic<int> reads = 0;
    mr::Loader indexed(watched(Numbers{10}, [&](int) { ++reads; }), {.batch_size = 3, .threads = threads});
    CHECK(sorted(targets_of(indexed)) == iota(0, 10));
    CHECK(reads == 10);
    mr::Loader stream(Counting{10}, {.batch_size = 3, .threads = threads});
    CHECK(targets_of(stream, 0) == iota(0, 10));
    CHECK(targets_of(stream, 1, 2) == iota(6, 10));
  }
}

TEST_CASE("the last batch can be dropped, and an epoch can start inside") {
  const mr::LoaderOptions options{.batch_size = 4, .shuffle = mr::Shuffle::never, .last_batch = mr::LastBatch::drop};
  mr::Loader indexed(Numbers{10}, options);
  mr::Loader stream(Counting{10}, options);
  CHECK(targets_of(indexed) == iota(0, 8));
  CHECK(targets_of(stream) == iota(0, 8));
  CHECK(targets_of(indexed, 0, 1) == iota(4, 8));
  CHECK(targets_of(indexed, 0, 5).empty());
  CHECK_FAILS(mr::DataError, "3 samples do not fill one batch of 4", mr::Loader(Numbers{3}, options));
}

TEST_CASE("bad data and bad options are named") {
  CHECK_FAILS(mr::DataError, "the datastore is empty", mr::Loader(Numbers{0}));
  CHECK_FAILS(mr::DataError, "the stream gave 0 samples in epoch 1", targets_in(Counting{0}));
  CHECK_FAILS(mr::Error, "the batch size is 0", mr::Loader(Numbers{1}, {.batch_size = 0}));
  CHECK_FAILS(mr::Error, "the loader's depth is 0", mr::Loader(Numbers{1}, {.depth = 0}));
  const std::vector ragged{mr::Tensor<float>({2, 3}), mr::Tensor<float>({3, 2})};
  CHECK_FAILS(mr::DataError, "sample 1 has an input of shape 3x2, but sample 0 in the same batch has 2x3",
              targets_in(mr::arrays(ragged, iota(0, 2))));
}

TEST_CASE("a collation error is not reported as a failure to read") {
  const auto ragged = mr::transform([](auto sample) {
    sample.input.resize({1, 1, sample.target + 1});
    return sample;
  });
  const doctest::String message =
      "sample 1 has an input of shape 1x1x2, but sample 0 in the same batch has 1x1x1; bring them to one size, as with "
      "resize or random_crop, or use a batch size of 1";
  CHECK(failure_of<mr::DataError>([&] { targets_in(Numbers{2} | ragged); }) == message);
  CHECK(failure_of<mr::DataError>([&] { targets_in(Counting{2} | ragged); }) == message);
}

TEST_CASE("read_batch may give a vector of samples, whose length is checked") {
  struct Listing : Numbers {
    auto read_batch(const std::vector<std::size_t>& indices) const {
      std::vector<mr::ItemOf<Numbers>> samples(indices.size() - missing);
      for (std::size_t i = 0; i < samples.size(); ++i) samples[i] = read(100 + indices[i]);
      return samples;
    }

    std::size_t missing;
  };
  CHECK(targets_in(Listing{{40}, 0}) == iota(100, 140));
  CHECK_FAILS(mr::DataError, "the batch that starts with sample 0: read_batch gave 31 samples for 32 indices",
              targets_in(Listing{{40}, 1}));
}

TEST_CASE("a batch source gives a loader's batches without the datastore's type") {
  const Numbers data{10};
  const mr::detail::Erased<Numbers> erased(data);
  mr::detail::BatchSource source(erased, {.batch_size = 4, .seed = 3});
  mr::Loader loader(data, source.options());
  source.start_epoch(1);
  for (const auto& wanted : loader.epoch(1)) {
    const mr::detail::AnyBatch* batch = source.next();
    REQUIRE(batch != nullptr);
    CHECK(batch->indices() == wanted.indices);
    CHECK(batch->as<mr::BatchOf<Numbers>>().inputs == wanted.inputs);
  }
  CHECK(source.next() == nullptr);
}

TEST_CASE("a reader's exception reaches the caller at its own batch, with the item named") {
  std::jthread([] {}).join();  // a sanitizer starts a thread of its own with the first
  const auto threads_before = thread_count();
  {
    const auto fail_at_7 = [](int index) {
      if (index == 7) throw std::range_error("bad sector");
    };
    mr::Loader loader(watched(Numbers{40}, fail_at_7), {.batch_size = 2, .shuffle = mr::Shuffle::never, .threads = 4});
    loader.epoch(0);
    for (int batch = 0; batch < 3; ++batch) CHECK(loader.next()->targets[0] == 2 * batch);
    try {
      loader.next();
      FAIL("nothing was thrown");
    } catch (const mr::DataError& error) {
      CHECK(error.what() == doctest::String("cannot read sample 7: bad sector"));
      CHECK_THROWS_AS(std::rethrow_if_nested(error), std::range_error);
    }
    CHECK(loader.next() == nullptr);
    CHECK(targets_of(loader, 0, 4) == iota(8, 40));
    CHECK_FAILS(mr::DataError, "cannot read sample 7 of the stream: bad sector",
                targets_in(watched(Counting{40}, fail_at_7)));
  }
  CHECK(eventually([&] { return thread_count() <= threads_before; }));
}

TEST_CASE("leaving an epoch early leaks no thread, buffer or stale batch") {
  mr::Loader loader(Numbers{100}, {.batch_size = 4, .threads = 4, .depth = 3});
  const auto threads_before = thread_count();
  std::set<const float*> buffers;
  for (int epoch = 0; epoch < 200; ++epoch) buffers.insert(loader.epoch(epoch).begin()->inputs.data());
  for (const auto& batch : loader.epoch(0)) buffers.insert(batch.inputs.data());
  CHECK(buffers.size() == 4);
  CHECK(thread_count() <= threads_before);
  mr::Loader fresh(Numbers{100}, {.batch_size = 4, .threads = 0});
  CHECK(targets_of(loader, 7) == targets_of(fresh, 7));
}

TEST_CASE("the loader reads ahead as far as its depth, and ends with a full queue") {
  std::atomic<int> reads = 0;
  {
    mr::Loader loader(watched(Numbers{100}, [&](int) { ++reads; }), {.batch_size = 2, .threads = 4, .depth = 5});
    loader.epoch(0).begin();
    CHECK(eventually([&] { return reads >= 12; }));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  CHECK(reads == 12);
}

TEST_CASE("readers that block wait side by side") {
  std::atomic<int> waiting = 0;
  const auto wait_for_all = [&](int) {
    ++waiting;
    CHECK(eventually([&] { return waiting == 8; }));
  };
  mr::Loader loader(watched(Numbers{8}, wait_for_all), {.batch_size = 1, .threads = 8});
  CHECK(sorted(targets_of(loader)) == iota(0, 8));
}

TEST_CASE("a reader with a shared file position is safe behind serial") {
  struct Records {
    static std::size_t size() { return 10'000; }
    mr::Sample<int, int> read(std::size_t index) const {
      file->seekg(static_cast<std::streamoff>(index * 8));
      std::this_thread::yield();
      int value = -1;
      *file >> value;
      return {static_cast<int>(index), value};
    }

    std::shared_ptr<std::ifstream> file;
  };
  std::string contents;
  for (int i = 0; i < 10'000; ++i) contents += std::to_string(100'000'000 + i).substr(2) + ' ';
  const ScratchFolder folder;
  mr::Loader loader(Records{std::make_shared<std::ifstream>(folder.write("records", contents))} | mr::serial(),
                    {.threads = 8});
  for (const auto& batch : loader.epoch(0)) CHECK(batch.inputs == batch.targets);
  CHECK(sorted(targets_of(loader)) == iota(0, 10'000));
}

TEST_CASE("loading takes its threads, and its cores, from the one budget") {
  CHECK(mr::Loader(Numbers{4}).threads() == std::min(mr::core_budget(), 32));
  std::atomic<bool> leased = false;
  const auto compute = [&](int) {
    if (mr::detail::CoreLease::outstanding() > 0) leased = true;
    const double until = mr::detail::os::thread_seconds() + 0.001;
    while (!leased && mr::detail::os::thread_seconds() < until) {
    }
  };
  mr::Loader loader(watched(Numbers{500}, compute), {.batch_size = 1, .threads = 1});
  targets_of(loader);
  CHECK(leased.load());
}

}  // namespace test
