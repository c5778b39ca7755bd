#pragma once

#include <millrace/backend/backend.hpp>
#include <millrace/core/linkage.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

namespace millrace {

namespace detail {

/// A request such as "gpu:1", with the reasons why devices were passed over.
class DeviceSearch {
 public:
  explicit DeviceSearch(std::string_view request);

  /// Opens the backend `B` if its kind is `kind` and the request allows that kind.
  template <class B>
  std::optional<B> open(std::string_view kind, const DeviceOptions& options) {
    if (B::kind != kind || (kind_ != "auto" && kind_ != kind)) return std::nullopt;
    try {
      return B::open(which_, options, text("asked for ", request_, misses_.empty() ? "" : "; ", misses_));
    } catch (const DeviceError& error) {
      miss(kind, error.what());
      return std::nullopt;
    }
  }

  /// Notes that the program lists no backend of this kind.
  void not_listed(std::string_view kind);

  [[noreturn]] void give_up() const;

 private:
  void miss(std::string_view kind, std::string_view cause);

  std::string_view request_;
  std::string_view kind_;
  std::string_view which_;
  std::string misses_;
};

template <class Result, class B, class... Rest>
Result call_with_opened(auto& opened, auto& function) {
  auto& backend = std::get<std::optional<B>>(opened);
  if constexpr (sizeof...(Rest) > 0) {
    if (!backend) return call_with_opened<Result, Rest...>(opened, function);
  }
  return function(std::move(*backend));
}

}  // namespace detail

/// Opens the device that `request` names, among the listed backends, and gives `function(backend)`.
///
/// A request is "auto", "cpu", "gpu", "gpu:N", or "gpu:" and part of a card's name. Only "auto" falls back
/// to the CPU; the others throw a `DeviceError` with the cause. `backend.info().reason` explains the choice.
template <Backend First, Backend... Rest, class Function>
auto with_device(std::string_view request, const DeviceOptions& options, Function function) {
  detail::DeviceSearch search(request);
  std::tuple<std::optional<First>, std::optional<Rest>...> opened;
  for (const std::string_view kind : {"gpu", "cpu"}) {
    const auto opens = [&]<class B>(std::optional<B>& backend) {
      return (backend = search.open<B>(kind, options)).has_value();
    };
    if (std::apply([&](auto&... backends) { return (opens(backends) || ...); }, opened)) {
      return detail::call_with_opened<std::invoke_result_t<Function&, First>, First, Rest...>(opened, function);
    }
    if (First::kind != kind && ((Rest::kind != kind) && ...)) search.not_listed(kind);
  }
  search.give_up();
}

template <Backend First, Backend... Rest, class Function>
auto with_device(std::string_view request, Function function) {
  return with_device<First, Rest...>(request, DeviceOptions{}, std::move(function));
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/with_device.ipp>
#endif
