#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/hdf5_library.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// How to read a dataset's elements with no loss. HDF5 could convert them to any type, but it clips in silence.
struct Hdf5Element {
  Hdf5Handle in_memory{};
  StoredType type{};
  Shape shape{};  // of one element, which may itself be an array
};

inline bool is_ieee_half(hid_t type) {
  std::array<std::size_t, 5> fields{};
  auto& [sign, exponent, exponent_bits, mantissa, mantissa_bits] = fields;
  return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == 2 &&
         H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) >= 0 &&
         fields == std::array<std::size_t, 5>{15, 10, 5, 0, 10} && H5Tget_ebias(type) == 15;
}

[[noreturn]] inline void refuse_hdf5_type(hid_t type, const std::filesystem::path& label) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING) fail_file(label, "it holds strings; save them as numbers, such as the indices of classes");
  if (kind == H5T_VLEN)
    fail_file(label, "it holds rows of varying length; save each as a dataset, or pad them to one length");
  if (kind == H5T_REFERENCE)
    fail_file(label, "it holds references to other objects; if it is a MATLAB cell array, use read_mat_cells");
  if (kind != H5T_COMPOUND) fail_file(label, "it holds opaque values; only integers, reals and booleans can be read");
  std::vector<std::string> fields;
  for (int i = 0; i < H5Tget_nmembers(type); ++i) {
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, static_cast<unsigned>(i)),
                                                        &H5free_memory);
    fields.emplace_back(name ? name.get() : "");
  }
  if (const std::string both = joined(fields); both == "r, i" || both == "real, imag")
    fail_file(label, "it holds complex numbers; save the real and imaginary parts as two arrays");
  fail_file(label, "it holds records with the fields ", abridged(fields), "; save each field as a plain array");
}

inline Hdf5Element hdf5_element(hid_t type, const std::filesystem::path& label) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) {
    std::vector<hsize_t> extents(to_size(hdf5_checked(H5Tget_array_ndims(type), label)));
    hdf5_checked(H5Tget_array_dims2(type, extents.data()), label);
    const Hdf5Element inner = hdf5_element(Hdf5Handle(H5Tget_super(type), label), label);
    Hdf5Handle array(H5Tarray_create2(inner.in_memory, static_cast<unsigned>(extents.size()), extents.data()), label);
    extents.insert(extents.end(), inner.shape.begin(), inner.shape.end());
    return {std::move(array), inner.type, shape_from<hsize_t>(extents, label)};
  }
  if (is_ieee_half(type)) {  // HDF5 would widen these bit by bit.
    Hdf5Handle half(H5Tcopy(type), label);
    hdf5_checked(H5Tset_order(half, std::endian::native == std::endian::big ? H5T_ORDER_BE : H5T_ORDER_LE), label);
    return {std::move(half), {'f', 2}, {}};
  }
  if (kind == H5T_ENUM) return hdf5_element(Hdf5Handle(H5Tget_super(type), label), label);  // such as h5py's bool
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_BITFIELD) refuse_hdf5_type(type, label);
  if (kind != H5T_FLOAT && H5Tget_precision(type) > 64) fail_file(label, "its integers have more than 64 bits");
  if (kind == H5T_FLOAT && H5Tget_size(type) <= sizeof(float))
    return {Hdf5Handle(H5Tcopy(H5T_NATIVE_FLOAT), label), {'f', sizeof(float)}, {}};
  Hdf5Handle native(H5Tget_native_type(type, H5T_DIR_ASCEND), label);
  StoredType stored{kind == H5T_FLOAT ? 'f' : 'u', H5Tget_size(native)};
  if (kind == H5T_INTEGER && H5Tget_sign(native) == H5T_SGN_2) stored.kind = 'i';
  return {std::move(native), stored, {}};
}

}  // namespace millrace::detail
