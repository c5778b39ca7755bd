#pragma once

#include <unistd.h>

#include <millrace/core/error.hpp>
#include <millrace/core/os/system.hpp>
#include <span>
#include <string>
#include <vector>

namespace example {

/// Whether mpirun or Slurm started this process.
inline bool is_a_rank() {
  using millrace::detail::os::environment_variable;
  return environment_variable("PMIX_RANK") || environment_variable("PMI_RANK");
}

/// Replaces this process by `ranks` copies of it on this machine, which talk over shared memory and loopback only.
[[noreturn]] inline void relaunch_as_ranks(int ranks, std::span<char*> arguments) {
  std::vector<std::string> words{"mpirun",
                                 "-n",
                                 std::to_string(ranks),
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "--quiet",
                                 "--mca",
                                 "pml",
                                 "ob1",
                                 "--mca",
                                 "btl",
                                 "self,vader",
                                 "--mca",
                                 "oob_tcp_if_include",
                                 "lo"};
  if (::geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  ::execvp(pointers[0], pointers.data());
  throw millrace::Error("cannot start mpirun; install Open MPI (Debian: openmpi-bin)");
}

}  // namespace example
