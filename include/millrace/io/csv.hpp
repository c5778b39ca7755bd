#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/io/csv_options.hpp>
#include <millrace/io/element_type.hpp>
#include <type_traits>

namespace millrace {

namespace detail {

/// A cell's value. From 2^53 up a double skips whole numbers, so those are also given exactly.
struct CsvNumber {
  static constexpr double exact_limit = 0x1p53;

  double value = 0;
  std::uint64_t magnitude = 0;  // 0 below the limit, and unless the value is whole and fits in 64 bits
};

/// Writes a number to `to` as a `T`. Returns false if it does not fit.
template <class T>
bool store_csv_number(CsvNumber number, void* to) {
  T& element = *static_cast<T*>(to);
  if constexpr (std::is_floating_point_v<T>) {
    element = static_cast<T>(number.value);
    return std::isinf(element) == std::isinf(number.value);
  } else {
    if (std::abs(number.value) < CsvNumber::exact_limit) {
      if (!can_hold<T>(number.value)) return false;
      element = static_cast<T>(number.value);
      return true;
    }
    const bool negative = number.value < 0;
    const auto largest = static_cast<std::uint64_t>(negative ? 0 : std::numeric_limits<T>::max());
    const auto lowest = static_cast<std::uint64_t>(static_cast<std::int64_t>(+std::numeric_limits<T>::lowest()));
    element = static_cast<T>(negative ? 0 - number.magnitude : number.magnitude);
    return number.magnitude != 0 && number.magnitude <= (negative ? 0 - lowest : largest);
  }
}

/// The tensor that a table is read into, without its element type.
struct CsvDestination {
  template <Element T>
  explicit CsvDestination(Tensor<T>& tensor)
      : storage(&tensor.storage()), type(type_name<T>), store(store_csv_number<T>) {}

  TensorStorage* storage;
  TypeName type;
  bool (*store)(CsvNumber, void*);
};

void decode_csv(Bytes bytes, const std::filesystem::path& file, const CsvOptions& options, const CsvDestination& to);

void read_csv_file(const std::filesystem::path& file, const CsvOptions& options, const CsvDestination& to);

}  // namespace detail

/// Reads a table of numbers as rows x columns. The delimiter, the decimal mark, titles and a header are recognised.
/// Whatever is ambiguous gives an error or a warning that names the line, and the option that settles it.
template <Element T = float>
Tensor<T> read_csv(const std::filesystem::path& file, const CsvOptions& options = {}) {
  Tensor<T> table;
  detail::read_csv_file(file, options, detail::CsvDestination(table));
  return table;
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/csv.ipp>
#endif
