#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/core/error.hpp>
#include <string>
#include <string_view>
#include <vector>

// How a device is asked for, and what it says about itself.
namespace millrace {

/// How the products of dense and convolution layers are formed in a `float` model, and how its activations are stored.
/// Weights, sums and statistics always stay in fp32.
enum class Precision : std::uint8_t {
  fp32,          ///< strict
  tf32,          ///< factors rounded to 11 significant bits
  bf16,          ///< factors rounded to 8 significant bits
  automatic,     ///< a request only: tf32 on a card that has it, and fp32 elsewhere
  bf16_storage,  ///< like bf16, and the activations and their gradients are also stored in bf16
};

/// The name that `precision_named` takes.
inline std::string to_string(Precision precision) {
  if (precision == Precision::fp32) return "fp32";
  if (precision == Precision::automatic) return "auto";
  if (precision == Precision::bf16_storage) return "bf16-storage";
  return precision == Precision::tf32 ? "tf32" : "bf16";
}

/// Parses "fp32", "tf32", "bf16", "bf16-storage" or "auto", as from a command line. Any other name is an error.
inline Precision precision_named(std::string_view name) {
  for (const Precision precision :
       {Precision::fp32, Precision::tf32, Precision::bf16, Precision::bf16_storage, Precision::automatic}) {
    if (to_string(precision) == name) return precision;
  }
  detail::fail("there is no precision named \"", name,
               "\"; there are fp32, tf32, bf16 and auto, and also bf16-storage");
}

/// The options for `with_device`. Each backend uses the options that apply to it.
struct DeviceOptions {
  Precision precision = Precision::fp32;  ///< for the products of a `float` model, on any backend
  int threads = 0;                        ///< see `CpuOptions`
  bool deterministic = true;              ///< see `CudaOptions`
  std::size_t memory_limit = 0;           ///< see `CudaOptions`
  int timed_engines = 0;                  ///< see `CudaOptions`
};

/// What an open backend says of its device.
struct DeviceInfo {
  std::string name;                       ///< "CPU", or the card's name
  std::string pci_id{};                   ///< a card's PCI address, as `nvidia-smi` shows it
  Precision precision = Precision::fp32;  ///< the one in use, which is never `automatic`
  std::size_t memory_free = 0;            ///< what can still be allocated, within any limit
  std::string instruction_set{};          ///< set by the CPU backend only
  int threads = 0;                        ///< set by the CPU backend only
  std::string reason{};                   ///< why `with_device` chose this device
  std::vector<std::string> notes{};       ///< what else may affect a run
  bool has_tf32 = false;                  ///< whether the device is a card whose tensor cores take tf32 and bf16

  /// Whether `with_device` was asked for "auto".
  bool chosen_automatically() const { return reason.starts_with("asked for auto"); }
};

/// A card's busy time and memory use over one series of steps.
struct DeviceUsage {
  double busy_seconds = 0;        ///< measured between CUDA events around each step
  std::size_t memory_in_use = 0;  ///< the bytes that the backend has allocated on the card
};

}  // namespace millrace
