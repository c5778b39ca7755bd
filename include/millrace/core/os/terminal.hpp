#pragma once

#include <cstddef>

namespace millrace::detail::os {

/// Whether standard error goes to a terminal that can redraw a line.
bool errors_go_to_terminal();

/// The width of the terminal on standard error, or 80 where that is unknown.
std::size_t terminal_columns();

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/terminal.ipp>
#endif
