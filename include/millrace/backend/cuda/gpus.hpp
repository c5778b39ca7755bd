#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <millrace/backend/cuda/handles.hpp>
#include <millrace/backend/device.hpp>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/os/system.hpp>
#include <string>
#include <string_view>
#include <vector>

// The cards of this machine. Nothing here creates a context, so it works beside a card in exclusive mode.
namespace millrace {

/// What the CUDA runtime says of one card.
struct GpuInfo {
  int index = 0;           ///< in CUDA's order, which may differ from that of `nvidia-smi`
  std::string name;        ///< such as "NVIDIA H100"
  std::string pci_id;      ///< such as "0000:3B:00.0"
  int capability = 0;      ///< 86 for sm_86
  std::size_t memory = 0;  ///< the card's total, in bytes
  bool exclusive = false;  ///< takes one process at a time
  bool watchdog = false;   ///< drives a display, so kernels that run for seconds are ended

  /// Such as "gpu:0 (NVIDIA H100, 0000:3B:00.0)".
  friend std::string to_string(const GpuInfo& gpu) {
    return detail::text("gpu:", gpu.index, " (", gpu.name, ", ", gpu.pci_id, ')');
  }
};

namespace detail::cuda {

inline std::string version_text(int version) { return text(version / 1000, '.', version % 1000 / 10); }

[[noreturn, gnu::cold]] inline void explain_absence(cudaError_t status) {
  cudaGetLastError();
  int driver = 0;
  int runtime = 0;
  cudaDriverGetVersion(&driver);
  cudaRuntimeGetVersion(&runtime);
  if (driver == 0) {
    fail<DeviceError>("no NVIDIA driver is installed; install one, or in a container pass the GPU through to it");
  }
  if (status == cudaErrorInsufficientDriver) {
    fail<DeviceError>("the NVIDIA driver is too old: it runs CUDA ", version_text(driver),
                      ", and this program was built with ", version_text(runtime != 0 ? runtime : CUDART_VERSION),
                      "; update the driver, or build with an older toolkit");
  }
  if (status != cudaErrorNoDevice) check(status, "list its devices");
  if (const auto visible = os::environment_variable("CUDA_VISIBLE_DEVICES")) {
    fail<DeviceError>("CUDA_VISIBLE_DEVICES is \"", *visible, "\", which hides every GPU; unset it");
  }
  fail<DeviceError>("the NVIDIA driver finds no GPU; see whether nvidia-smi lists one");
}

inline int attribute(cudaDeviceAttr which, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, index), "describe a device");
  return value;
}

}  // namespace detail::cuda

/// Lists the CUDA devices. If there are none, it throws a `DeviceError` that says why and what to do.
[[gnu::cold]] inline std::vector<GpuInfo> list_gpus() {
  using detail::cuda::attribute, detail::cuda::check;
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
    detail::cuda::explain_absence(status);
  }
  std::vector<GpuInfo> gpus;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    std::array<char, 32> pci_id{};
    check(cudaGetDeviceProperties(&properties, index), "describe a device");
    check(cudaDeviceGetPCIBusId(pci_id.data(), pci_id.size(), index), "describe a device");
    gpus.push_back({index, properties.name, pci_id.data(), 10 * properties.major + properties.minor,
                    properties.totalGlobalMem, attribute(cudaDevAttrComputeMode, index) != cudaComputeModeDefault,
                    attribute(cudaDevAttrKernelExecTimeout, index) != 0});
  }
  return gpus;
}

namespace detail::cuda {

/// Returns the cards that match `which`, an index or part of a name. An empty string matches all cards. A number of
/// three digits or more is part of a name, as in "gpu:3070". Under MPI, the card of the local rank comes first.
[[gnu::cold]] inline std::vector<GpuInfo> gpus_matching(std::string_view which) {
  const std::vector<GpuInfo> all = list_gpus();
  int index = 0;
  const auto parsed = std::from_chars(which.data(), which.data() + which.size(), index);
  const bool is_index = parsed.ec == std::errc() && parsed.ptr == which.data() + which.size() && which.size() < 3;
  std::vector<GpuInfo> matching;
  for (const GpuInfo& gpu : all) {
    const bool named = lower_case(gpu.name).find(lower_case(which)) != std::string::npos;
    if (is_index ? gpu.index == index : named) matching.push_back(gpu);
  }
  if (matching.empty()) {
    const auto visible = os::environment_variable("CUDA_VISIBLE_DEVICES");
    fail<DeviceError>("there is no gpu:", which, "; CUDA has ", joined(all),
                      ". It counts NVIDIA cards only, from 0, so integrated graphics are not counted",
                      visible ? text(", and only those in CUDA_VISIBLE_DEVICES, which is \"", *visible, '"') : "");
  }
  const int local_rank = NodeShare::of_this_process().local_rank;
  std::rotate(matching.begin(), matching.begin() + local_rank % std::ssize(matching), matching.end());
  return matching;
}

/// Whether the card's tensor cores take tf32 and bf16.
inline bool has_tf32(const GpuInfo& gpu) { return gpu.capability >= 80; }

/// Resolves `automatic`, and throws for a precision that the card lacks.
inline Precision precision_on(const GpuInfo& gpu, Precision wanted) {
  if (wanted == Precision::automatic) return has_tf32(gpu) ? Precision::tf32 : Precision::fp32;
  if (wanted == Precision::fp32 || has_tf32(gpu)) return wanted;
  fail<DeviceError>(gpu, " has no ", wanted, ": that needs sm_80 or later, and it is sm_", gpu.capability,
                    "; use fp32");
}

}  // namespace detail::cuda

}  // namespace millrace
