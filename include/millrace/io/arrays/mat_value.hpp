#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/hdf5_array.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <string>
#include <vector>

// A MAT file of any version, as a tree of values.
namespace millrace::detail {

/// What a value is, which is known before its numbers are read.
struct MatHeader {
  enum class Kind : std::uint8_t { numeric, structure, cell, other };

  Kind kind = Kind::other;
  std::string class_name{};  // of any other kind: "char", "sparse", "complex", or an object's class
  Shape shape{};
  std::vector<std::string> fields{};
};

/// A variable, a field or the contents of a cell. Each `label` names the value for messages.
class MatValue {
 public:
  MatValue() = default;
  MatValue(const MatValue&) = delete;
  MatValue& operator=(const MatValue&) = delete;
  virtual ~MatValue() = default;

  const MatHeader& header() const { return header_; }

  /// A field of a struct's element, or with `field` 0 a cell's contents. Elements are in column-major order.
  virtual std::unique_ptr<MatValue> child(std::size_t element, std::size_t field,
                                          const std::filesystem::path& label) = 0;

  /// The numbers of a numeric value, which are to become values of `value_size` bytes.
  virtual StoredArray read(std::size_t value_size, std::size_t max_bytes, const std::filesystem::path& label) = 0;

  /// Gives up a numeric value's dataset, to be read in slices.
  virtual Hdf5Array release_dataset(const std::filesystem::path& label) {
    fail_file(label,
              "only a MAT file of version 7.3 can be read in slices; save it with -v7.3, or read the whole "
              "array with read_mat");
  }

 protected:
  MatHeader header_;
};

class MatFile {
 public:
  MatFile() = default;
  MatFile(const MatFile&) = delete;
  MatFile& operator=(const MatFile&) = delete;
  virtual ~MatFile() = default;

  virtual std::vector<std::string> names() const = 0;

  /// The variable at `index` in `names()`.
  virtual std::unique_ptr<MatValue> variable(std::size_t index, const std::filesystem::path& label) const = 0;
};

/// Such as "a 1x2 struct" or "a MATLAB table".
inline std::string describe(const MatHeader& header) {
  const std::string& name = header.class_name;
  if (header.kind == MatHeader::Kind::numeric) return text("a ", header.shape, " numeric array");
  if (header.kind == MatHeader::Kind::structure) return text("a ", header.shape, " struct");
  if (header.kind == MatHeader::Kind::cell) return text("a ", header.shape, " cell array");
  if (name == "table" || name == "timetable" || name == "function_handle") return "a MATLAB " + name;
  for (const char* array : {"char", "string", "sparse", "complex", "categorical", "datetime", "duration"}) {
    if (name == array) return text("a MATLAB ", name, " array");
  }
  return text("a MATLAB object of class ", name);
}

/// How to get numbers from a value that is not numeric. `name` is how MATLAB would spell the value.
inline std::string how_to_read(const MatHeader& header, const std::string& name) {
  const std::string& type = header.class_name;
  const auto save = [&](const char* function) { return text("in MATLAB, save ", function, '(', name, ')'); };
  if (header.kind == MatHeader::Kind::cell)
    return text("name one cell, as in ", name, "{1}, or read them all with read_mat_cells");
  if (header.kind == MatHeader::Kind::structure) {
    if (header.fields.empty() || header.shape.elements() == 0) return "it is empty";
    return text("name a field, as in ", name, header.shape.elements() > 1 ? "(1)." : ".", header.fields[0],
                "; its fields are ", abridged(header.fields, 50));
  }
  if (type == "table") return save("table2array") + " instead, or write a CSV file with writetable";
  if (type == "timetable")
    return text("in MATLAB, save ", name, ".Variables instead, or write a CSV file with writetimetable");
  if (type == "sparse") return save("full") + " instead";
  if (type == "complex") return text(save("real"), " and imag(", name, ") as two variables instead");
  if (type == "categorical") return save("double") + " - 1 instead, which numbers the classes from 0";
  if (type == "datetime") return save("posixtime") + " instead";
  if (type == "duration") return save("seconds") + " instead";
  if (type == "char" || type == "string")
    return text(save("str2double"), " instead, or double(categorical(cellstr(", name, "))) - 1 for names of classes");
  return "in MATLAB, save the numbers that it holds as plain arrays instead";
}

}  // namespace millrace::detail
