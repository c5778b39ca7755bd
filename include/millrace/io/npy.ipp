#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/io/npy.hpp>
#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// Says what a file that is mistaken for an .npy file seems to be.
MILLRACE_API const char* instead_of_npy(std::string_view bytes) {
  if (bytes.starts_with("PK")) {
    return "a zip archive, as .npz and PyTorch's .pt files are, and not an .npy file; read an .npz file with read_npz";
  }
  if (bytes.starts_with("\x1F\x8B")) return "compressed with gzip, and not an .npy file; unpack it with gunzip";
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
    return "a Python pickle, and not an .npy file; load it in Python, and save the array with numpy.save";
  return "not an .npy file";
}

MILLRACE_HOT_API NpyFile::NpyFile(Bytes bytes, const std::filesystem::path& file) : file_(file) {
  if (!as_text(bytes).starts_with(npy_signature) || bytes.size() < 12)
    fail_file(file, "it is ", instead_of_npy(as_text(bytes)));
  const auto version = std::to_integer<int>(bytes[6]);
  if (version < 1 || version > 3) fail_file(file, "its .npy version is ", version, ", and only 1 to 3 can be read");
  const std::size_t start = version == 1 ? 10 : 12;
  const std::size_t length = version == 1 ? read_number<std::uint16_t>(&bytes[8], std::endian::little)
                                          : read_number<std::uint32_t>(&bytes[8], std::endian::little);
  if (length > bytes.size() - start) fail_file(file, "it is cut short, inside its header");
  header_ = as_text(bytes.subspan(start, length));
  values_ = bytes.subspan(start + length);

  type_ = entry("descr");
  if (type_.starts_with('[')) fail_file(file, "it holds records with named fields; save each field as a plain array");
  type_ = type_.substr(1, type_.find_first_of("'\"", 1) - 1);
  if (type_.starts_with('>')) order_ = std::endian::big;
  if (type_.find_first_of("<>|=") == 0) type_.remove_prefix(1);
  const std::string_view fortran = entry("fortran_order");
  column_major_ = fortran.starts_with("True");
  if (!column_major_ && !fortran.starts_with("False")) damaged();
  read_shape(entry("shape"));
}

MILLRACE_HOT_API std::string_view NpyFile::entry(std::string_view key) const {
  const std::size_t colon = header_.find(':', header_.find(key));
  const std::string_view value = colon == std::string_view::npos ? "" : trimmed(header_.substr(colon + 1));
  if (value.empty()) damaged();
  return value;
}

MILLRACE_HOT_API void NpyFile::read_shape(std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos) damaged();
  for (tuple = trimmed(tuple.substr(1)); !tuple.starts_with(')'); tuple.remove_prefix(tuple.find_first_not_of("L, "))) {
    Index extent = 0;
    const auto [end, error] = std::from_chars(tuple.data(), tuple.data() + tuple.size(), extent);
    if (error != std::errc() || extent < 0 || extent > Index{1} << 40U) damaged();
    if (shape_.rank() == Shape::max_rank) fail_file(file_, "it has more than ", Shape::max_rank, " axes");
    shape_.push_back(extent);
    tuple.remove_prefix(to_size(end - tuple.data()));
  }
}

MILLRACE_API void NpyFile::refuse_type() const {
  if (type_ == "O") {
    fail_file(file_, "it holds values of type \"O\", which are pickled Python objects; save a plain array of numbers");
  }
  fail_file(file_, "it holds values of type \"", as_utf8(type_.substr(0, 20)),
            "\"; only integers, reals and booleans can be read");
}

MILLRACE_HOT_API void write_npy_values(char kind, std::size_t element_size, const Shape& shape, Bytes values,
                                       const std::filesystem::path& file) {
  std::string header =
      text("{'descr': '", element_size == 1 ? '|' : '<', kind, element_size, "', 'fortran_order': False, 'shape': (",
           joined(shape), shape.rank() == 1 ? ",), }" : "), }");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  const std::string start = text(npy_signature, '\1', '\0', static_cast<char>(header.size() % 256),
                                 static_cast<char>(header.size() / 256), header);
  os::AtomicFile out(file);
  out.write(std::as_bytes(std::span(start)));
  out.write(values);
  out.commit();
}

}  // namespace millrace::detail
