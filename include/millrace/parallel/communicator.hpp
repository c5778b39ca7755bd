#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace {

/// Connects the processes of one run. All the processes make the same calls in the same order, on host memory.
///
/// - `start_sum(values)` starts an all-reduce, which replaces each element by its sum over the ranks, with the same
///   bytes on every rank. Do not touch the values until `finish_sums()`, which waits for all the started sums.
///   `advance()` lets the sums make progress.
/// - `broadcast(bytes, from)` copies one rank's bytes to the others.
/// - `abort(cause)` ends the run on all ranks, whatever they are waiting for.
template <class C>
concept Communicator =
    requires(C ranks, std::span<float> floats, std::span<double> doubles, std::span<std::byte> bytes) {
      { ranks.rank() } -> std::convertible_to<int>;
      { ranks.size() } -> std::convertible_to<int>;
      ranks.start_sum(floats);
      ranks.start_sum(doubles);
      ranks.advance();
      ranks.finish_sums();
      ranks.broadcast(bytes, 0);
      ranks.abort(std::string());
    };

namespace detail {

/// An array of floats or doubles.
struct ReduceBuffer {
  ReduceBuffer(float* values, Index size) : data(values), count(size), is_double(false) {}
  ReduceBuffer(double* values, Index size) : data(values), count(size), is_double(true) {}

  std::size_t bytes() const { return to_size(count) * (is_double ? sizeof(double) : sizeof(float)); }

  /// Calls `action` with a span of the right type.
  void visit(const auto& action) const {
    if (is_double) return action(std::span(static_cast<double*>(data), to_size(count)));
    action(std::span(static_cast<float*>(data), to_size(count)));
  }

  void* data;
  Index count;
  bool is_double;
};

/// Sums arrays over all the ranks, in the memory of some backend. The functions are as in `Communicator`.
class AllReduce {
 public:
  AllReduce() = default;
  AllReduce(const AllReduce&) = delete;
  AllReduce& operator=(const AllReduce&) = delete;
  virtual ~AllReduce() = default;

  /// Calls `submit`, which gives the backend a whole step, with the sums inside it.
  virtual void around_step(FunctionRef<void()> submit) { submit(); }

  virtual void start_sum(const ReduceBuffer& values) = 0;
  virtual void advance() {}
  virtual void finish_sums() = 0;

  void sum(const ReduceBuffer& values) {
    start_sum(values);
    finish_sums();
  }
};

/// A type-erased `Communicator`, so that the code that uses a communicator is compiled only once.
class AnyCommunicator : public AllReduce {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual void broadcast(std::span<std::byte> bytes, int from) = 0;

  /// Call this only in a `catch`.
  virtual void abort(const std::string& cause) = 0;

  /// Returns once all the ranks have called `barrier`.
  void barrier() {
    double nothing = 0;
    sum({&nothing, 1});
  }

  template <class Plain>
  void broadcast_value(Plain& value, int from = 0) {
    broadcast(std::as_writable_bytes(std::span(&value, 1)), from);
  }

  /// Broadcasts a string or a vector, whose length only the rank `from` knows.
  template <class List>
  void broadcast_list(List& list, int from = 0) {
    std::size_t length = list.size();
    broadcast_value(length, from);
    list.resize(length);
    broadcast(std::as_writable_bytes(std::span(list)), from);
  }

  /// Gives every rank the lists of all the ranks.
  template <class List>
  std::vector<List> all_gather(const List& own) {
    std::vector<List> all(to_size(size()), own);
    for (int from = 0; from < size(); ++from) broadcast_list(all[to_size(from)], from);
    return all;
  }
};

template <Communicator C>
class CommunicatorOf final : public AnyCommunicator {
 public:
  explicit CommunicatorOf(C& ranks) : ranks_(ranks) {}

  int rank() const override { return ranks_.rank(); }
  int size() const override { return ranks_.size(); }
  void start_sum(const ReduceBuffer& values) override {
    values.visit([&](auto span) { ranks_.start_sum(span); });
  }
  void advance() override { ranks_.advance(); }
  void finish_sums() override { ranks_.finish_sums(); }
  void broadcast(std::span<std::byte> bytes, int from) override { ranks_.broadcast(bytes, from); }
  void abort(const std::string& cause) override { ranks_.abort(cause); }

 private:
  C& ranks_;
};

/// The message of the exception that is being handled. Call this only in a `catch`.
inline std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "something was thrown that is not a std::exception";
  }
}

/// Runs `work`, which the other ranks may be waiting for, and ends all the ranks if it fails.
template <class Work>
auto or_abort(AnyCommunicator& ranks, const Work& work) {
  try {
    return work();
  } catch (...) {
    ranks.abort(current_exception_text());
    throw;
  }
}

}  // namespace detail
}  // namespace millrace
