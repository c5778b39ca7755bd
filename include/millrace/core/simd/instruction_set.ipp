#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/simd/instruction_set.hpp>

namespace millrace {

MILLRACE_API std::string to_string(InstructionSet set) {
  switch (set) {
    case InstructionSet::avx512:
      return "avx512";
    case InstructionSet::avx2:
      return "avx2";
    default:
      return "baseline";
  }
}

MILLRACE_API std::vector<InstructionSet> supported_instruction_sets() {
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

}  // namespace millrace

namespace millrace::detail::cpu {

MILLRACE_API InstructionSet supported_set_named(const std::string& name) {
  const std::vector<InstructionSet> supported = supported_instruction_sets();
  for (const InstructionSet set : supported) {
    if (to_string(set) == name) return set;
  }
  fail<DeviceError>("this processor cannot run the instruction set \"", name, "\"; it has ", joined(supported));
}

MILLRACE_API InstructionSet default_instruction_set() {
  const std::string name = os::environment_variable("MILLRACE_INSTRUCTION_SET").value_or("");
  return name.empty() ? supported_instruction_sets().back() : supported_set_named(name);
}

}  // namespace millrace::detail::cpu
