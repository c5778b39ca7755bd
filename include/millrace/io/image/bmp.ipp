#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <millrace/io/image/bmp.hpp>

namespace millrace::detail {

class BmpDecoder {
 public:
  explicit BmpDecoder(const Decoding& job)
      : job_(job), header_(number<std::uint32_t>(14)), start_(number<std::uint32_t>(10)) {
    if (header_ != 12 && header_ < 16) fail_file(job.file, "its BMP header is damaged");
    width_ = header_ == 12 ? number<std::uint16_t>(18) : number<std::int32_t>(18);
    height_ = header_ == 12 ? number<std::uint16_t>(20) : number<std::int32_t>(22);
    bits_ = number<std::uint16_t>(header_ == 12 ? 24 : 28);
    if (header_ >= 20) coding_ = number<std::uint32_t>(30);
    top_down_ = height_ < 0;
    height_ = std::abs(height_);
    job.check_size(height_, width_, 1);
  }

  StoredImage decode() const {
    const bool has_palette = bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8;
    if (has_palette && coding_ == plain) return coloured(plain_indices());
    if ((bits_ == 8 && coding_ == runs_of_8) || (bits_ == 4 && coding_ == runs_of_4)) return coloured(run_indices());
    const bool has_masks = (coding_ == masks || coding_ == masks_with_alpha) && header_ != 64;
    if ((bits_ == 16 || bits_ == 24 || bits_ == 32) && (coding_ == plain || has_masks)) return direct_colours();
    fail_file(job_.file, "it is a BMP of ", bits_, " bits with compression ", coding_, ", which is not supported");
  }

 private:
  static constexpr std::uint32_t plain = 0, runs_of_8 = 1, runs_of_4 = 2, masks = 3,
                                 masks_with_alpha = 6;  // NOLINT(*-isolate-declaration)

  const std::byte* bytes_at(std::size_t at, std::size_t count) const {
    if (at > job_.bytes.size() || count > job_.bytes.size() - at) fail_file(job_.file, "its BMP data is cut short");
    return job_.bytes.data() + at;
  }

  template <class T>
  T number(std::size_t at) const {
    return read_number<T>(bytes_at(at, sizeof(T)), std::endian::little);
  }

  /// Rows are padded to four bytes, though some writers leave the last one short.
  const std::byte* stored_row(Index row) const {
    const Index used = divide_up(width_ * bits_, 8);
    return bytes_at(start_ + to_size(row * round_up(used, 4)), to_size(used));
  }

  Index upright(Index row) const { return top_down_ ? row : height_ - 1 - row; }

  Tensor<std::uint8_t> plain_indices() const {
    stored_row(height_ - 1);
    auto indices = job_.allocate<std::uint8_t>(height_, width_, 1);
    for (Index row = 0; row < height_; ++row) {
      const std::byte* from = stored_row(row);
      for (Index x = 0; x < width_; ++x)
        indices[upright(row) * width_ + x] = static_cast<std::uint8_t>(packed_value(from, x, bits_));
    }
    return indices;
  }

  Tensor<std::uint8_t> run_indices() const {
    auto indices = job_.allocate<std::uint8_t>(height_, width_, 1);
    std::fill(indices.begin(), indices.end(), 0);
    Index row = 0;
    Index x = 0;
    const auto put = [&](const std::byte* from, Index count, Index period) {
      for (Index i = 0; i < count && x < width_; ++i) {
        indices[upright(row) * width_ + x++] = static_cast<std::uint8_t>(packed_value(from, i % period, bits_));
      }
    };
    for (std::size_t at = start_; row < height_ && (row < height_ - 1 || x < width_); at += 2) {
      const Index count = number<std::uint8_t>(at);
      const Index escape = number<std::uint8_t>(at + 1);
      if (count > 0) {
        put(bytes_at(at + 1, 1), count, 8 / bits_);
      } else if (escape == 0) {  // the end of a row
        x = 0;
        ++row;
      } else if (escape == 1) {  // the end of the image
        break;
      } else if (escape == 2) {  // a jump
        at += 2;
        x += number<std::uint8_t>(at);
        row += number<std::uint8_t>(at + 1);
      } else {  // that many indices, as they are
        const Index used = divide_up(escape * bits_, 8);
        put(bytes_at(at + 2, to_size(used)), escape, escape);
        at += to_size(round_up(used, 2));
      }
    }
    return indices;
  }

