#if defined(__linux__)
#include <sched.h>
#include <sys/resource.h>
#endif

#include <atomic>
#include <chrono>
#include <csignal>
#include <map>
#include <millrace/core/checksum.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/core/permutation.hpp>
#include <millrace/core/thread_pool.hpp>
#include <optional>
#include <set>
#include <thread>

#include "support/checks.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"

namespace core_tests {

namespace detail = mr::detail;

TEST_CASE("a tensor takes extents of any integer type, and checks its coordinates") {
  const std::size_t rows = 2;
  const int columns = 3;
  mr::Tensor<int> tensor({rows, columns}, {1, 2, 3, 4, 5, 6});
  CHECK(tensor(1, 0) == 4);
  CHECK(mr::Tensor<float>({columns}).size() == 3);
  CHECK(mr::Tensor<float>(mr::Shape{}).size() == 1);

  mr::Tensor<int> copy = tensor;
  copy(0, 0) = 9;
  CHECK(tensor[0] == 1);

  CHECK_FAILS(mr::ShapeError, "(2, 0) is not an element of a 2x3 tensor", tensor(2, 0));
  CHECK_FAILS(mr::ShapeError, "the shape 2x3 has no axis 2", tensor.shape()[2]);
  CHECK_FAILS(mr::ShapeError, "cannot reshape 2x3 to 4", tensor.reshape({4}));
  CHECK_FAILS(mr::ShapeError, "needs 6 values, but got 2", mr::Tensor<int>({2, 3}, {1, 2}));
  CHECK_FAILS(mr::ShapeError, "an extent is negative", mr::Tensor<int>({2, -3}));
  CHECK_FAILS(mr::ShapeError, "too large for memory", mr::Tensor<int>({1LL << 31, 1LL << 31}));
  CHECK_FAILS(mr::ShapeError, "too many elements", mr::Tensor<int>({1LL << 40, 1LL << 40}));
}

TEST_CASE("random numbers have their distributions, and branches are unrelated") {
  constexpr int draws = 100'000;
  mr::Random random(1);
  mr::Random left = random.branch("left");
  mr::Random right = random.branch("right");
  std::map<mr::Index, int> faces;
  double squares = 0;
  double products = 0;
  for (int i = 0; i < draws; ++i) {
    ++faces[random.integer(-1, 2)];
    squares += std::pow(random.normal(3, 2) - 3, 2);
    products += left.uniform(-1, 1) * right.uniform(-1, 1);
  }
  REQUIRE(faces.size() == 4);
  for (const auto& face : faces) CHECK(face.second == doctest::Approx(draws / 4.0).epsilon(0.02));
  CHECK(squares / draws == doctest::Approx(4).epsilon(0.02));
  CHECK(std::abs(products / draws) < 0.005);
  CHECK_FAILS(mr::Error, "the range is empty", random.integer(1, 0));
}

TEST_CASE("a permutation holds each item once, and favours no order") {
  for (const std::size_t size : {1U, 2U, 63U, 64U, 65U, 1000U, 4097U}) {
    const detail::Permutation order(size, mr::Random(size));
    std::set<std::size_t> seen;
    for (std::size_t i = 0; i < size; ++i) seen.insert(order(i));
    CHECK(seen.size() == size);
    CHECK(*seen.rbegin() == size - 1);
  }
  std::map<std::size_t, int> orders;
  for (unsigned seed = 0; seed < 12'000; ++seed) {
    const detail::Permutation order(4, mr::Random(seed));
    ++orders[order(0) * 16 + order(1) * 4 + order(2)];
  }
  REQUIRE(orders.size() == 24);
  for (const auto& order : orders) CHECK(order.second == doctest::Approx(500).epsilon(0.15));
}

TEST_CASE("the checksum is CRC-32C") {
  const auto bytes = std::as_bytes(std::span(std::string_view("123456789")));
  CHECK(detail::crc32c(bytes) == 0xE3069283);
  CHECK(detail::crc32c(bytes.subspan(3), detail::crc32c(bytes.first(3))) == 0xE3069283);
}

TEST_CASE("a thread pool runs each task once, also after its workers have slept") {
  detail::ThreadPool pool(4);
  for (mr::Index count = 0; count < 400; ++count) {
    if (count % 100 == 99) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::vector<int> runs(static_cast<std::size_t>(count));
    pool.run(count, [&](mr::Index task, int) { ++runs[static_cast<std::size_t>(task)]; });
    CHECK(std::count(runs.begin(), runs.end(), 1) == count);
  }
}

TEST_CASE("compute threads stay idle on cores that loading has taken") {
  detail::ThreadPool pool(2);
  const auto helped = [&](int tasks) {
    std::atomic<bool> seen = false;
    pool.run(tasks, [&](mr::Index, int thread) {
      if (thread > 0) seen = true;
      if (!seen) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    return seen.load();
  };
  {
    std::vector<std::unique_ptr<detail::CoreLease>> leases(static_cast<std::size_t>(mr::core_budget()));
    for (auto& lease : leases) lease = std::make_unique<detail::CoreLease>(true);
    CHECK_FALSE(helped(20));
  }
  CHECK(helped(20'000));
}

#if defined(__linux__)
TEST_CASE("a forked child can run tasks on its parent's pool, and destroy the pool") {
  std::optional<detail::ThreadPool> pool(4);
  const auto sum = [&] {
    std::atomic<mr::Index> total = 0;
    pool->run(100, [&](mr::Index task, int /*thread*/) { total += task; });
    return total.load();
  };
  CHECK(sum() == 4950);
  CHECK(test::holds_in_child([&] {
    const bool right = sum() == 4950;
    pool.reset();
    return right;
  }));
  CHECK(sum() == 4950);
}

TEST_CASE("the core budget is the smaller of the affinity mask and the cgroup quota") {
  const test::ScratchFolder root;
  const auto cores = [&](int affinity) { return detail::os::usable_cores(root.path().string(), affinity); };
  CHECK(cores(64) == 64);

  SUBCASE("version 2, with the limit on an ancestor") {
    root.write("proc/self/cgroup", "0::/jobs/mine\n");
    root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
    CHECK(cores(64) == 64);
    root.write("sys/fs/cgroup/jobs/cpu.max", "200000 100000\n");
    CHECK(cores(64) == 2);
    CHECK(cores(1) == 1);
    root.write("sys/fs/cgroup/jobs/mine/cpu.max", "50000 100000\n");
    CHECK(cores(64) == 1);
  }
  SUBCASE("version 1, in a container that sees its own group as the root") {
    root.write("proc/self/cgroup", "5:cpuset:/box\n4:cpu,cpuacct:/box\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK(cores(64) == 64);
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "250000\n");
    CHECK(cores(64) == 2);
  }
  SUBCASE("version 1, where the folder's name is not the kernel's list of controllers") {
    root.write("proc/self/cgroup", "4:cpuacct,cpu:/box\n");
    for (const std::string mount : {"cpu,cpuacct", "cpuacct,cpu", "cpu"}) {
      root.write("sys/fs/cgroup/" + mount + "/box/cpu.cfs_period_us", "100000\n");
      root.write("sys/fs/cgroup/" + mount + "/box/cpu.cfs_quota_us", "300000\n");
      CHECK(cores(64) == 3);
      std::filesystem::remove_all(root / "sys");
    }
  }
  SUBCASE("a thread that is pinned to one core") {
    std::jthread([] {
      cpu_set_t one{};
      CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
      CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
      CHECK(mr::core_budget() == 1);
    }).join();
  }
}
#endif

TEST_CASE("a file is replaced whole or not at all") {
  const test::ScratchFolder folder;
  const auto file = folder.write("model", "old");
  const auto write = [](const std::filesystem::path& path, const std::string& contents) {
    detail::os::AtomicFile out(path);
    out.write(std::as_bytes(std::span(contents)));
    out.commit();
  };

#if defined(__linux__)
  SUBCASE("a write that falls short") {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{100, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const doctest::String failure = test::failure_of<mr::FileError>([&] { write(file, std::string(200, 'x')); });
    setrlimit(RLIMIT_FSIZE, &usual);
    static_cast<void>(std::signal(SIGXFSZ, handler));
    CHECK(failure == doctest::Contains("model: cannot write it: File too large"));
    CHECK(folder.read("model") == "old");
    CHECK(folder.entries() == 1);
  }
#endif
  SUBCASE("a path that cannot be a file") {
    CHECK_FAILS(mr::FileError, "inside: cannot write it: No", write(file / "inside", "new"));
    CHECK_FAILS(mr::FileError, "not an ordinary file", write(folder.path(), "new"));
  }
#if defined(__linux__)
  SUBCASE("through a link") {
    std::filesystem::create_symlink(file, folder / "latest");
    write(folder / "latest", "new");
    CHECK(folder.read("model") == "new");
    CHECK(folder.entries() == 2);
  }
#endif
}

}  // namespace core_tests
