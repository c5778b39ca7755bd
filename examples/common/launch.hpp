#pragma once

#include <unistd.h>

#include <cstdlib>
#include <millrace/millrace.hpp>
#include <span>
#include <string>
#include <vector>

namespace example {

/// Whether mpirun or Slurm started this process.
inline bool is_a_rank() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no other threads yet
  return std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
}

/// Replaces this process by `ranks` copies of it on this machine, which talk over shared memory only.
[[noreturn]] inline void relaunch_as_ranks(int ranks, std::span<char*> arguments) {
  // These are for Open MPI 4. Version 5 refuses them as flags, but ignores them as variables.
  ::setenv("OMPI_MCA_oob_tcp_if_include", "lo", 0);  // NOLINT(concurrency-mt-unsafe): there are no other threads yet
  ::setenv("OMPI_MCA_orte_execute_quiet", "1", 0);   // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> words{
      "mpirun", "-n",  std::to_string(ranks), "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1",
      "--mca",  "btl", "self,vader"};
  if (::geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  ::execvp(pointers[0], pointers.data());
  throw millrace::Error("cannot start mpirun; install Open MPI (Debian: openmpi-bin)");
}

}  // namespace example
