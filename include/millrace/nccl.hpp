#pragma once

// Replicas on several GPUs. It needs NCCL 2: link `millrace::nccl`.

#if !__has_include(<nccl.h>)
#error "millrace: <millrace/nccl.hpp> needs NCCL 2 (pip: nvidia-nccl-cu13)"
#endif

#include <millrace/millrace.hpp>       // IWYU pragma: export
#include <millrace/parallel/nccl.hpp>  // IWYU pragma: export
