#pragma once

#if __has_include(<hdf5.h>)
#include <hdf5.h>
#else
#include <hdf5/serial/hdf5.h>
#endif

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <mutex>
#include <string_view>
#include <utility>

namespace millrace::detail {

/// Held around every call of HDF5 or matio, which have global state. It also stops HDF5 from printing its errors, and
/// afterwards restores the program's own setting.
class ArrayLibraryLock {
 public:
  ArrayLibraryLock() : turn_(mutex()) {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    stop_printing();
    // After a damaged file, HDF5 would print a complaint as the program ends.
    [[maybe_unused]] static const int registered = std::atexit(&stop_printing);
  }
  ArrayLibraryLock(const ArrayLibraryLock&) = delete;
  ArrayLibraryLock& operator=(const ArrayLibraryLock&) = delete;
  ~ArrayLibraryLock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static void stop_printing() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

  static std::recursive_mutex& mutex() {
    static std::recursive_mutex shared;
    return shared;
  }

  std::lock_guard<std::recursive_mutex> turn_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Returns the result of an HDF5 call, or throws the innermost cause of its failure.
template <class Result>
Result hdf5_checked(Result result, const std::filesystem::path& label) {
  if (result >= 0) return result;
  using Cause = std::array<char, 256>;
  Cause cause{};
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* to) -> herr_t {
    if (depth == 0 && error->desc != nullptr)
      std::snprintf(static_cast<Cause*>(to)->data(), sizeof(Cause), "%s", error->desc);
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
  const std::string_view words(cause.data());
  if (words.starts_with("truncated file")) fail_file(label, "it is cut short (", words, ')');
  if (words.starts_with("unable to lock file") || words.starts_with("file is already open for write"))
    fail_file(label, "a program has it open for writing; close it there (", words, ')');
  if (words.starts_with("bad version number")) {
    fail_file(label, "it is damaged, or in a newer format than HDF5 ", H5_VERS_MAJOR, '.', H5_VERS_MINOR, " reads (",
              words, "); save it without h5py's libver=\"latest\", or build with a newer HDF5");
  }
  fail_file(label, "HDF5 cannot read it, so it may be damaged (", words, ')');
}

/// Owns an open file, object, type, space or property list. It may be destroyed on any thread.
class Hdf5Handle {
 public:
  Hdf5Handle() = default;

  /// Takes the result of an HDF5 call, and throws if that failed.
  Hdf5Handle(hid_t id, const std::filesystem::path& label) : id_(hdf5_checked(id, label)) {}

  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Handle& operator=(Hdf5Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() {
    if (id_ < 0) return;
    const ArrayLibraryLock lock;
    H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }  // NOLINT(*-explicit-*)

 private:
  hid_t id_ = -1;
};

}  // namespace millrace::detail
