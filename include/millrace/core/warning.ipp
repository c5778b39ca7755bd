#pragma once

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <millrace/core/os/terminal.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/core/warning.hpp>
#include <mutex>
#include <set>
#include <utility>

namespace millrace {
namespace detail {

struct WarningChannel {
  std::recursive_mutex mutex;  // a handler may call the library, which may warn
  WarningHandler handler = print_warning;
  std::set<std::size_t> handled;  // the hashes of the messages that the handler has taken
  std::vector<Warning> printed;
  std::vector<Warning> between_runs;
  std::vector<std::vector<Warning>*> logs;
};

MILLRACE_API WarningChannel& warning_channel() {
  static auto* const channel = new WarningChannel;  // never destroyed, because a loader's thread can outlive `main`
  return *channel;
}

MILLRACE_API void add_warning(std::vector<Warning>& list, const Warning& warning) {
  constexpr int most_of_a_kind = 10;
  int of_this_kind = 0;
  for (const Warning& earlier : list) {
    if (earlier == warning) return;
    if (earlier.kind == warning.kind) ++of_this_kind;
  }
  if (of_this_kind < most_of_a_kind) list.push_back(warning);
  if (of_this_kind == most_of_a_kind)
    list.push_back({warning.kind, text("further warnings of the kind \"", warning.kind, "\" are left out")});
}

MILLRACE_API void raise_warning(std::string_view kind, std::initializer_list<Piece> message) {
  const Warning warning{std::string(kind), message_of(message)};
  const std::size_t hash = std::hash<std::string>()(warning.message);
  WarningChannel& channel = warning_channel();
  const std::scoped_lock lock(channel.mutex);
  if (!channel.handled.contains(hash)) {
    channel.handler(warning);  // if it throws, it gets this warning again the next time
    channel.handled.insert(hash);
  }
  if (channel.logs.empty()) add_warning(channel.between_runs, warning);
  for (std::vector<Warning>* log : channel.logs) add_warning(*log, warning);
}

MILLRACE_API WarningLog::WarningLog() {
  WarningChannel& channel = warning_channel();
  const std::scoped_lock lock(channel.mutex);
  arrived_.swap(channel.between_runs);
  channel.logs.push_back(&arrived_);
}

MILLRACE_API WarningLog::~WarningLog() {
  WarningChannel& channel = warning_channel();
  const std::scoped_lock lock(channel.mutex);
  std::erase(channel.logs, &arrived_);
}

MILLRACE_HOT_API void WarningLog::move_to(std::vector<Warning>& list) {
  const std::scoped_lock lock(warning_channel().mutex);
  for (const Warning& warning : arrived_) add_warning(list, warning);
  arrived_.clear();
}

}  // namespace detail

MILLRACE_API WarningHandler set_warning_handler(WarningHandler handler) {
  detail::WarningChannel& channel = detail::warning_channel();
  const std::scoped_lock lock(channel.mutex);
  channel.handled.clear();
  channel.printed.clear();
  return std::exchange(channel.handler, handler ? std::move(handler) : print_warning);
}

MILLRACE_API void print_warning(const Warning& warning) {
  detail::WarningChannel& channel = detail::warning_channel();
  const std::scoped_lock lock(channel.mutex);
  const std::size_t before = channel.printed.size();
  detail::add_warning(channel.printed, warning);
  if (channel.printed.size() == before) return;
  const char* erase_progress_bar = detail::os::errors_go_to_terminal() ? "\r\x1b[K" : "";
  std::cerr << detail::text(erase_progress_bar, "warning: ", detail::printable(channel.printed.back().message), '\n');
}

MILLRACE_API void emit_warning(const Warning& warning) {
  detail::warn(detail::printable(warning.kind), warning.message);
}

MILLRACE_API void throw_warning(const Warning& warning) { throw WarningError(warning.message); }

}  // namespace millrace
