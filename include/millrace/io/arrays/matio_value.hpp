#pragma once

#include <matio.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <millrace/io/arrays/mat_framing.hpp>
#include <millrace/io/arrays/mat_value.hpp>
#include <string>
#include <utility>

namespace millrace::detail {

/// Holds the libraries' lock, and keeps the first error that matio would have printed meanwhile.
class MatioCall {
 public:
  MatioCall() {
    error().fill('\0');
    Mat_LogInitFunc("millrace", &keep);
  }

  void require(bool succeeded, const std::filesystem::path& label) const {
    if (succeeded && error_[0] == '\0') return;
    fail_file(label, "matio cannot read it, so it may be damaged; load it in MATLAB or SciPy, and save it again",
              error_[0] != '\0' ? text(" (", std::string(error_.data()), ')') : "");
  }

 private:
  static std::array<char, 256>& error() {
    thread_local std::array<char, 256> words{};
    return words;
  }

  static void keep(int level, char* message) {  // NOLINT(readability-non-const-parameter): matio's signature
    if (level <= (MATIO_LOG_LEVEL_CRITICAL) && error()[0] == '\0')
      std::snprintf(error().data(), error().size(), "%s", message);
  }

  ArrayLibraryLock lock_;
  const std::array<char, 256>& error_ = error();
};

/// A variable whose headers matio has read. The values within it share it.
struct MatioVariable {
  MatioVariable() = default;
  MatioVariable(const MatioVariable&) = delete;
  MatioVariable& operator=(const MatioVariable&) = delete;
  ~MatioVariable() {
    const ArrayLibraryLock lock;
    Mat_VarFree(root);
    if (file != nullptr) Mat_Close(file);
  }

  mat_t* file = nullptr;
  matvar_t* root = nullptr;
  std::map<MatPlace, std::string> objects;
  std::function<void()> check_values;  // for a variable that is itself numeric, once it is known to be within the limit
};

class MatioValue final : public MatValue {
 public:
  MatioValue(std::shared_ptr<MatioVariable> variable, matvar_t* value, MatPlace place,
             const std::filesystem::path& label)
      : variable_(std::move(variable)), value_(value), place_(std::move(place)) {
    using enum MatHeader::Kind;
    if (const auto object = variable_->objects.find(place_); object != variable_->objects.end()) {
      header_.class_name = object->second;
    } else if (!place_.empty() && (value_ == nullptr || value_->class_type == MAT_C_EMPTY)) {
      header_ = {numeric, {}, {0, 0}};  // a cell or a field that was never assigned
    } else {
      read_header(label);
    }
  }

  std::unique_ptr<MatValue> child(std::size_t element, std::size_t field, const std::filesystem::path& label) override {
    MatPlace place = place_;
    place.push_back(element * std::max<std::size_t>(header_.fields.size(), 1) + field);
    const MatioCall call;
    call.require(value_->data != nullptr, label);
    matvar_t* found = header_.kind == MatHeader::Kind::cell ? Mat_VarGetCell(value_, static_cast<int>(element))
                                                            : Mat_VarGetStructFieldByIndex(value_, field, element);
    return std::make_unique<MatioValue>(variable_, found, std::move(place), label);
  }

  StoredArray read(std::size_t value_size, std::size_t max_bytes, const std::filesystem::path& label) override {
    const StoredType type = stored_type();
    check_size_limit(header_.shape, std::max(value_size, type.size), max_bytes, label);
    if (place_.empty() && variable_->check_values) variable_->check_values();
    if (header_.shape.elements() == 0) return {type, header_.shape};
    const MatioCall call;
    call.require(Mat_VarReadDataAll(variable_->file, value_) == MATIO_E_NO_ERROR && value_->data != nullptr &&
                     value_->nbytes == stored_size(header_.shape, type.size),
                 label);
    return {type, header_.shape, true, {variable_, value_->data}};
  }

 private:
  void read_header(const std::filesystem::path& label) {
    const MatioCall call;
    call.require(value_ != nullptr && value_->dims != nullptr && value_->rank > 0, label);
    header_.shape = shape_from<std::size_t>({value_->dims, to_size(value_->rank)}, label);
    const matio_classes type = value_->class_type;
    if (type == MAT_C_CELL) {
      header_.kind = MatHeader::Kind::cell;
    } else if (type == MAT_C_STRUCT) {
      header_.kind = MatHeader::Kind::structure;
      char* const* names = Mat_VarGetStructFieldnames(value_);
      if (names != nullptr) header_.fields.assign(names, names + Mat_VarGetNumberOfFields(value_));
    } else if (type == MAT_C_CHAR || type == MAT_C_SPARSE) {
      header_.class_name = type == MAT_C_CHAR ? "char" : "sparse";
    } else if (value_->isComplex != 0) {
      header_.class_name = "complex";
    } else {
      call.require(type >= MAT_C_DOUBLE && type <= MAT_C_UINT64, label);
      header_.kind = MatHeader::Kind::numeric;
    }
  }

  /// matio gives the values in the array's class, although a file may store them in a narrower type.
  StoredType stored_type() const {
    if (value_ == nullptr || value_->class_type == MAT_C_EMPTY) return {};
    const matio_classes type = value_->class_type;
    const bool is_signed = type == MAT_C_INT8 || type == MAT_C_INT16 || type == MAT_C_INT32 || type == MAT_C_INT64;
    const char integer = is_signed ? 'i' : 'u';
    return {type <= MAT_C_SINGLE ? 'f' : integer, Mat_SizeOfClass(type)};
  }

  std::shared_ptr<MatioVariable> variable_;
  matvar_t* value_;
  MatPlace place_;
};

}  // namespace millrace::detail
