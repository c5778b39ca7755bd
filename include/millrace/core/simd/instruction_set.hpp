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

inline std::string to_string(InstructionSet set) {
  switch (set) {
    case InstructionSet::avx512:
      return "avx512";
    case InstructionSet::avx2:
      return "avx2";
    default:
      return "baseline";
  }
}

/// The instruction sets that this processor and operating system can run, the widest last.
inline std::vector<InstructionSet> supported_instruction_sets() {
  std::vector sets{InstructionSet::baseline};
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(InstructionSet::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    sets.push_back(InstructionSet::avx512);
  }
#endif
  return sets;
}

namespace detail::cpu {

/// Whether the processor multiplies bf16 numbers with this instruction set.
inline bool has_bf16([[maybe_unused]] InstructionSet set) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  return set == InstructionSet::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

inline InstructionSet supported_set_named(const std::string& name) {
  const std::vector<InstructionSet> supported = supported_instruction_sets();
  for (const InstructionSet set : supported) {
    if (to_string(set) == name) return set;
  }
  fail<DeviceError>("this processor cannot run the instruction set \"", name, "\"; it has ", joined(supported));
}

/// The widest set, unless the environment variable MILLRACE_INSTRUCTION_SET names another.
inline InstructionSet default_instruction_set() {
  const std::string name = os::environment_variable("MILLRACE_INSTRUCTION_SET").value_or("");
  return name.empty() ? supported_instruction_sets().back() : supported_set_named(name);
}

}  // namespace detail::cpu
}  // namespace millrace
