#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <millrace/io/arrays/hdf5_array.hpp>
#include <millrace/io/arrays/mat_value.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Version 7.3 is HDF5, with each array's axes reversed and its class in an attribute. A struct is a group. A cell
// array, and each field of a struct array, is a dataset of references. Reading it through HDF5 itself opens only the
// values that are wanted, and allows slices.
namespace millrace::detail {

class Mat73Value final : public MatValue {
 public:
  Mat73Value(Hdf5Handle object, std::size_t max_bytes, const std::filesystem::path& label)
      : object_(std::move(object)), max_bytes_(max_bytes) {
    const ArrayLibraryLock lock;
    const std::string type = hdf5_text_attribute(object_, "MATLAB_class", label);
    if (H5Aexists(object_, "MATLAB_sparse") > 0) {
      header_.class_name = "sparse";
    } else if (!is_numeric(type) && type != "struct" && type != "cell") {
      header_.class_name = type;
    } else if (H5Iget_type(object_) == H5I_GROUP) {
      read_struct_header(label);
    } else {
      read_array_header(type, label);
    }
  }

  std::unique_ptr<MatValue> child(std::size_t element, std::size_t field, const std::filesystem::path& label) override {
    const ArrayLibraryLock lock;
    const bool is_cell = header_.kind == MatHeader::Kind::cell;
    if (!is_cell && !is_struct_array_) return std::make_unique<Mat73Value>(open_field(field, label), max_bytes_, label);
    std::vector<hobj_ref_t>& references = references_[field];
    if (references.empty())
      references = is_cell ? read_references(object_, label) : read_references(open_field(field, label), label);
    Hdf5Handle found(H5Rdereference2(object_, H5P_DEFAULT, H5R_OBJECT, &references[element]), label);
    return std::make_unique<Mat73Value>(std::move(found), max_bytes_, label);
  }

  StoredArray read(std::size_t value_size, std::size_t max_bytes, const std::filesystem::path& label) override {
    if (is_empty_) return {{}, header_.shape};
    const Hdf5Array array = release_dataset(label);
    array.check_limit(array.shape(), value_size, max_bytes);
    return array.read();
  }

  Hdf5Array release_dataset(const std::filesystem::path& label) override {
    if (is_empty_) fail_file(label, "it is empty, so it has no slices");
    return {std::move(object_), label, true};
  }

 private:
  /// Programs other than MATLAB may give no class.
  static bool is_numeric(std::string_view type) {
    constexpr std::array all{"",       "double", "single", "logical", "int8",   "uint8",          "int16",
                             "uint16", "int32",  "uint32", "int64",   "uint64", "canonical empty"};
    return std::find(all.begin(), all.end(), type) != all.end();
  }

  static H5T_class_t type_of(hid_t dataset, const std::filesystem::path& label) {
    return H5Tget_class(Hdf5Handle(H5Dget_type(dataset), label));
  }

  Hdf5Handle open_field(std::size_t field, const std::filesystem::path& label) const {
    return {H5Oopen(object_, header_.fields[field].c_str(), H5P_DEFAULT), label};
  }

  void read_struct_header(const std::filesystem::path& label) {
    header_ = {MatHeader::Kind::structure, {}, {1, 1}, hdf5_links(object_, false, label)};
    if (header_.fields.empty()) return;
    const Hdf5Handle first = open_field(0, label);
    is_struct_array_ = H5Iget_type(first) == H5I_DATASET && H5Aexists(first, "MATLAB_class") == 0 &&
                       type_of(first, label) == H5T_REFERENCE;
    if (is_struct_array_) header_.shape = reversed_shape(hdf5_extents(first, label));
  }

  void read_array_header(const std::string& type, const std::filesystem::path& label) {
    header_.shape = reversed_shape(hdf5_extents(object_, label));
    if (is_marked_empty(label)) {  // The dataset then holds the extents.
      std::vector<std::uint64_t> extents(to_size(std::min(header_.shape.elements(), Index{H5S_MAX_RANK})));
      if (std::ssize(extents) != header_.shape.elements()) fail_file(label, "its header is damaged");
      hdf5_checked(H5Dread(object_, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents.data()), label);
      header_.shape = shape_from<std::uint64_t>(extents, label);
      is_empty_ = true;
      if (type != "struct" && stored_size(header_.shape, 1) != 0) fail_file(label, "its header is damaged");
    }
    if (type == "struct") {
      header_.kind = MatHeader::Kind::structure;
    } else if (type == "cell") {
      header_.kind = MatHeader::Kind::cell;
    } else if (type_of(object_, label) == H5T_COMPOUND) {
      header_.class_name = "complex";
    } else {
      header_.kind = MatHeader::Kind::numeric;
    }
  }

  bool is_marked_empty(const std::filesystem::path& label) const {
    if (H5Aexists(object_, "MATLAB_empty") <= 0) return false;
    const Hdf5Handle mark(H5Aopen(object_, "MATLAB_empty", H5P_DEFAULT), label);
    if (H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(mark), label)) != 1)
      fail_file(label, "its header is damaged");
    int value = 0;
    hdf5_checked(H5Aread(mark, H5T_NATIVE_INT, &value), label);
    return value != 0;
  }

  std::vector<hobj_ref_t> read_references(hid_t dataset, const std::filesystem::path& label) const {
    if (reversed_shape(hdf5_extents(dataset, label)) != header_.shape)
      fail_file(label, "it is damaged: the fields of its struct array differ in size");
    check_size_limit(header_.shape, sizeof(hobj_ref_t), max_bytes_, label);
    std::vector<hobj_ref_t> references(to_size(header_.shape.elements()));
    hdf5_checked(H5Dread(dataset, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references.data()), label);
    return references;
  }

  Hdf5Handle object_;
  std::size_t max_bytes_;
  bool is_empty_ = false;
  bool is_struct_array_ = false;
  std::map<std::size_t, std::vector<hobj_ref_t>> references_;  // by field
};

class Mat73File final : public MatFile {
 public:
  Mat73File(const std::filesystem::path& file, std::size_t max_bytes) : max_bytes_(max_bytes) {
    const ArrayLibraryLock lock;
    root_ = open_hdf5(file);
    names_ = hdf5_links(root_, false, file);
    std::erase_if(names_, [](const std::string& name) { return name.starts_with('#'); });  // MATLAB's own groups
  }

  std::vector<std::string> names() const override { return names_; }

  std::unique_ptr<MatValue> variable(std::size_t index, const std::filesystem::path& label) const override {
    const ArrayLibraryLock lock;
    return std::make_unique<Mat73Value>(Hdf5Handle(H5Oopen(root_, names_[index].c_str(), H5P_DEFAULT), label),
                                        max_bytes_, label);
  }

 private:
  std::size_t max_bytes_;
  Hdf5Handle root_;
  std::vector<std::string> names_;
};

}  // namespace millrace::detail
