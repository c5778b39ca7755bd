#pragma once

#include <memory>
#include <millrace/core/parts.hpp>
#include <millrace/train/run.hpp>
#include <optional>
#include <tuple>

namespace millrace::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// Calls `event(callback)` where that compiles, and gives whether it does for any. An optional or a tuple of
/// callbacks stands for what it holds.
template <class Event, class Callback>
auto tell([[maybe_unused]] const Event& event, [[maybe_unused]] Callback& callback) {
  if constexpr (is_optional<std::remove_const_t<Callback>>) {
    if (callback) tell(event, *callback);
    return decltype(tell(event, *callback)){};
  } else if constexpr (is_tuple<std::remove_const_t<Callback>>) {
    return std::apply(
        [&](auto&... each) {
          (tell(event, each), ...);
          return std::bool_constant<(decltype(tell(event, each))::value || ...)>{};
        },
        callback);
  } else if constexpr (requires { event(callback); }) {
    event(callback);
    return std::true_type{};
  } else {
    return std::false_type{};
  }
}

/// Tells callbacks of an event, which is a call such as `on_step(run)`.
#define MILLRACE_TELL(callbacks, call) \
  ::millrace::detail::tell([&](auto& listener) -> decltype(listener.call) { return listener.call; }, callbacks)

template <class Callback, class Run>
auto hears_anything(Callback& callback, Run& run) {
  auto start = MILLRACE_TELL(callback, on_start(run));
  auto step = MILLRACE_TELL(callback, on_step(run));
  auto validation = MILLRACE_TELL(callback, on_validation(run));
  auto epoch = MILLRACE_TELL(callback, on_epoch(run));
  auto pause = MILLRACE_TELL(callback, on_pause(run));
  auto finish = MILLRACE_TELL(callback, on_finish(run));
  return std::bool_constant<start || step || validation || epoch || pause || finish>{};
}

template <class Callback, class Run>
concept Listens = decltype(hears_anything(std::declval<Callback&>(), std::declval<Run&>()))::value;

template <class Callback, class Run>
auto hears_pauses(Callback& callback, Run& run) {
  return MILLRACE_TELL(callback, on_pause(run));
}

/// Only a callback with `on_pause` can save or restore a checkpoint.
template <class Callback, class Run>
concept Pauses = decltype(hears_pauses(std::declval<Callback&>(), std::declval<Run&>()))::value;

/// A callback's `on_checkpoint` is compiled only if the run can have checkpoints.
template <class Run, bool WithCheckpoints, class Object>
void dispatch(const void* object, Event event, RunState& state, [[maybe_unused]] Archive* archive) {
  auto& callback = *static_cast<Object*>(const_cast<void*>(object));
  auto& run = static_cast<Run&>(state);
  if (event == Event::start) MILLRACE_TELL(callback, on_start(run));
  if (event == Event::step) MILLRACE_TELL(callback, on_step(run));
  if (event == Event::validation) MILLRACE_TELL(callback, on_validation(run));
  if (event == Event::epoch) MILLRACE_TELL(callback, on_epoch(run));
  if (event == Event::pause) MILLRACE_TELL(callback, on_pause(run));
  if (event == Event::finish) MILLRACE_TELL(callback, on_finish(run));
  if constexpr (WithCheckpoints) {
    if (event == Event::checkpoint) MILLRACE_TELL(callback, on_checkpoint(run, *archive));
  }
}

/// A callback's entry in the loop's table.
template <class Run, bool WithCheckpoints, class Object>
Callback table_entry(Object& object) {
  return {std::addressof(object), &dispatch<Run, WithCheckpoints, Object>};
}

}  // namespace millrace::detail
