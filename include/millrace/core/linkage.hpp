#pragma once

// The library works in two modes. By default it is header-only: a header `x.hpp` ends by including `x.ipp`, whose
// definitions are inline. With MILLRACE_COMPILED, the headers only declare those functions, and compiled.cpp defines
// them once for the whole program.

#if defined(MILLRACE_COMPILED)
#define MILLRACE_HOT_API
#else
/// Marks a definition in an .ipp file that loops over data, or runs many times in a step.
#define MILLRACE_HOT_API inline
#endif

/// Marks any other definition in an .ipp file. The compiler optimises it for size, which takes less time.
#define MILLRACE_API [[gnu::cold]] MILLRACE_HOT_API

// A program that mixed the modes would have two different definitions of many functions. So one name is thread-local in
// compiled mode and an ordinary variable otherwise. The linker refuses such a mix, and its message shows the name.
#if defined(__ELF__) && !defined(__CUDA_ARCH__)
extern "C" {
#if defined(MILLRACE_COMPILED)
extern __thread char millrace_cannot_mix_header_only_and_compiled_files;
[[gnu::used]] inline char* millrace_compiled_mode() { return &millrace_cannot_mix_header_only_and_compiled_files; }
#else
[[gnu::used]] inline char millrace_cannot_mix_header_only_and_compiled_files = 0;
#endif
}
#endif
