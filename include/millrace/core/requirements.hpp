#pragma once

// The core of Millrace needs the standard library, threads and nlohmann-json. Each top-level header checks that first.
#if !defined(__GNUC__) && !defined(__clang__)
#error "millrace: the kernels need g++ or clang; on Windows, use MinGW or WSL2"
#endif
#if !__has_include(<nlohmann/json.hpp>)
#error "millrace: <millrace/millrace.hpp> needs nlohmann-json (Debian: nlohmann-json3-dev)"
#endif
