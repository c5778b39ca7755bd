#pragma once

#include <exception>
#include <millrace/core/linkage.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/data/batch.hpp>
#include <new>
#include <string_view>

namespace millrace::detail {

MILLRACE_API void rethrow_about(const std::string& sample) {
  const std::string name = printable(sample);
  try {
    throw;
  } catch (const std::bad_alloc&) {
    std::throw_with_nested(DataError(text("cannot read ", name, ": out of memory")));
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    std::throw_with_nested(DataError(text("cannot read ", cause.starts_with(name + ':') ? "" : name + ": ", cause)));
  } catch (...) {
    std::throw_with_nested(
        DataError(text("cannot read ", name, ": its reader threw something that is not a std::exception")));
  }
}

}  // namespace millrace::detail
