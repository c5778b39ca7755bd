#pragma once

#include <charconv>
#include <cstdint>
#include <millrace/io/image/pnm.hpp>
#include <string_view>

namespace millrace::detail {

class PnmDecoder {
 public:
  explicit PnmDecoder(const Decoding& job)
      : job_(job), rest_(as_text(job.bytes).substr(2)), kind_(as_text(job.bytes)[1] - '0') {}

  StoredImage decode() {
    width_ = number();
    height_ = number();
    maximum_ = is_bitmap() ? 1 : number();
    if (maximum_ < 1 || maximum_ > 65535)
      fail_file(job_.file, "its maximum value is ", maximum_, ", and must be from 1 to 65535");
    if (kind_ > 3 && !rest_.empty()) rest_.remove_prefix(1);
    if (maximum_ > 255) return pixels<std::uint16_t>();
    return pixels<std::uint8_t>();
  }

 private:
  bool is_bitmap() const { return kind_ % 3 == 1; }

  void skip_blanks() {
    while (!rest_.empty() && std::string_view(" \t\r\n\v\f#").find(rest_[0]) != std::string_view::npos) {
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size()) : 1);
    }
    if (rest_.empty()) fail_file(job_.file, "its PNM data is cut short");
  }

  Index number(std::size_t most_digits = std::string_view::npos) {
    skip_blanks();
    std::uint32_t value = 0;
    const std::string_view digits = rest_.substr(0, most_digits);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc())
      fail_file(job_.file, "its PNM data is damaged: a number is missing at byte ", job_.bytes.size() - rest_.size());
    rest_.remove_prefix(to_size(end - rest_.data()));
    return value;
  }

  template <class T>
  Tensor<T> pixels() {
    const Index channels = kind_ % 3 == 0 ? 3 : 1;
    const int bits = is_bitmap() ? 1 : 8 * int{sizeof(T)};
    job_.check_size(height_, width_, channels, sizeof(T));
    const Index row_bytes = kind_ > 3 ? divide_up(width_ * channels * bits, 8) : width_ * channels;
    if (to_size(row_bytes * height_) > rest_.size()) fail_file(job_.file, "its PNM data is cut short");

    Tensor<T> image = job_.allocate<T>(height_, width_, channels);
    T* to = image.data();
    for (Index y = 0; y < height_; ++y) {
      const auto* row = reinterpret_cast<const std::byte*>(rest_.data()) + (kind_ > 3 ? y * row_bytes : 0);
      for (Index i = 0; i < width_ * channels; ++i)
        *to++ = static_cast<T>(stretched(kind_ > 3 ? packed_value(row, i, bits) : written_value()));
    }
    return image;
  }

  Index written_value() { return is_bitmap() ? number(1) : number(); }

  Index stretched(Index value) const {
    if (value > maximum_) fail_file(job_.file, "it holds ", value, ", above its own maximum of ", maximum_);
    if (is_bitmap()) return 255 - 255 * value;
    return maximum_ >= 255 ? value : (value * 255 + maximum_ / 2) / maximum_;
  }

  const Decoding& job_;
  std::string_view rest_;
  int kind_;
  Index width_ = 0;
  Index height_ = 0;
  Index maximum_ = 0;
};

MILLRACE_HOT_API StoredImage decode_pnm(const Decoding& job) { return PnmDecoder(job).decode(); }

}  // namespace millrace::detail
