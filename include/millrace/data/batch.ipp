#pragma once

#include <exception>
#include <millrace/core/linkage.hpp>
#include <millrace/data/batch.hpp>
#include <string_view>

namespace millrace::detail {

MILLRACE_API void rethrow_about(const std::string& sample) {
  try {
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    std::throw_with_nested(
        DataError(text("cannot read ", cause.starts_with(sample + ':') ? "" : sample + ": ", cause)));
  } catch (...) {
    std::throw_with_nested(
        DataError(text("cannot read ", sample, ": its reader threw something that is not a std::exception")));
  }
}

}  // namespace millrace::detail
