#pragma once

// libzip declares a global `struct zip`, which would clash with our `zip` after `using namespace millrace`.
#define zip libzip_archive  // NOLINT(readability-identifier-naming)
#include <zip.h>
#undef zip

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/io/arrays/array_formats.hpp>
#include <millrace/io/arrays/stored_array.hpp>
#include <millrace/io/npy.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {
namespace detail {

/// A zip archive with an .npy file for each array. Separate archives share no state, so they need no lock.
class NpzFile {
 public:
  explicit NpzFile(const std::filesystem::path& file) : file_(file), archive_(nullptr, &zip_discard) {
    const std::string start = leading_bytes(file);
    if (!start.starts_with("PK")) refuse_array_format(file, start, "an .npz file");
    archive_.reset(zip_open(utf8(file).c_str(), ZIP_RDONLY, nullptr));
    if (!archive_) fail_file(file, "its zip directory is missing or damaged, as when a file is cut short");
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* entry = zip_get_name(archive_.get(), static_cast<zip_uint64_t>(i), 0);
      const std::string_view name = entry != nullptr ? entry : "";
      if (name.ends_with("/data.pkl"))
        fail_file(file, "it is a PyTorch file, and not an .npz file; load it in Python, and use numpy.savez");
      if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
      names_.emplace_back(name.substr(0, name.size() - 4));
      entries_.push_back(static_cast<zip_uint64_t>(i));
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  template <class T>
  Tensor<T> read(const std::string& name, std::size_t max_bytes) const {
    const std::filesystem::path label = array_label(file_, "array", name);
    const zip_uint64_t entry = entry_of(name);
    const std::size_t size = size_of(entry, max_bytes, label);
    const std::shared_ptr<void> bytes = untouched_memory(size + 1);
    unpack(entry, static_cast<std::byte*>(bytes.get()), size, label);
    return NpyFile({static_cast<const std::byte*>(bytes.get()), size}, label).decode<T>(max_bytes);
  }

 private:
  /// An archive that was appended to may repeat a name. NumPy takes the last.
  zip_uint64_t entry_of(const std::string& name) const {
    auto found = std::find(names_.rbegin(), names_.rend(), name);
    if (found == names_.rend() && name.ends_with(".npy"))
      found = std::find(names_.rbegin(), names_.rend(), name.substr(0, name.size() - 4));
    if (found == names_.rend()) refuse_missing(file_, "array", name, names_);
    return entries_[to_size(names_.rend() - found - 1)];
  }

  std::size_t size_of(zip_uint64_t entry, std::size_t max_bytes, const std::filesystem::path& label) const {
    constexpr std::size_t room_for_header = std::size_t{1} << 16U;
    zip_stat_t stat{};
    if (zip_stat_index(archive_.get(), entry, 0, &stat) != 0) refuse_entry(zip_strerror(archive_.get()), label);
    if (stat.size >> 62U != 0 || (stat.size > room_for_header && stat.size - room_for_header > max_bytes)) {
      fail_file(label, "its header claims ", byte_size(stat.size), ", which is over the limit of ",
                byte_size(max_bytes), "; if that is right, raise max_bytes in the reader's options");
    }
    return stat.size;
  }

  /// `to` has room for one byte more, because libzip compares the checksum only when it is asked to read past the end.
  void unpack(zip_uint64_t entry, std::byte* to, std::size_t size, const std::filesystem::path& label) const {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> in(zip_fopen_index(archive_.get(), entry, 0), &zip_fclose);
    if (!in) refuse_entry(zip_strerror(archive_.get()), label);
    constexpr std::size_t piece = std::size_t{1} << 30U;
    std::size_t done = 0;
    while (done <= size) {
      const zip_int64_t count = zip_fread(in.get(), to + done, std::min(size + 1 - done, piece));
      if (count < 0) refuse_entry(zip_file_strerror(in.get()), label);
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    if (done != size) refuse_entry("its length is not the one in the directory", label);
  }

  [[noreturn]] static void refuse_entry(const char* cause, const std::filesystem::path& label) {
    fail_file(label, "it cannot be unpacked, so it may be damaged (", cause, ')');
  }

  const std::filesystem::path& file_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  std::vector<std::string> names_;
  std::vector<zip_uint64_t> entries_;
};

}  // namespace detail

/// Reads one array of a file from `numpy.savez` or `savez_compressed`, as `read_npy` would read it.
template <Element T>
Tensor<T> read_npz(const std::filesystem::path& file, const std::string& name, const ArrayOptions& options = {}) {
  return detail::NpzFile(file).read<T>(name, options.max_bytes);
}

/// The names of the arrays in an .npz file.
inline std::vector<std::string> npz_arrays(const std::filesystem::path& file) { return detail::NpzFile(file).names(); }

}  // namespace millrace
