#pragma once

#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <millrace/core/os/input_file.hpp>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

namespace millrace::detail {

/// A sound file that libsndfile reads from memory. Opening it refuses a file that is visibly cut off.
class SoundFile {
 public:
  explicit SoundFile(std::filesystem::path path) : path_(std::move(path)), bytes_(os::read_file(path_)) {
    SF_VIRTUAL_IO io{.get_filelen = size_of, .seek = seek, .read = read_bytes, .write = nullptr, .tell = tell};
    {
      static std::mutex mutex;  // libsndfile keeps the cause of a failed open in a global variable.
      const std::lock_guard lock(mutex);
      file_.reset(sf_open_virtual(&io, SFM_READ, &info_, this));
      if (!file_)
        fail_file(path_, "it is not a sound file that can be read, or it is cut off (", sf_strerror(nullptr),
                  "); copy it again, or convert it to WAV or FLAC");
    }
    if (lacks_declared_bytes() || lacks_last_ogg_page()) refuse_as_cut_off();
  }

  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;
  ~SoundFile() = default;

  int rate() const { return info_.samplerate; }
  Index channels() const { return info_.channels; }

  /// The number of frames that the header gives, or 0 if it gives none, as that of a FLAC stream may not. That of an
  /// MP3 file is only an estimate.
  Index declared_frames() const {
    constexpr int mpeg = 0x230000;  // Older releases of libsndfile have no name for it.
    return info_.frames != SF_COUNT_MAX && (info_.format & SF_FORMAT_TYPEMASK) != mpeg ? info_.frames : 0;
  }

  /// Reads whole frames, scaled to the range from -1 to 1, and returns the part of `values` that it has filled.
  std::span<const double> read(std::span<double> values) {
    const sf_count_t frames = sf_readf_double(file_.get(), values.data(), std::ssize(values) / channels());
    frames_read_ += frames;
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR || (frames == 0 && frames_read_ < declared_frames()))
      refuse_as_cut_off();
    return values.first(to_size(frames * channels()));
  }

 private:
  static SoundFile& self(void* file) { return *static_cast<SoundFile*>(file); }
  static sf_count_t size_of(void* file) { return std::ssize(self(file).bytes_); }
  static sf_count_t tell(void* file) { return self(file).position_; }

  static sf_count_t seek(sf_count_t offset, int origin, void* file) {
    const sf_count_t start = origin == SEEK_END ? size_of(file) : (origin == SEEK_CUR ? tell(file) : 0);
    sf_count_t position = 0;
    if (__builtin_add_overflow(start, offset, &position) || position < 0) return -1;
    return self(file).position_ = position;
  }

  static sf_count_t read_bytes(void* to, sf_count_t wanted, void* file) {
    const sf_count_t count = std::max<sf_count_t>(std::min(wanted, size_of(file) - tell(file)), 0);
    if (count > 0) std::memcpy(to, self(file).bytes_.data() + tell(file), to_size(count));
    self(file).position_ += count;
    return count;
  }

  /// The size of a chunk of a WAV or AIFF file, or 0 if there is none. Its first bytes are copied to `start`.
  sf_count_t read_chunk(std::string_view id, std::span<std::byte> start = {}) const {
    SF_CHUNK_INFO chunk{.id = {}, .id_size = static_cast<unsigned>(id.size()), .datalen = 0, .data = start.data()};
    id.copy(chunk.id, id.size());
    SF_CHUNK_ITERATOR* const found = sf_get_chunk_iterator(file_.get(), &chunk);
    if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) return 0;
    const unsigned size = std::exchange(chunk.datalen, static_cast<unsigned>(start.size()));
    if (!start.empty()) sf_get_chunk_data(found, &chunk);
    return size;
  }

  /// libsndfile shortens a chunk of samples to what the file holds, and says nothing. Opening the file has left the
  /// position at the start of those samples.
  bool lacks_declared_bytes() const {
    constexpr sf_count_t unknown_size =
        0x7F000000;  // A program that writes to a pipe cannot go back, and leaves a huge size.
    constexpr sf_count_t aiff_offsets = 8;
    const sf_count_t held = std::ssize(bytes_) - position_ + 1;  // A chunk's size is rounded up to an even one.
    if (std::array<sf_count_t, 2> sizes{}; read_chunk("ds64", std::as_writable_bytes(std::span(sizes))) > 0)
      return sizes[1] > held;
    const sf_count_t declared = std::max(read_chunk("data"), read_chunk("SSND") - aiff_offsets);
    return declared < unknown_size && declared > held;
  }

  /// An Ogg file declares no length. Its last page has a flag, and a table of its segments' sizes (RFC 3533).
  bool lacks_last_ogg_page() const {
    if ((info_.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_OGG) return false;
    constexpr std::size_t header_size = 27;
    const std::string_view all(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
    const auto byte_at = [&](std::size_t at) { return at < all.size() ? std::to_integer<std::size_t>(bytes_[at]) : 0; };
    bool has_ended = false;
    for (std::size_t page = 0; page < all.size() && all.substr(page).starts_with("OggS");) {
      const std::size_t segments = byte_at(page + header_size - 1);
      std::size_t end = page + header_size + segments;
      for (std::size_t i = 0; i < segments; ++i) end += byte_at(page + header_size + i);
      has_ended = (byte_at(page + 5) & 4U) != 0 && end <= all.size();
      page = end;
    }
    return !has_ended;
  }

  [[noreturn]] void refuse_as_cut_off() const {
    fail_file(path_,
              "the sound is cut off or damaged: the file ends before its last sample; copy it again, or leave it out");
  }

  struct Close {
    void operator()(SNDFILE* file) const { sf_close(file); }
  };

  std::filesystem::path path_;
  std::vector<std::byte> bytes_;
  sf_count_t position_ = 0;
  sf_count_t frames_read_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, Close> file_;
};

}  // namespace millrace::detail
