#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/os/fork.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/parallel/communicator.hpp>
#include <millrace/parallel/mpi_node.hpp>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace millrace {

/// The processes of an MPI job, for `replicas(world)`. All the ranks must construct an `Mpi` together, before any
/// backend. From then on, each rank uses its share of its machine's cores, and opens the GPU of its local rank. An
/// error in an MPI call is thrown as an `Error`.
class Mpi {
 public:
  /// Uses `MPI_COMM_WORLD`. If MPI is not initialised yet, this object initialises it, and later finalises it.
  Mpi() : owns_mpi_(start()) { join(MPI_COMM_WORLD); }

  /// Uses the ranks of an application's own communicator, which is duplicated. Only the calling thread calls MPI.
  explicit Mpi(MPI_Comm ranks) { join(ranks); }

  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;

  /// During an exception the destructor does not wait for the other ranks. The launcher ends them when
  /// this process ends. In a forked child, it leaves MPI alone.
  ~Mpi() {
    detail::NodeShare::of_this_process().local_rank = local_rank_before_;
    detail::NodeShare::of_this_process().most_cores = cores_before_;
    if (fork_.in_child()) return;
    int finalised = 0;
    MPI_Finalized(&finalised);
    if (finalised != 0) return;
    MPI_Send(&calls_, 1, MPI_UINT64_T, (rank_ + 1) % size_, 0, ranks_);
    if (std::uncaught_exceptions() > exceptions_) {
      if (farewell_ != MPI_REQUEST_NULL) MPI_Cancel(&farewell_);
      MPI_Wait(&farewell_, MPI_STATUS_IGNORE);
      return;
    }
    MPI_Wait(&farewell_, MPI_STATUS_IGNORE);
    MPI_Comm_free(&ranks_);
    if (owns_mpi_) MPI_Finalize();
  }

  /// This process's number in the communicator, counted from 0.
  int rank() const { return rank_; }

  /// The number of processes in the communicator.
  int size() const { return size_; }

  /// This process's rank among the communicator's ranks on its machine.
  int local_rank() const { return local_rank_; }

  // The remaining functions implement `Communicator`.

  template <std::floating_point T>
  void start_sum(std::span<T> values) {
    in_pieces(values, [&](T* piece, int count, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, piece, count, sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ranks_,
                            request);
    });
  }

  void advance() { all_done(); }

  void finish_sums() {
    while (!all_done()) {
      check_neighbour();
      std::this_thread::yield();
    }
    requests_.clear();
  }

  void broadcast(std::span<std::byte> bytes, int from) {
    in_pieces(bytes, [&](std::byte* piece, int count, MPI_Request* request) {
      return MPI_Ibcast(piece, count, MPI_BYTE, from, ranks_, request);
    });
    finish_sums();
  }

  [[noreturn]] void abort(const std::string& cause) const {
    std::cerr << detail::text("error on rank ", rank_, ": ", printable(cause), '\n') << std::flush;
    MPI_Abort(ranks_, 1);
    std::_Exit(1);
  }

 private:
  static bool start() {
    int state = 0;
    MPI_Finalized(&state);
    if (state != 0) detail::fail("MPI has ended, and cannot start again; keep one millrace::Mpi for the whole program");
    MPI_Initialized(&state);
    if (state != 0) return false;
    detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &state), "start");
    return true;
  }

  void join(MPI_Comm ranks) {
    int running = 0;
    int finalised = 0;
    MPI_Initialized(&running);
    MPI_Finalized(&finalised);
    if (running == 0 || finalised != 0 || ranks == MPI_COMM_NULL)
      detail::fail("millrace::Mpi needs a running MPI, and a communicator that this rank is in");
    duplicate(ranks);
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &size_);
    const detail::NodePlace place = detail::place_on_node(ranks_);
    detail::check_mpi(MPI_Irecv(&neighbour_calls_, 1, MPI_UINT64_T, (rank_ + size_ - 1) % size_, 0, ranks_, &farewell_),
                      "listen");
    detail::NodeShare::of_this_process().local_rank = local_rank_ = place.local_rank;
    detail::NodeShare::of_this_process().most_cores = place.cores;
  }

  /// By default MPI aborts at an error. The copy returns its errors instead, and the original keeps its own handler.
  void duplicate(MPI_Comm ranks) {
    MPI_Errhandler earlier = MPI_ERRHANDLER_NULL;
    detail::check_mpi(MPI_Comm_get_errhandler(ranks, &earlier), "copy the communicator");
    MPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN);
    const int status = MPI_Comm_dup(ranks, &ranks_);
    MPI_Comm_set_errhandler(ranks, earlier);
    MPI_Errhandler_free(&earlier);
    detail::check_mpi(status, "copy the communicator");
  }

  /// Splits a long array over several calls, because MPI's counts are of type `int`.
  template <class T>
  void in_pieces(std::span<T> values, const auto& begin) {
    for (std::size_t count = 0; !values.empty(); values = values.subspan(count), ++calls_) {
      count = std::min(values.size(), std::size_t{1} << 27U);
      detail::check_mpi(begin(values.data(), static_cast<int>(count), &requests_.emplace_back(MPI_REQUEST_NULL)),
                        "reach the other ranks");
    }
  }

  bool all_done() {
    int done = 0;
    detail::check_mpi(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE),
                      "reach the other ranks");
    return done != 0;
  }

  /// A rank that exits tells the next rank how many collective calls it made. If this rank has made more calls, it
  /// would wait for ever, so it aborts.
  void check_neighbour() {
    int left = 0;
    detail::check_mpi(MPI_Test(&farewell_, &left, MPI_STATUS_IGNORE), "listen");
    if (left == 0 || neighbour_calls_ >= calls_) return;
    std::this_thread::sleep_for(std::chrono::seconds(1));  // gives the rank that left time to print its error
    abort(detail::text("rank ", (rank_ + size_ - 1) % size_, " has left, and this one still needs it"));
  }

  bool owns_mpi_ = false;
  detail::os::ForkWatch fork_;
  int exceptions_ = std::uncaught_exceptions();
  int local_rank_before_ = detail::NodeShare::of_this_process().local_rank;
  int cores_before_ = detail::NodeShare::of_this_process().most_cores;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  std::vector<MPI_Request> requests_;
  std::uint64_t calls_ = 0;
  std::uint64_t neighbour_calls_ = 0;
  MPI_Request farewell_ = MPI_REQUEST_NULL;
};

static_assert(Communicator<Mpi>);

}  // namespace millrace
