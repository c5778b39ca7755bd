#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <filesystem>
#include <millrace/data.hpp>
#include <string>
#include <vector>

#if defined(EXAMPLES_HAVE_ARRAYS)
#include <millrace/arrays.hpp>
#endif

#include "command_line.hpp"

// Signals from MAT files, as length x channels.
namespace example {

inline bool is_mat_file(const std::filesystem::path& file) {
  return file.extension() == ".mat" || file.extension() == ".MAT";
}

template <class T>
millrace::Tensor<T> read_variable(const std::filesystem::path& file, [[maybe_unused]] const std::string& name) {
#if defined(EXAMPLES_HAVE_ARRAYS)
  return millrace::read_mat<T>(file, name);
#else
  throw millrace::FileError(file,
                            "this program was built without millrace::arrays, which reads MAT files; install matio, "
                            "HDF5 and libzip (Debian: libmatio-dev libhdf5-dev libzip-dev), and configure it again");
#endif
}

struct MatFlags {
  void add_to(CommandLine& line, const char* about_variable) {
    line.group("MAT file");
    line.flag("--variable", "NAME", variable, about_variable);
    line.flag("--channels", "columns|rows", channels,
              "where a matrix has its channels (default: along its shorter axis)");
  }

  /// The channels of all the arrays that `variable` lists.
  millrace::Tensor<float> recording(const std::filesystem::path& file) const {
    std::vector<std::string> names(1);
    int depth = 0;  // A comma may also stand between subscripts.
    for (const char letter : variable) {
      depth += static_cast<int>(letter == '(' || letter == '{') - static_cast<int>(letter == ')' || letter == '}');
      if (letter == ',' && depth == 0) {
        names.emplace_back();
      } else {
        names.back() += letter;
      }
    }
    return side_by_side<float>(file, names, false);
  }

  /// A table of vectors, which are fields of `variable` if that is given, or of its columns if `names` are numbers.
  millrace::Tensor<double> columns(const std::filesystem::path& file, std::vector<std::string> names) const {
    if (variable.empty() || !std::all_of(names.begin(), names.end(), number_in)) {
      for (std::string& name : names) name.insert(0, variable.empty() ? "" : variable + '.');
      return side_by_side<double>(file, names, true);
    }
    const millrace::Tensor<double> all = signal<double>(file, variable);
    millrace::Tensor<double> table({all.shape()[0], names.size()});
    for (std::size_t k = 0; k < names.size(); ++k) {
      const millrace::Index column = number_in(names[k]) - 1;
      if (column >= all.shape()[1]) {
        throw millrace::FileError(
            file, variable + " has " + std::to_string(all.shape()[1]) + " column(s), so it has no column " + names[k]);
      }
      for (millrace::Index row = 0; row < all.shape()[0]; ++row) table(row, k) = all(row, column);
    }
    return table;
  }

  /// The numbers of the matrix's other columns, with commas between them.
  std::string columns_except(const std::filesystem::path& file, const std::vector<std::string>& left_out) const {
    const millrace::Index count = signal<double>(file, variable).shape()[1];
    std::string list;
    for (millrace::Index column = 1; column <= count; ++column) {
      if (std::find(left_out.begin(), left_out.end(), std::to_string(column)) == left_out.end())
        list += (list.empty() ? "" : ",") + std::to_string(column);
    }
    return list;
  }

  std::string variable;
  std::string channels;

 private:
  /// It is 0 unless `name` is a positive number.
  static millrace::Index number_in(const std::string& name) {
    millrace::Index number = 0;
    const char* end = name.data() + name.size();
    return std::from_chars(name.data(), end, number).ptr == end ? std::max<millrace::Index>(number, 0) : 0;
  }

  template <class T>
  millrace::Tensor<T> signal(const std::filesystem::path& file, const std::string& name) const {
    if (!channels.empty() && channels != "columns" && channels != "rows")
      throw millrace::Error('"' + channels + "\" is not a value for --channels; give columns or rows");
    millrace::Tensor<T> array = read_variable<T>(file, name);
    const millrace::Shape shape = array.shape();
    if (shape.rank() != 2 || array.size() < 2)
      throw millrace::FileError(file, name + " is " + to_string(shape) + ", but a signal is a vector or a matrix");
    const bool is_vector = shape[0] == 1 || shape[1] == 1;
    const bool in_rows = is_vector || channels.empty() ? shape[0] < shape[1] : channels == "rows";
    if (in_rows && !is_vector && channels.empty()) {
      millrace::emit_warning({"mat-channels", name +
                                                  " is wider than it is tall, so its rows were taken for channels; " +
                                                  "give --channels rows or --channels columns"});
    }
    return in_rows ? array | millrace::transpose() : array;
  }

  template <class T>
  millrace::Tensor<T> side_by_side(const std::filesystem::path& file, const std::vector<std::string>& names,
                                   bool only_vectors) const {
    std::vector<millrace::Tensor<T>> parts;
    millrace::Index width = 0;
    for (const std::string& name : names) {
      const millrace::Shape shape = parts.emplace_back(signal<T>(file, name)).shape();
      if (only_vectors && shape[1] != 1)
        throw millrace::FileError(file, name + " is a matrix; give it as --variable, and name its columns by number");
      if (shape[0] != parts[0].shape()[0]) {
        throw millrace::FileError(file, name + " has " + std::to_string(shape[0]) + " steps, but " + names[0] +
                                            " has " + std::to_string(parts[0].shape()[0]));
      }
      width += shape[1];
    }
    millrace::Tensor<T> table({parts[0].shape()[0], width});
    T* to = table.data();
    for (millrace::Index row = 0; row < table.shape()[0]; ++row) {
      for (const millrace::Tensor<T>& part : parts) to = std::copy_n(&part(row, 0), part.shape()[1], to);
    }
    return table;
  }
};

}  // namespace example
