#pragma once

#include <matio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <millrace/io/arrays/mat_stream.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// matio trusts a version 5 file: it allocates what a nested header claims, reads on past the end of an array, and
// ignores checksums. Nor does it give the name or the class of an object. So the headers are walked here first.
namespace millrace::detail {

/// The way from a variable to a value inside it: the number of the child at each level.
using MatPlace = std::vector<std::size_t>;

class MatFraming {
 public:
  /// Reads the header of the variable at `extent`.
  MatFraming(const os::InputFile& file, const MatExtent& extent, std::endian order, const std::filesystem::path& label)
      : in_(file, extent, label), order_(order), label_(label) {
    const Tag whole = tag();
    if (whole.type != MAT_T_MATRIX) damaged();
    end_ = in_.position() + whole.size;
    root_ = header();
  }

  const std::string& name() const { return root_.name; }

  /// Checks the sizes that the variable and all within it claim. Returns the class of each object among them.
  std::map<MatPlace, std::string> check(std::size_t max_bytes) {
    max_bytes_ = max_bytes;
    walk(root_);
    if (root_.type == MAT_C_CELL || root_.type == MAT_C_STRUCT) in_.finish(end_);
    return objects_;
  }

  /// Checks that a numeric variable's values are all there, and undamaged.
  void check_values() {
    if (in_.position() < end_) {
      const Tag values = tag();
      if (!values.packed) in_.skip(values.size);
    }
    in_.finish(end_);
  }

 private:
  struct Tag {
    std::uint32_t type;
    std::size_t size;
    bool packed;  // Up to four bytes of contents share the tag's eight.
    std::array<std::byte, 8> bytes;
  };

  struct Header {
    std::uint32_t type = MAT_C_EMPTY;
    std::vector<Index> extents{};
    std::string name{};
  };

  [[noreturn]] void damaged() const { fail_file(label_, "it is damaged, inside the header of an array"); }

  std::uint32_t word(std::string_view bytes, std::size_t at) const {
    if (at + 4 > bytes.size()) damaged();
    return read_number<std::uint32_t>(reinterpret_cast<const std::byte*>(bytes.data() + at), order_);
  }

  Tag tag() {
    std::array<std::byte, 8> bytes{};
    in_.read(bytes);
    const std::uint32_t first = word(as_text(bytes), 0);
    if (first >> 16U == 0) return {first, word(as_text(bytes), 4), false, bytes};
    if (first >> 16U > 4) damaged();
    return {first & 0xFFFFU, first >> 16U, true, bytes};
  }

  std::string contents() {
    constexpr std::size_t longest = std::size_t{1} << 24U;
    const Tag next = tag();
    if (next.packed) return std::string(as_text(next.bytes).substr(4, next.size));
    if (next.size > longest) damaged();
    std::string bytes((next.size + 7) / 8 * 8, '\0');
    in_.read(std::as_writable_bytes(std::span(bytes)));
    return bytes.substr(0, next.size);
  }

  Header header() {
    Header found{word(contents(), 0) & 0xFFU};
    const std::string extents = found.type == MAT_C_OPAQUE ? "" : contents();
    for (std::size_t at = 0; at < extents.size(); at += 4) found.extents.push_back(word(extents, at));
    found.name = contents();
    found.name.resize(std::min(found.name.find('\0'), found.name.size()));
    return found;
  }

  /// The number of elements, or some number over 2^32 if there are more than that.
  static std::uint64_t elements(const Header& array) {
    std::uint64_t count = 1;
    for (const Index extent : array.extents) count = std::min(count, std::uint64_t{1} << 32U) * to_size(extent);
    return count;
  }

  void walk(const Header& array) {
    if (array.type >= MAT_C_DOUBLE && array.type <= MAT_C_UINT64) return check_count(array);
    if (array.type == MAT_C_CELL) return walk_children(array, 1);
    if (array.type == MAT_C_STRUCT) {
      const std::size_t name_length = word(contents(), 0);
      return walk_children(array, contents().size() / std::max<std::size_t>(name_length, 1));
    }
    if (array.type == MAT_C_FUNCTION) objects_[place_] = "function_handle";
    if (array.type == MAT_C_OPAQUE) contents();  // the name of the system of classes, such as MCOS
    if (array.type == MAT_C_OPAQUE || array.type == MAT_C_OBJECT) objects_[place_] = contents();
  }

  void check_count(const Header& array) {
    if (elements(array) == 0) return;
    const Tag values = tag();
    const std::size_t size = values.type <= MAT_T_UINT64 ? Mat_SizeOf(static_cast<matio_types>(values.type)) : 0;
    if (size > 0 && values.size / size == elements(array)) return;
    const Shape shape = shape_from<Index>(array.extents, label_);
    check_size_limit(shape, Mat_SizeOfClass(static_cast<int>(array.type)), max_bytes_, label_);
    fail_file(label_, "it is damaged: a header claims ", shape, " values, but ", values.size, " bytes follow it");
  }

  void walk_children(const Header& array, std::size_t fields) {
    constexpr std::size_t deepest = 64;
    constexpr std::size_t bytes_for_each = 256;  // about what matio keeps for a value
    if (place_.size() == deepest) fail_file(label_, "its cells and structs are nested more than ", deepest, " deep");
    const std::uint64_t count = std::min(elements(array), std::uint64_t{1} << 32U) * fields;
    children_ += count;
    if (children_ > std::max(max_bytes_, default_size_limit) / bytes_for_each) {
      fail_file(label_, "its headers claim ", children_, " cells or fields, which is over the limit of ",
                byte_size(max_bytes_), "; if that is right, raise max_bytes in the reader's options");
    }
    for (place_.push_back(0); place_.back() < count; ++place_.back()) {
      const Tag child = tag();
      if (child.type != MAT_T_MATRIX || child.packed) damaged();
      const std::size_t end = in_.position() + child.size;
      if (child.size > 0) walk(header());
      if (in_.position() > end) damaged();
      in_.skip(end - in_.position());
    }
    place_.pop_back();
  }

  MatStream in_;
  std::endian order_;
  const std::filesystem::path& label_;
  Header root_;
  std::size_t end_ = 0;
  std::size_t max_bytes_ = 0;
  std::uint64_t children_ = 0;
  MatPlace place_;
  std::map<MatPlace, std::string> objects_;
};

}  // namespace millrace::detail
