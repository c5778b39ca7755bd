#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/array_formats.hpp>
#include <millrace/io/arrays/hdf5_library.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <new>
#include <string>
#include <vector>

// Files, groups and names. Callers hold an `ArrayLibraryLock`. A file stays open while any of its objects is.
namespace millrace::detail {

inline Hdf5Handle open_hdf5(const std::filesystem::path& file) {
  const std::string start = leading_bytes(file);
  const std::string name = utf8(file);
  if (H5Fis_hdf5(name.c_str()) <= 0) {
    if (start.starts_with("\x89HDF") || mat_version(start) == MatVersion::v73)
      fail_file(file, "it is cut short or damaged, inside its header");
    refuse_array_format(file, start, "an HDF5 file");
  }
  return {H5Fopen(name.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), file};
}

/// The names in a group, in alphabetical order. With `nested`, those in its subgroups too, as paths.
inline std::vector<std::string> hdf5_links(hid_t group, bool nested, const std::filesystem::path& label) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* to) -> herr_t {
    try {
      static_cast<std::vector<std::string>*>(to)->emplace_back(name);
      return 0;
    } catch (const std::bad_alloc&) {
      return -1;
    }
  };
  hdf5_checked(nested ? H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, add, &names)
                      : H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names),
               label);
  std::sort(names.begin(), names.end());  // HDF5 1.10 can crash when it sorts a damaged group itself.
  return names;
}

/// The paths of the datasets below a group. A link that leads nowhere is left out.
inline std::vector<std::string> hdf5_datasets_in(hid_t group, const std::filesystem::path& label) {
  std::vector<std::string> names = hdf5_links(group, true, label);
  std::erase_if(names, [&](const std::string& name) {
    const hid_t object = H5Oopen(group, name.c_str(), H5P_DEFAULT);
    return object < 0 || H5Iget_type(Hdf5Handle(object, label)) != H5I_DATASET;
  });
  return names;
}

inline Hdf5Handle open_hdf5_dataset(const std::filesystem::path& file, const std::string& name) {
  const Hdf5Handle root = open_hdf5(file);
  const std::filesystem::path label = array_label(file, "dataset", name);
  H5L_info_t link{};
  if (name != "/" && H5Lget_info(root, name.c_str(), &link, H5P_DEFAULT) < 0)
    refuse_missing(file, "dataset", name, hdf5_datasets_in(root, file));
  const hid_t found = H5Oopen(root, name.c_str(), H5P_DEFAULT);
  if (found < 0 && link.type != H5L_TYPE_HARD)
    fail_file(label, "it is a link to something that is missing or cannot be opened; h5ls shows where it leads");
  Hdf5Handle object(found, label);
  if (H5Iget_type(object) == H5I_DATASET) return object;
  if (H5Iget_type(object) != H5I_GROUP) fail_file(label, "it is a named type, and not a dataset");
  const std::vector<std::string> inside = hdf5_datasets_in(object, label);
  if (inside.empty()) fail_file(label, "it is a group, and has no datasets");
  fail_file(label, "it is a group; add one of its datasets to the name: ", abridged(inside, 50));
}

/// The text of an attribute, which is empty if the object has no such attribute.
inline std::string hdf5_text_attribute(hid_t object, const char* name, const std::filesystem::path& label) {
  if (hdf5_checked(H5Aexists(object, name), label) == 0) return {};
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT), label);
  const Hdf5Handle type(H5Aget_type(attribute), label);
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(attribute), label)) != 1)
    fail_file(label, "its attribute ", name, " is not a string");
  if (H5Tis_variable_str(type) > 0) {
    char* letters = nullptr;
    hdf5_checked(H5Aread(attribute, type, static_cast<void*>(&letters)), label);
    const std::unique_ptr<void, herr_t (*)(void*)> owner(letters, &H5free_memory);
    return letters != nullptr ? letters : "";
  }
  constexpr std::size_t longest = 4096;
  if (H5Tget_size(type) > longest) fail_file(label, "its attribute ", name, " is damaged");
  std::string letters(H5Tget_size(type), '\0');
  hdf5_checked(H5Aread(attribute, type, letters.data()), label);
  return letters.substr(0, letters.find('\0'));
}

/// The extents of a dataset, as h5py shows them. A dataset with no space at all is an empty vector.
inline Shape hdf5_extents(hid_t dataset, const std::filesystem::path& label) {
  const Hdf5Handle space(H5Dget_space(dataset), label);
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> extents(to_size(hdf5_checked(H5Sget_simple_extent_ndims(space), label)));
  hdf5_checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr), label);
  return shape_from<hsize_t>(extents, label);
}

}  // namespace millrace::detail
