#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/io/idx.hpp>

namespace millrace::detail {

MILLRACE_HOT_API Shape idx_shape(Bytes bytes, const std::filesystem::path& file) {
  constexpr std::endian big = std::endian::big;
  if (is_gzip(bytes))
    fail_file(file, "it is compressed; include <millrace/gzip.hpp> and pass millrace::read_gzip as the reader");
  if (bytes.size() < 4 || read_number<std::uint16_t>(bytes.data(), big) != 0) {
    fail_file(file, "it is not an IDX file, which starts with two zero bytes, a type and a rank");
  }
  const auto rank = std::to_integer<std::size_t>(bytes[3]);
  if (rank > Shape::max_rank)
    fail_file(file, "it has ", rank, " axes, and at most ", Shape::max_rank, " are supported");
  if (bytes.size() < 4 + 4 * rank) fail_file(file, "it ends inside its header");
  Shape shape;
  for (std::size_t axis = 0; axis < rank; ++axis)
    shape.push_back(read_number<std::uint32_t>(&bytes[4 + 4 * axis], big));
  return shape;
}

}  // namespace millrace::detail
