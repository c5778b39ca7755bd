#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <millrace/io/arrays/hdf5_library.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <span>
#include <string>
#include <system_error>

// How a dataset is laid out in its file. `layout` is the dataset's creation property list.
namespace millrace::detail {

inline void require_hdf5_filters(hid_t layout, const std::filesystem::path& label) {
  for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
    std::array<char, 40> name{};
    const H5Z_filter_t filter = hdf5_checked(H5Pget_filter2(layout, static_cast<unsigned>(i), nullptr, nullptr, nullptr,
                                                            name.size() - 1, name.data(), nullptr),
                                             label);
    if (H5Zfilter_avail(filter) > 0) continue;
    fail_file(label, "it is compressed with the filter \"", std::string(name.data()), "\" (number ", filter,
              "), which this HDF5 lacks; set HDF5_PLUGIN_PATH to a folder that has the filter's plugin, or save the "
              "dataset with gzip compression");
  }
}

/// HDF5 gives the fill value for each part of a virtual dataset whose file is missing.
inline void require_hdf5_sources(hid_t dataset, hid_t layout, const std::filesystem::path& label) {
  if (H5Pget_layout(layout) != H5D_VIRTUAL) return;
  std::array<char, 4096> name{};
  hdf5_checked(H5Fget_name(dataset, name.data(), name.size() - 1), label);
  const std::filesystem::path folder = path_of(name.data()).parent_path();
  std::size_t count = 0;
  hdf5_checked(H5Pget_virtual_count(layout, &count), label);
  for (std::size_t i = 0; i < count; ++i) {
    hdf5_checked(H5Pget_virtual_filename(layout, i, name.data(), name.size() - 1), label);
    const std::filesystem::path source = path_of(name.data());
    std::error_code unknown;
    const bool is_pattern = utf8(source).find('%') != std::string::npos;
    if (!is_pattern && !exists(source, unknown) && !exists(folder / source, unknown) &&
        !exists(folder / source.filename(), unknown)) {
      fail_file(label, "it is a virtual dataset, and its source ", source, " is missing; put that file beside it");
    }
  }
}

/// The extents of a dataset's chunks. It has no axes if the dataset is not chunked.
inline Shape hdf5_chunk(hid_t layout, const std::filesystem::path& label) {
  if (H5Pget_layout(layout) != H5D_CHUNKED) return {};
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = hdf5_checked(H5Pget_chunk(layout, H5S_MAX_RANK, extents.data()), label);
  return shape_from<hsize_t>(std::span(extents).first(to_size(rank)), label);
}

/// Opens a dataset again, with a cache of `bytes` for up to `chunks` chunks. The size is fixed when a dataset is first
/// opened, so this closes it in between.
inline void reopen_with_cache(Hdf5Handle& dataset, std::size_t bytes, std::size_t chunks,
                              const std::filesystem::path& label) {
  constexpr std::size_t most_slots = 1'000'003;  // Chunks that share a slot evict each other, so the counts are prime.
  const std::size_t slots = chunks < 1000 ? 100'003 : most_slots;
  const Hdf5Handle access(H5Pcreate(H5P_DATASET_ACCESS), label);
  hdf5_checked(H5Pset_chunk_cache(access, slots, bytes, 0), label);
  const Hdf5Handle file(H5Iget_file_id(dataset), label);
  hobj_ref_t reference{};
  hdf5_checked(H5Rcreate(&reference, dataset, ".", H5R_OBJECT, -1), label);
  dataset = {};
  dataset = Hdf5Handle(H5Rdereference2(file, access, H5R_OBJECT, &reference), label);
}

}  // namespace millrace::detail
