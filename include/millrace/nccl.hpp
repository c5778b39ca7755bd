#pragma once

// Replicas on several GPUs. It needs NCCL 2: link `millrace::nccl`.

#include <millrace/parallel/nccl.hpp>  // IWYU pragma: export
