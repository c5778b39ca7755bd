#pragma once

#include <cstdint>
#include <millrace/core/error.hpp>
#include <millrace/core/os/system.hpp>
#include <string>
#include <vector>

namespace millrace {

/// The instruction sets that the CPU kernels are compiled for, whatever the compiler's flags.
enum class InstructionSet : std::uint8_t {
  baseline,  ///< 128-bit vectors: SSE2 on x86-64, NEON on Arm
  avx2,      ///< with FMA
  avx512,    ///< F, VL, BW and DQ
};

/// Such as "avx2".
std::string to_string(InstructionSet set);

/// The instruction sets that this processor and operating system can run, the widest last.
std::vector<InstructionSet> supported_instruction_sets();

namespace detail::cpu {

/// Whether the processor multiplies bf16 numbers with this instruction set.
inline bool has_bf16([[maybe_unused]] InstructionSet set) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  return set == InstructionSet::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

InstructionSet supported_set_named(const std::string& name);

/// The widest set, unless the environment variable MILLRACE_INSTRUCTION_SET names another.
InstructionSet default_instruction_set();

}  // namespace detail::cpu
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/simd/instruction_set.ipp>
#endif
