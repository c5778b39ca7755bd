#pragma once

#include <millrace/core/lengths.hpp>
#include <millrace/data/transforms/operation.hpp>
#include <millrace/io/audio/read_audio.hpp>

// What the steps for sound have in common.
namespace millrace::detail {

/// A sound's samples, as real numbers from -1 to 1.
template <class T>
class SoundView {
 public:
  /// `step` is for errors.
  SoundView(const Tensor<T>& sound, const char* step) : samples_(sound.data()) {
    static_assert(std::is_signed_v<T>,
                  "millrace: a sound's samples are real numbers or signed integers, as read_audio gives them");
    if (!may_be_sequence(sound.shape()))
      fail<ShapeError>(step, " takes a sound, length x channels, but this is ", sound.shape());
    if (sound.empty()) fail<DataError>(step, " got an empty sound; leave it out");
    length_ = sound.shape()[0];
    channels_ = to_index(sound.size()) / length_;
  }

  Index length() const { return length_; }
  Index channels() const { return channels_; }
  double operator()(Index step, Index channel) const {
    return static_cast<double>(samples_[step * channels_ + channel]) / loudest<T>;
  }

 private:
  const T* samples_;
  Index length_ = 0;
  Index channels_ = 0;
};

/// A step for `|` that changes a sample's input, and has a name of its own in the timing report.
template <class Function>
struct SoundStep : OnValues<Function> {
  static constexpr const char* name = Function::name;
};

template <class Function>
auto sound_step(Function function) {
  return step_for(SoundStep<Function>{{std::move(function)}});
}

inline void check_rate(Index rate) {
  check_option(rate > 0 && rate <= 1'000'000, "the sampling rate", rate, "from 1 to 1000000 samples a second");
}

}  // namespace millrace::detail
