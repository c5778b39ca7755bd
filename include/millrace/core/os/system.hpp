#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace millrace::detail::os {

std::optional<std::string> environment_variable(const char* name);

/// Looks for the driver's files, on Linux, under WSL2 and on Windows.
bool has_nvidia_driver();

/// The bytes that can be allocated without swapping, within a container's limit. The result is 0 where the amount is
/// unknown.
std::size_t available_memory();

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/system.ipp>
#endif
