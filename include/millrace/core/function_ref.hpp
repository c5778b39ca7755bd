#pragma once

#include <concepts>
#include <utility>

namespace millrace::detail {

template <class Signature>
class FunctionRef;

/// A non-owning reference to a callable. Unlike `std::function`, a `FunctionRef` never allocates.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Callable>
  FunctionRef(const Callable& callable)  // NOLINT(*-explicit-*)
      : callable_(&callable), call_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace millrace::detail