  /// A palette of greys gives one channel: BMP has no other way to store a grey image.
  StoredImage coloured(Tensor<std::uint8_t> indices) const {
    const std::size_t entry = header_ == 12 ? 3 : 4;
    const std::size_t first = 14 + header_;
    std::size_t count = header_ >= 36 ? number<std::uint32_t>(46) : 0;
    if (count == 0) count = std::size_t{1} << static_cast<unsigned>(bits_);
    count = std::min({count, std::size_t{256}, (std::max(start_, first) - first) / entry});
    Palette palette(256);
    bool grey = true;
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t c = 0; c < 3; ++c) palette[i][c] = number<std::uint8_t>(first + i * entry + 2 - c);
      grey = grey && palette[i][0] == palette[i][1] && palette[i][0] == palette[i][2];
    }
    if (job_.options.indices) {
      StoredImage image = std::move(indices);
      image.palette = std::move(palette);
      image.is_grey_bitmap = grey;
      return image;
    }

    const std::size_t channels = grey ? 1 : 3;
    auto image = job_.allocate<std::uint8_t>(height_, width_, to_index(channels));
    for (std::size_t i = 0; i < indices.size(); ++i)
      std::copy_n(palette[indices[i]].data(), channels, &image[i * channels]);
    give_to(job_.recycler, indices);
    return image;
  }

  StoredImage direct_colours() const {
    std::array<std::uint32_t, 4> fields{0xFF0000, 0xFF00, 0xFF, 0};
    if (bits_ == 16) fields = {0x7C00, 0x3E0, 0x1F, 0};
    const std::size_t stated = header_ >= 56 || coding_ == masks_with_alpha ? 4 : 3;
    for (std::size_t c = 0; coding_ != plain && c < stated; ++c) fields[c] = number<std::uint32_t>(54 + 4 * c);

    stored_row(height_ - 1);
    const Index channels = fields[3] != 0 ? 4 : 3;
    StoredImage image = job_.allocate<std::uint8_t>(height_, width_, channels);
    image.has_alpha = channels == 4;
    for (Index row = 0; row < height_; ++row) {
      const std::byte* from = stored_row(row);
      std::uint8_t* to = &image.bytes[upright(row) * width_ * channels];
      for (Index x = 0; x < width_; ++x) {
        std::uint32_t pixel = 0;
        for (int shift = 0; shift < bits_; shift += 8)
          pixel |= std::to_integer<std::uint32_t>(*from++) << static_cast<unsigned>(shift);
        for (const std::uint32_t field : std::span(fields).first(to_size(channels))) *to++ = extract(pixel, field);
      }
    }
    return image;
  }

  static std::uint8_t extract(std::uint32_t pixel, std::uint32_t field) {
    if (field == 0) return 0;
    const auto shift = static_cast<unsigned>(std::countr_zero(field));
    const std::uint64_t value = (pixel & field) >> shift;
    return static_cast<std::uint8_t>(field >> shift == 255 ? value : value * 255 / (field >> shift));
  }

  const Decoding& job_;
  std::size_t header_;
  std::size_t start_;
  Index width_ = 0;
  Index height_ = 0;
  int bits_ = 0;
  std::uint32_t coding_ = plain;
  bool top_down_ = false;
};

MILLRACE_HOT_API StoredImage decode_bmp(const Decoding& job) { return BmpDecoder(job).decode(); }

}  // namespace millrace::detail
