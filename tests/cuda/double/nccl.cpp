// NCCL, which adds only when every rank's stream has got there. It connects one set of ranks at a time.

#include <nccl.h>

#include <map>
#include <memory>

#include "runtime.hpp"

namespace {

/// The ranks' all-reduces of one number.
struct Meeting {
  std::vector<fake::Mark> arrivals;
  std::vector<void*> arrays;
  std::set<bool> from_graphs;
  bool is_done = false;
};

struct Link {
  std::map<long, Meeting> meetings;
  bool is_broken = false;
};

std::shared_ptr<Link> newest_link;

struct Rank {
  std::shared_ptr<Link> link;
  std::size_t size;
  int number;
  long calls = 0;
  long launches = 0;
  bool is_aborted = false;
};

template <class T>
bool try_to_add(Rank& rank, long number, std::size_t count) {
  Meeting& meeting = rank.link->meetings[number];
  if (meeting.is_done || rank.is_aborted) return true;
  if (number == fake::machine().all_reduce_that_hangs) rank.link->is_broken = true;
  if (rank.link->is_broken || meeting.arrivals.size() < rank.size) return false;
  if (!std::all_of(meeting.arrivals.begin(), meeting.arrivals.end(), fake::run_to)) return false;
  if (meeting.from_graphs.size() > 1) fake::violation("some ranks captured an all-reduce, and others did not");
  for (std::size_t i = 0; i < count; ++i) {
    T sum = 0;
    for (const void* array : meeting.arrays) sum += static_cast<const T*>(array)[i];
    for (void* array : meeting.arrays) static_cast<T*>(array)[i] = sum;
  }
  ++fake::machine().all_reduces;
  return meeting.is_done = true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
struct ncclComm {
  std::shared_ptr<Rank> rank;
  std::shared_ptr<int> held_by_graphs = std::make_shared<int>();
};

const char* ncclGetErrorString(ncclResult_t /*status*/) { return "a pretended error"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  newest_link = std::make_shared<Link>();
  return id->internal[0] = 'm', ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int size, ncclUniqueId id, int rank) {
  if (id.internal[0] != 'm') return ncclInvalidArgument;
  return *made = new ncclComm{std::make_shared<Rank>(Rank{newest_link, static_cast<std::size_t>(size), rank})},
         ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t own) {
  const auto turn = fake::turn();
  if (own->held_by_graphs.use_count() > 1) fake::violation("ncclCommAbort waits for ever, for a graph to be destroyed");
  own->rank->is_aborted = own->rank->link->is_broken = true;
  return delete own, ncclSuccess;
}

/// The cards work on while the host polls.
ncclResult_t ncclCommGetAsyncError(ncclComm_t own, ncclResult_t* state) {
  const auto turn = fake::turn();
  fake::run_all_streams();
  const Rank& rank = *own->rank;
  const bool is_stuck = rank.link->is_broken && rank.launches > 0 && !rank.link->meetings[rank.launches - 1].is_done;
  return *state = is_stuck ? ncclRemoteError : ncclSuccess, ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t own, cudaStream_t stream) {
  const auto turn = fake::turn();
  const bool is_double = type == ncclDouble;
  if (from != to || (!is_double && type != ncclFloat) || operation != ncclSum ||
      !fake::on_device(to, (is_double ? 8 : 4) * count))
    return ncclInvalidArgument;
  if (own->rank->calls++ == fake::machine().all_reduce_that_fails && own->rank->number == 1) return ncclSystemError;
  fake::enqueue_made(stream, [rank = own->rank, hold = own->held_by_graphs, is_captured = fake::is_capturing(), to,
                              count, is_double](cudaStream_t running) {
    const long number = rank->launches++;
    Meeting& meeting = rank->link->meetings[number];
    meeting.arrivals.push_back(fake::end_of(running));
    meeting.arrays.push_back(to);
    meeting.from_graphs.insert(is_captured);
    return
        [=] { return is_double ? try_to_add<double>(*rank, number, count) : try_to_add<float>(*rank, number, count); };
  });
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
