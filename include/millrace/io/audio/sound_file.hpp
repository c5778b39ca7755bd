#pragma once

#include <sndfile.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <millrace/core/index.hpp>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/audio/containers.hpp>
#include <mutex>
#include <span>
#include <string_view>

namespace millrace::detail {

/// A sound file that libsndfile reads from memory. Opening it refuses a file that is visibly cut off.
class SoundFile {
 public:
  explicit SoundFile(std::filesystem::path path)
      : path_(std::move(path)), stored_(os::read_file(path_)), bytes_(without_id3_tags(stored_)) {
    check_container(bytes_, path_);  // first, because libsndfile leaks memory when it fails to open a Vorbis stream
    SF_VIRTUAL_IO io{.get_filelen = size_of, .seek = seek, .read = read_bytes, .write = nullptr, .tell = tell};
    static std::mutex mutex;  // libsndfile keeps the cause of a failed open in a global variable.
    const std::lock_guard lock(mutex);
    file_.reset(sf_open_virtual(&io, SFM_READ, &info_, this));
    if (!file_)
      fail_file(path_, "it is not a sound file that can be read, or it is cut off (", sf_strerror(nullptr),
                "); copy it again, or convert it to WAV or FLAC");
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
      refuse_cut_off_sound(path_);
    return values.first(to_size(frames * channels()));
  }

 private:
  static SoundFile& self(void* file) { return *static_cast<SoundFile*>(file); }
  static sf_count_t size_of(void* file) { return std::ssize(self(file).bytes_); }
  static sf_count_t tell(void* file) { return self(file).position_; }

  static sf_count_t seek(sf_count_t offset, int origin, void* file) {
    sf_count_t start = 0;
    if (origin == SEEK_CUR) start = tell(file);
    if (origin == SEEK_END) start = size_of(file);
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

  struct Close {
    void operator()(SNDFILE* file) const { sf_close(file); }
  };

  std::filesystem::path path_;
  std::vector<std::byte> stored_;
  std::string_view bytes_;
  sf_count_t position_ = 0;
  sf_count_t frames_read_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, Close> file_;
};

}  // namespace millrace::detail
