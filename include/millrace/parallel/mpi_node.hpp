#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/os/cores.hpp>
#include <millrace/core/os/system.hpp>
#include <string>
#include <string_view>
#include <vector>

// How the MPI ranks on one machine share it.
namespace millrace::detail {

/// Throws unless an MPI call succeeded. `doing` completes "MPI failed to".
inline void check_mpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail("MPI failed to ", doing, ": ", std::string_view(cause.data()));
}

/// The ranks that the launcher of Open MPI or of MPICH has started on this machine, or 0 under another launcher. MPI
/// itself can count them only if they all take part, and those outside a split communicator may never do so.
inline int ranks_launched_here() {
  int count = 0;
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    const std::string value = os::environment_variable(name).value_or("");
    if (count == 0) std::from_chars(value.data(), value.data() + value.size(), count);
  }
  return count;
}

struct NodePlace {
  int local_rank = 0;
  int cores = 1;
};

/// Works out this rank's share of the cores. Each processor is divided equally among the ranks that may run on it, and
/// a container's CPU quota is divided equally among the machine's ranks. If the machine has ranks outside the
/// communicator, a rank takes at most an equal share of the launcher's processors.
inline NodePlace place_on_node(MPI_Comm ranks) {
  const auto check = [](int status) { check_mpi(status, "share the machine among its ranks"); };
  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  int local_rank = 0;
  int neighbours = 1;
  check(MPI_Comm_rank(node, &local_rank));
  check(MPI_Comm_size(node, &neighbours));
  const std::vector<int> own = os::affinity_mask();
  int processors = own.back() + 1;
  check(MPI_Allreduce(MPI_IN_PLACE, &processors, 1, MPI_INT, MPI_MAX, node));
  std::vector<int> users(to_size(processors));
  for (const int processor : own) users[to_size(processor)] = 1;
  check(MPI_Allreduce(MPI_IN_PLACE, users.data(), processors, MPI_INT, MPI_SUM, node));
  check(MPI_Comm_free(&node));

  double cores = 1e-6;  // keeps a rounding error from truncating a whole number to the number below
  for (const int processor : own) cores += 1.0 / users[to_size(processor)];
  const int launched = std::max(ranks_launched_here(), neighbours);
  if (launched > neighbours) cores = std::min(cores, static_cast<double>(os::cores_of_parent()) / launched);
  cores = std::min(cores, os::cgroup_quota("") / launched);
  return {local_rank, std::max(static_cast<int>(cores), 1)};
}

}  // namespace millrace::detail
