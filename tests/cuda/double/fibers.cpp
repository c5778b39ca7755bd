#include "fibers.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "machine.hpp"

namespace millrace::detail::cuda {

double warp_sums[(48 << 10) / sizeof(double)];  // NOLINT(*-avoid-c-arrays,misc-use-internal-linkage): shared memory

}  // namespace millrace::detail::cuda

namespace fake {
namespace {

namespace context = boost::context;
using millrace::detail::FunctionRef;
using millrace::detail::cuda::LaunchShape, millrace::detail::cuda::warp_size, millrace::detail::cuda::warp_sums;

std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): a failure must repeat

std::vector<unsigned> shuffled(std::size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0U);
  std::shuffle(order.begin(), order.end(), generator);
  return order;
}

/// One block while it runs. A fiber goes on to further threads until one of them has to wait, so a kernel with no
/// barrier or shuffle needs only one.
class Block {
 public:
  Block(const LaunchShape& shape, FunctionRef<void()> body)
      : shape_(shape),
        body_(body),
        threads_(static_cast<std::size_t>(shape.threads)),
        at_shuffle_(threads_.size() / warp_size),
        order_(shuffled(threads_.size())) {}

  /// `after_atomic` runs with the block suspended.
  void run(unsigned number, FunctionRef<void()> after_atomic) {
    std::memset(warp_sums, 0xFF, shape_.shared_bytes);
    std::rotate(order_.begin(), order_.begin() + static_cast<long>(generator() % order_.size()), order_.end());
    for (started_ = finished_ = 0; started_ < order_.size() || !runnable_.empty();) {
      running = this;
      blockIdx.x = number;
      resume_any();
      if (std::exchange(made_atomic_, false)) suspend_for(after_atomic);
    }
    if (finished_ < order_.size()) violation("threads wait at a barrier or a shuffle that others never reach");
  }

  bool barrier(bool vote) {
    any_vote_ = any_vote_ || vote;
    if (++at_barrier_ == order_.size()) {
      at_barrier_ = 0;
      last_vote_ = std::exchange(any_vote_, false);
      runnable_ = order_;
    }
    wait();
    return last_vote_;
  }

  std::uint64_t shuffle(unsigned mask, std::uint64_t bits, int distance) {
    const unsigned own = threadIdx.x;
    const unsigned source = own ^ static_cast<unsigned>(distance);
    if (distance >= warp_size || (mask >> own % warp_size & mask >> source % warp_size & 1U) == 0)
      violation("a shuffle reads from a thread outside its mask");
    threads_[own].offered = bits;
    threads_[own].source = source;
    unsigned& arrived = at_shuffle_[own / warp_size];
    arrived |= 1U << own % warp_size;
    if ((arrived & mask) == mask) {
      arrived &= ~mask;
      for (unsigned left = mask; left != 0; left &= left - 1) {
        const unsigned member = own / warp_size * warp_size + static_cast<unsigned>(std::countr_zero(left));
        threads_[member].received = threads_[threads_[member].source].offered;
        runnable_.push_back(member);
      }
    }
    wait();
    return threads_[own].received;
  }

  void yield_after_atomic() {
    made_atomic_ = true;
    runnable_.push_back(threadIdx.x);
    wait();
  }

  static inline Block* running = nullptr;

 private:
  struct Thread {
    context::fiber fiber;
    std::uint64_t offered = 0;
    std::uint64_t received = 0;
    unsigned source = 0;
  };

  void wait() { scheduler_ = std::move(scheduler_).resume(); }

  void resume_any() {
    static context::pooled_fixedsize_stack stacks(std::size_t{64} << 10U);
    const std::size_t pick = generator() % (runnable_.size() + order_.size() - started_);
    context::fiber fiber;
    if (pick < runnable_.size()) {
      threadIdx.x = std::exchange(runnable_[pick], runnable_.back());
      runnable_.pop_back();
      fiber = std::move(threads_[threadIdx.x].fiber);
    } else {
      fiber = context::fiber(std::allocator_arg, stacks, [this](context::fiber&& scheduler) {
        scheduler_ = std::move(scheduler);
        for (; started_ < order_.size(); ++finished_) {
          threadIdx.x = order_[started_++];
          body_();
        }
        return std::move(scheduler_);
      });
    }
    fiber = std::move(fiber).resume();
    threads_[threadIdx.x].fiber = std::move(fiber);
  }

  void suspend_for(FunctionRef<void()> other_work) const {
    const std::size_t count = shape_.shared_bytes / sizeof(double);
    const std::vector<double> shared(warp_sums, warp_sums + count);
    other_work();
    std::copy(shared.begin(), shared.end(), warp_sums);
  }

  LaunchShape shape_;
  FunctionRef<void()> body_;
  context::fiber scheduler_;
  std::vector<Thread> threads_;
  std::vector<unsigned> at_shuffle_;  // for each warp, a mask of its threads
  std::vector<unsigned> order_;
  std::vector<unsigned> runnable_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::size_t at_barrier_ = 0;
  bool any_vote_ = false;
  bool last_vote_ = false;
  bool made_atomic_ = false;
};

}  // namespace

void run_grid(const LaunchShape& shape, FunctionRef<void()> thread) {
  if (shape.blocks < 1 || shape.threads % warp_size != 0 || shape.threads > 1024 ||
      shape.shared_bytes > sizeof warp_sums)
    return violation("a launch has a shape that no GPU takes");
  blockDim.x = static_cast<unsigned>(shape.threads);
  std::vector<unsigned> waiting = shuffled(static_cast<std::size_t>(shape.blocks));
  const auto run_waiting = [&](FunctionRef<void()> after_atomic) {
    for (Block block(shape, thread); !waiting.empty();) {
      const unsigned number = waiting.back();
      waiting.pop_back();
      block.run(number, after_atomic);
    }
  };
  // At one of the atomic operations, a block stands still until all the blocks that have not started are done.
  run_waiting([&] {
    if (generator() % (waiting.size() + 1) < 2) run_waiting([] {});
  });
}

bool barrier(bool vote, std::source_location place) {
  const BarrierSite site{place.file_name(), place.line()};
  if (threadIdx.x == 0) machine().barriers_met.insert(site);
  return site == machine().skipped_barrier ? vote : Block::running->barrier(vote);
}

std::uint64_t shuffle(unsigned mask, std::uint64_t bits, int distance) {
  return Block::running->shuffle(mask, bits, distance);
}

void after_atomic() { Block::running->yield_after_atomic(); }

}  // namespace fake
