#pragma once

// The templates behind replicas on the CPU that compiled.cpp instantiates, so that no other file has to.
#if defined(MILLRACE_COMPILED)

#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/parallel/device_replica.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types
#define MILLRACE_REPLICA_INSTANCES(declare, T) \
  declare std::unique_ptr<Replica> make_replica(GradientTask<T, Cpu>, const LoaderOptions&, ReplicaSetup<Cpu>)
// NOLINTEND(bugprone-macro-parentheses)

namespace millrace::detail {

MILLRACE_REPLICA_INSTANCES(extern template, float);
MILLRACE_REPLICA_INSTANCES(extern template, double);

}  // namespace millrace::detail

#endif
