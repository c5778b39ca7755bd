#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/element_type.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace millrace {

struct CsvOptions {
  std::vector<std::string> columns{};  ///< by name, in the order wanted; by default all. The others may hold anything.
  bool allow_missing = false;          ///< an empty cell, or one such as "NA", becomes NaN, and is not an error
  char delimiter = 0;                  ///< by default, the one that the file uses
  char decimal = 0;                    ///< '.' or ','; by default, the one that the numbers show
  std::string encoding{};              ///< such as "Shift_JIS"; by default UTF-8, Windows-1252, or UTF-16 with a BOM
};

namespace detail {

/// Parses a table of numbers. A value for which `fits` is false is an error that names `type`.
Tensor<double> decode_csv(Bytes bytes, const std::filesystem::path& file, const CsvOptions& options, TypeName type,
                          bool (*fits)(double));

}  // namespace detail

/// Reads a table of numbers as rows x columns. The delimiter, the decimal mark, titles and a header are recognised.
/// Whatever is ambiguous is an error that names the line.
template <Element T = float>
Tensor<T> read_csv(const std::filesystem::path& file, const CsvOptions& options = {}) {
  Tensor<double> values =
      detail::decode_csv(detail::os::read_file(file), file, options, detail::type_name<T>, detail::can_hold<T, double>);
  if constexpr (std::is_same_v<T, double>) {
    return values;
  } else {
    Tensor<T> converted(values.shape());
    for (std::size_t i = 0; i < values.size(); ++i) converted[i] = static_cast<T>(values[i]);
    return converted;
  }
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/csv.ipp>
#endif
