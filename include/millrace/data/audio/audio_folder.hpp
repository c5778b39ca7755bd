#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <millrace/data/audio/resample.hpp>
#include <millrace/data/sources/file_folder.hpp>
#include <millrace/io/audio/read_audio.hpp>

namespace millrace {

/// The format that `audio_folder` and `read_audio` bring sounds to.
struct AudioOptions {
  Extent rate = 0;    ///< Every file is resampled to this. By default a folder's files must have one rate.
  bool mono = false;  ///< takes the mean of a file's channels. By default a folder's files must have one number.
};

namespace detail {

inline Tensor<float> mean_of_channels(const Tensor<float>& sound) {
  const Index channels = sound.shape()[1];
  Tensor<float> mono({sound.shape()[0], 1});
  for (Index i = 0; i < std::ssize(sound); ++i) mono[i / channels] += sound[i] / static_cast<float>(channels);
  return mono;
}

/// What most of a folder's files have, and the name of one that has it.
struct UsualValue {
  Index value = 0;
  std::string example{};
};

struct UsualFormat {
  UsualValue rate{};
  UsualValue channels{};
};

/// Looks at a few files from all over a folder. One that cannot be read is reported when its turn comes.
inline UsualFormat usual_format_of(const FileList& files) {
  const std::size_t probes = std::min<std::size_t>(files.size(), 15);
  std::vector<UsualValue> rates;
  std::vector<UsualValue> channels;
  for (std::size_t probe = 0; probe < probes; ++probe) {
    const std::size_t index = probe * files.size() / probes;
    try {
      const SoundFile sound(files[index]);
      rates.push_back({sound.rate(), files.name(index)});
      channels.push_back({sound.channels(), files.name(index)});
    } catch (const FileError&) {
      if (probe + 1 == probes && rates.empty()) throw;
    }
  }
  const auto commonest = [](const std::vector<UsualValue>& all) {
    std::map<Index, int> counts;
    for (const UsualValue& each : all) ++counts[each.value];
    return *std::max_element(all.begin(), all.end(), [&](const UsualValue& a, const UsualValue& b) {
      return counts[a.value] < counts[b.value];
    });
  };
  return {commonest(rates), commonest(channels)};
}

inline Audio<float> converted_audio(Audio<float> audio, const AudioOptions& options) {
  Tensor<float> samples = options.mono ? mean_of_channels(audio.samples) : std::move(audio.samples);
  if (options.rate == 0 || options.rate == audio.rate) return {std::move(samples), audio.rate};
  return {Resampler(audio.rate, options.rate)(samples, {}), static_cast<int>(options.rate)};
}

struct AudioReader {
  AudioOptions options;
  std::shared_ptr<const UsualFormat> usual;

  Tensor<float> operator()(const std::filesystem::path& file) const;
};

inline Tensor<float> AudioReader::operator()(const std::filesystem::path& file) const {
  Audio<float> audio = read_audio(file);
  if (options.rate == 0 && audio.rate != usual->rate.value) {
    fail_file(file, "its sampling rate is ", audio.rate, " Hz, but that of ", usual->rate.example, " is ",
              usual->rate.value, " Hz; set rate, to resample all the files to one");
  }
  if (const Index channels = audio.samples.shape()[1]; !options.mono && channels != usual->channels.value) {
    fail_file(file, "it has ", channels, " channel(s), but ", usual->channels.example, " has ", usual->channels.value,
              "; set mono, to take the mean of each file's channels");
  }
  return converted_audio(std::move(audio), options).samples;
}

}  // namespace detail

/// Reads a file as `audio_folder` would: as floats from -1 to 1, at the rate and with the channels that the options ask
/// for.
template <std::same_as<float> T = float>
Audio<T> read_audio(const std::filesystem::path& file, const AudioOptions& options) {
  return detail::converted_audio(read_audio<T>(file), options);
}

/// The extensions of sound files. They include some formats that libsndfile may not read, so that such a file is an
/// error that names it, and is not quietly left out.
inline Extensions audio_extensions() {
  return {"wav", "wave", "flac", "ogg", "oga", "opus", "aif", "aiff", "au", "mp3", "m4a", "aac", "wma"};
}

/// A folder of sound files: see `audio_folder`.
class AudioFolder : public detail::FileFolder<detail::AudioReader> {
 public:
  /// Lists the files, and looks at up to 15 of them to find the usual rate and channels.
  AudioFolder(const std::filesystem::path& folder, const FolderOptions& options, const AudioOptions& reading)
      : AudioFolder(folder, options, reading, std::make_shared<detail::UsualFormat>()) {}

  /// The sampling rate of every sample, for `log_mel`.
  Index rate() const { return rate_; }

  /// The number of channels of every sample.
  Index channels() const { return channels_; }

 private:
  AudioFolder(const std::filesystem::path& folder, const FolderOptions& options, const AudioOptions& reading,
              const std::shared_ptr<detail::UsualFormat>& usual)
      : FileFolder(folder, audio_extensions(), {reading, usual}, options) {
    if (reading.rate != 0) detail::check_rate(reading.rate);
    *usual = detail::usual_format_of(files());
    rate_ = reading.rate != 0 ? reading.rate.value : usual->rate.value;
    channels_ = reading.mono ? 1 : usual->channels.value;
  }

  Index rate_ = 0;
  Index channels_ = 0;
};

/// The sounds under `folder`, as length x channels of floats from -1 to 1, with their classes.
inline AudioFolder audio_folder(const std::filesystem::path& folder, const FolderOptions& options = {},
                                const AudioOptions& reading = {}) {
  return {folder, options, reading};
}

}  // namespace millrace
