#pragma once

// Training across machines. It needs MPI 3: link `millrace::mpi`.

#include <millrace/parallel/mpi.hpp>  // IWYU pragma: export
