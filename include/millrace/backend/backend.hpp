#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <millrace/backend/device.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/math.hpp>
#include <optional>
#include <string>

namespace millrace {
namespace detail {

/// Stands for every functor in the concept below.
struct AnyFunctor {
  static constexpr int sums = 1;
  MILLRACE_PORTABLE void operator()(const auto&... /*arguments*/) const {}
};

}  // namespace detail

/// Runs training steps without waiting for them, and brings a small result back from each.
///
/// - `submit(key, work, result, bytes)` calls `work`, which uploads and calls the backend's operations.
///   Steps with the same key must make the same calls with the same arguments, so that they can be replayed.
///   Up to `capacity` steps may be `waiting()`.
/// - `collect(host, wait)` copies the oldest step's result, or returns false if no result is ready yet.
template <class S>
concept StepQueue =
    requires(S steps, std::uint64_t key, detail::FunctionRef<void()> work, void* at, std::size_t bytes) {
      { S::capacity } -> std::convertible_to<std::size_t>;
      steps.submit(key, work, at, bytes);
      { steps.waiting() } -> std::same_as<std::size_t>;
      { steps.collect(at, true) } -> std::same_as<bool>;
      { steps.usage() } -> std::same_as<std::optional<DeviceUsage>>;
    };

/// Where a model's memory lives and its arithmetic runs. Copies of a backend are handles to the
/// same device. Operations take effect in the order of their calls, and only `download` has to wait
/// for them. Pointers are device addresses unless they are named `host`.
///
/// - `for_each<T>(grid, f)` calls `f(lanes, site)` over the grid, in any order.
/// - `reduce<T>(grid, f, finish)` calls `f(lanes, site, sums)`, which adds to `F::sums` sums, and then
///   `finish(channel, totals)` with each channel's totals in double. A flat grid has one total, as
///   channel 0. The order of the additions depends on the grid alone.
/// - A functor with `allows_wide_lanes()` may get vectors on a GPU too. `reduce` may then finish some channels
///   while it still sums others, and the order of the additions also depends on that function's answer.
/// - `for_each_index(count, f)` calls `f(i)`, for work that does not suit lanes.
/// - `convolve_weight_gradient` adds to its result. The other convolutions overwrite theirs. If they take
///   volumes too, the backend sets `static constexpr bool convolves_volumes`. Otherwise plain loops stand in for them.
/// - `scratch_bytes(tensor, upload)` bounds the memory that the backend takes for itself, given the sizes in bytes
///   of the largest tensor and the largest upload.
/// - `with_precision` gives another handle, or throws a `DeviceError`.
///
/// For `with_device`, a backend also has a `kind`, "cpu" or "gpu", and a static `open`. For `replicas(n)` it has
/// `sibling(number)`, which opens another device of its kind.
template <class B>
concept Backend = std::copyable<B> && std::movable<typename B::Memory> &&
                  requires(const B backend, const typename B::Memory memory, std::size_t bytes, void* host, float* to,
                           const float* from, Grid grid, Convolution convolution, detail::AnyFunctor f) {
                    { B::shares_host_memory } -> std::convertible_to<bool>;
                    { backend.description() } -> std::same_as<std::string>;
                    { backend.info() } -> std::same_as<DeviceInfo>;
                    { backend.with_precision(Precision::fp32) } -> std::same_as<B>;
                    { backend.scratch_bytes(bytes, bytes) } -> std::same_as<std::size_t>;
                    { backend.steps() } -> StepQueue;
                    { backend.allocate(bytes) } -> std::same_as<typename B::Memory>;
                    { memory.data() } -> std::same_as<void*>;
                    backend.upload(to, host, bytes);
                    backend.download(host, from, bytes);
                    backend.template for_each<float>(grid, f);
                    backend.template reduce<float>(grid, f, f);
                    backend.for_each_index(Index{}, f);
                    backend.gemm(Gemm<float>{});
                    backend.convolve(convolution, from, from, to, Epilogue<float>{});
                    backend.convolve_input_gradient(convolution, from, from, to, Epilogue<float>{});
                    backend.convolve_weight_gradient(convolution, from, from, to);
                  };

namespace detail {

template <class B>
concept ConvolvesVolumes = B::convolves_volumes;

}  // namespace detail
}  // namespace millrace
