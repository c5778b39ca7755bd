#pragma once

#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/os/system.hpp>

namespace millrace {
namespace detail::cpu {

inline int thread_count(int wanted) {
  check_option(wanted >= 0 && wanted <= 4096, "the number of threads", wanted,
               "from 1 to 4096, or 0 for all the cores");
  return wanted > 0 ? wanted : core_budget();
}

}  // namespace detail::cpu

MILLRACE_API Cpu::Shared::Shared(const CpuOptions& options)
    : machine(options.instruction_set ? detail::cpu::supported_set_named(to_string(*options.instruction_set))
                                      : detail::cpu::default_instruction_set(),
              detail::cpu::thread_count(options.threads), options.spin_seconds),
      direct_convolution(options.direct_convolution) {
  detail::check_option(options.spin_seconds >= 0, "spin_seconds", options.spin_seconds, "0 or more");
}

MILLRACE_API Cpu::Cpu(const CpuOptions& options) : shared_(std::make_shared<Shared>(options)) {}

MILLRACE_API Cpu Cpu::open(std::string_view /*which*/, const DeviceOptions& options, std::string reason) {
  Cpu cpu = Cpu(CpuOptions{options.threads}).with_precision(options.precision);
  cpu.shared_->reason = std::move(reason);
  return cpu;
}

MILLRACE_API void Cpu::set_threads(int count) const {
  const int wanted = detail::cpu::thread_count(count);
  if (wanted != threads()) Turn(*shared_).machine.set_threads(wanted);
}

MILLRACE_API Cpu Cpu::sibling(int /*number*/) const {
  return Cpu({threads(), instruction_set(), shared_->direct_convolution, shared_->machine.spin_seconds()})
      .with_precision(precision_);
}

MILLRACE_API std::string Cpu::description() const {
  return detail::text("CPU (", instruction_set(), ", ", threads(), threads() == 1 ? " thread)" : " threads)");
}

MILLRACE_API DeviceInfo Cpu::info() const {
  DeviceInfo info{.name = "CPU",
                  .precision = precision_,
                  .memory_free = detail::os::available_memory(),
                  .instruction_set = to_string(instruction_set()),
                  .threads = threads(),
                  .reason = shared_->reason};
  if (uses_bf16_) {
    const Turn turn(*shared_);
    info.notes = shared_->precisions.notes();
  } else if (precision_ == Precision::bf16) {
    info.notes.emplace_back("bf16 needs AVX-512 BF16, which is not at hand, so everything runs in fp32");
  }
  if (precision_ == Precision::bf16_storage)
    info.notes.emplace_back("on the CPU, bf16-storage rounds as a GPU does, but it is slower than fp32");
  return info;
}

MILLRACE_API Cpu Cpu::with_precision(Precision precision) const {
  if (precision == Precision::tf32) detail::fail<DeviceError>("the CPU backend has no tf32; use fp32 or bf16");
  Cpu changed = *this;
  changed.precision_ = precision == Precision::automatic ? Precision::fp32 : precision;
  changed.uses_bf16_ = (precision == Precision::bf16 || precision == Precision::bf16_storage) &&
                       detail::cpu::has_bf16(instruction_set());
  return changed;
}

}  // namespace millrace
