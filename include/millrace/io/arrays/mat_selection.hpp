#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/core/function_ref.hpp>
#include <millrace/io/arrays/mat73_file.hpp>
#include <millrace/io/arrays/mat_expression.hpp>
#include <millrace/io/arrays/matio_file.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace::detail {

inline std::unique_ptr<MatFile> open_mat(const std::filesystem::path& file, std::size_t max_bytes) {
  const std::string start = leading_bytes(file);
  if (mat_version(start) == MatVersion::not_mat) refuse_array_format(file, start, "a MAT file");
  if (mat_version(start) == MatVersion::v73) return std::make_unique<Mat73File>(file, max_bytes);
  return std::make_unique<MatioFile>(file, start, max_bytes);
}

/// Follows an expression through a MAT file, and visits the numeric arrays that it names.
class MatSelection {
 public:
  using Visit = FunctionRef<void(MatValue& value, const std::filesystem::path& label)>;

  /// With `many`, the expression must name a list: a cell array, or a field of each element of a struct array.
  /// Otherwise it must name one array.
  static void visit(const std::filesystem::path& file, const std::string& expression, bool many, std::size_t max_bytes,
                    Visit action) {
    const std::vector<MatStep> steps = parse_mat_expression(expression, file);
    const std::unique_ptr<MatFile> contents = open_mat(file, max_bytes);
    const std::vector<std::string> names = contents->names();
    const std::size_t index = find_mat_name(names, steps[0].name, "variable", file);
    const MatSelection selection(file, many, action);
    selection.follow(*contents->variable(index, selection.label(names[index])), {names[index]},
                     std::span(steps).subspan(1));
  }

 private:
  using Steps = std::span<const MatStep>;

  /// How a value was reached.
  struct Route {
    std::string name;
    bool in_list = false;
    bool through_field = false;  // A struct array of one element looks like a plain struct.
  };

  MatSelection(const std::filesystem::path& file, bool many, Visit action)
      : file_(file), many_(many), action_(action) {}

  std::filesystem::path label(const std::string& name) const { return array_label(file_, "variable", name); }

  void follow(MatValue& value, const Route& route, Steps steps) const {
    using enum MatHeader::Kind;
    const MatHeader& header = value.header();
    if (header.kind == cell && steps.empty() && many_ && !route.in_list) return follow_cells(value, route, {}, steps);
    if (header.kind == cell && !steps.empty() && steps[0].opener == '{')
      return follow_cells(value, route, steps[0].subscripts, steps.subspan(1));
    if (header.kind == structure && !steps.empty() && steps[0].opener == '.')
      return follow_field(value, route, {}, steps);
    if (header.kind == structure && steps.size() > 1 && steps[0].opener == '(' && steps[1].opener == '.')
      return follow_field(value, route, steps[0].subscripts, steps.subspan(1));

    const std::filesystem::path where = label(route.name);
    if (header.kind != numeric)
      fail_file(where, "it is ", describe(header), ", and not a plain numeric array; ",
                how_to_read(header, route.name));
    if (!steps.empty()) fail_file(where, "it is ", describe(header), ", which has no fields or cells; read it whole");
    if (many_ && !route.in_list && !route.through_field)
      fail_file(where, "it is ", describe(header), ", and not a cell array; read it with read_mat");
    action_(value, where);
  }

  /// The positions that some subscripts select. No subscripts select all.
  Interval elements(const MatValue& value, const Route& route, const std::vector<Index>& subscripts) const {
    const MatHeader& header = value.header();
    if (stored_size(header.shape, 1) >> 62U != 0) fail_file(label(route.name), "its header is damaged");
    if (!subscripts.empty()) {
      const Index position = to_index(mat_position(subscripts, header.shape, label(route.name)));
      return {position, position + 1};
    }
    if (!many_ && header.shape.elements() != 1) {
      const bool is_cell = header.kind == MatHeader::Kind::cell;
      fail_file(label(route.name), "it is ", describe(header), "; name one element, as in ", route.name,
                is_cell ? "{1}" : "(1)", ", or read from them all with read_mat_cells");
    }
    return {0, header.shape.elements()};
  }

  void follow_cells(MatValue& cells, const Route& route, const std::vector<Index>& subscripts, Steps rest) const {
    const Interval chosen = elements(cells, route, subscripts);
    for (Index i = chosen.begin; i < chosen.end; ++i) {
      const Route next{text(route.name, '{', i + 1, '}'), route.in_list || subscripts.empty()};
      follow(*cells.child(to_size(i), 0, label(next.name)), next, rest);
    }
  }

  void follow_field(MatValue& structs, const Route& route, const std::vector<Index>& subscripts, Steps steps) const {
    const MatHeader& header = structs.header();
    const Interval chosen = elements(structs, route, subscripts);
    if (chosen.size() == 0) return;
    const std::size_t field = find_mat_name(header.fields, steps[0].name, "field", label(route.name));
    for (Index i = chosen.begin; i < chosen.end; ++i) {
      const std::string element = header.shape.elements() == 1 ? "" : text('(', i + 1, ')');
      const Route next{text(route.name, element, '.', header.fields[field]), route.in_list || chosen.size() > 1, true};
      follow(*structs.child(to_size(i), field, label(next.name)), next, steps.subspan(1));
    }
  }

  const std::filesystem::path& file_;
  bool many_;
  Visit action_;
};

}  // namespace millrace::detail
