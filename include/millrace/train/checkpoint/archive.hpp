#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {

/// A checkpoint, on its way to or from a file. One function serves all three uses: it names each piece of
/// state, which is saved, left alone while the file is checked, or restored.
class Archive {
 public:
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  /// Whether the state is being written to a checkpoint.
  bool saving() const { return use_ == Use::saving; }

  /// Whether the state is being replaced by a checkpoint's. Neither is true while the file is only checked.
  bool restoring() const { return use_ == Use::restoring; }

  /// A value that the checkpoint does not have, as for a callback that is new, stays as it is.
  template <Element T>
  void operator()(std::string_view key, T& number) {
    static_assert(sizeof(T) <= 8);
    auto wide = static_cast<std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>>(number);
    serialize_number(key, std::is_floating_point_v<T> ? "F64" : "I64", &wide);
    number = static_cast<T>(wide);
  }

  template <std::floating_point T>
  void operator()(std::string_view key, Tensor<T>& tensor) {
    if (saving()) put(key, sizeof(T) == 4 ? "F32" : "F64", tensor.shape(), std::as_bytes(std::span(tensor)));
    if (restoring() && has(key)) tensor = detail::converted<T>(saved_tensor(key));
  }

  void operator()(std::string_view key, std::vector<double>& numbers);
  void operator()(std::string_view key, std::string& words);

  /// Refuses a checkpoint in which `value` was different. `what` is a phrase such as "the seed". If the text has
  /// several lines, the message shows the first that differs.
  void require(std::string_view what, std::string value);

  /// The same for numbers that may differ by rounding, as they do between processors.
  void require_close(std::string_view what, std::vector<double> values);

  /// Throws a `FileError` that says that the checkpoint is from another run, and how it differs.
  [[noreturn]] void refuse(const std::string& difference) const;

  /// Internal. These four read the file, also while it is only checked.
  virtual bool has(std::string_view key) const = 0;
  virtual std::string_view saved_text(std::string_view key) const = 0;
  virtual Tensor<double> saved_tensor(std::string_view key) const = 0;
  std::vector<double> saved_numbers(std::string_view key) const;

 protected:
  enum class Use : std::uint8_t { saving, checking, restoring };

  explicit Archive(Use use, std::filesystem::path file = {}) : use_(use), file_(std::move(file)) {}

 private:
  virtual void put(std::string_view key, const char* type, const Shape& shape, std::span<const std::byte> bytes) = 0;
  virtual void serialize_number(std::string_view key, const char* type, void* eight_bytes) = 0;

  Use use_;
  std::filesystem::path file_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/checkpoint/archive.ipp>
#endif
