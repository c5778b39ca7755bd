#include <millrace/audio.hpp>
#include <millrace/data.hpp>
#include <millrace/io/tensor_file.hpp>
#include <numbers>

#include "support/checks.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace audio_tests {
namespace {

using namespace mr;  // NOLINT(*-using-namespace)

/// Channel `c` has `c + 1` times the frequency.
Tensor<float> tone(double hertz, int rate, Index length, Index channels = 1) {
  Tensor<float> sound({length, channels});
  for (Index i = 0; i < std::ssize(sound); ++i) {
    const Index turns = i / channels * (i % channels + 1);
    sound[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * static_cast<double>(turns) / rate) / 2);
  }
  return sound;
}

std::filesystem::path write_sound(const test::ScratchFolder& folder, const std::string& name,
                                  const Tensor<float>& sound, int rate = 8000,
                                  int format = SF_FORMAT_WAV | SF_FORMAT_PCM_16) {
  const std::filesystem::path path = folder.write(name, "");
  SF_INFO info{.frames = 0,
               .samplerate = rate,
               .channels = static_cast<int>(sound.shape()[1]),
               .format = format,
               .sections = 0,
               .seekable = 0};
  SNDFILE* const file = sf_open(path.c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  sf_writef_float(file, sound.data(), sound.shape()[0]);
  sf_close(file);
  return path;
}

TEST_CASE("each kind of sound file gives its samples, and is refused wherever it is cut off") {
  const test::ScratchFolder folder;
  const Tensor<float> sound = tone(440, 16000, 20001, 2);
  for (const auto& [format, tolerance] : {std::pair(SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1e-4),
                                          {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 2e-2},
                                          {SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 1e-6},
                                          {SF_FORMAT_WAV | SF_FORMAT_FLOAT, 1e-9},
                                          {SF_FORMAT_WAV | SF_FORMAT_ULAW, 3e-2},
                                          {SF_FORMAT_WAV | SF_FORMAT_PCM_16 | SF_ENDIAN_BIG, 1e-4},
                                          {SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1e-4},
                                          {SF_FORMAT_AIFF | SF_FORMAT_PCM_16, 1e-4},
                                          {SF_FORMAT_FLAC | SF_FORMAT_PCM_16, 1e-4},
                                          {SF_FORMAT_OGG | SF_FORMAT_VORBIS, 0.1},
                                          {SF_FORMAT_OGG | SF_FORMAT_OPUS, 0.2}}) {
    INFO("format ", format);
    const std::filesystem::path file = write_sound(folder, "whole", sound, 16000, format);
    const auto [samples, rate] = read_audio(file);
    REQUIRE((rate == 16000 && samples.shape() == sound.shape()));
    CHECK(test::error_of(samples, sound) < tolerance);
    CHECK(test::error_of(read_audio<std::int16_t>(file).samples | cast<float>(1.0 / 32768), samples) < 1e-4);
    const std::string bytes = folder.read("whole");
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{30}, bytes.size() / 2, bytes.size() * 9 / 10, bytes.size() - 4}) {
      INFO("cut at ", size, " of ", bytes.size());
      CHECK_FAILS(FileError, "cut off", read_audio(folder.write("cut", bytes.substr(0, size))));
    }
  }
  CHECK_FAILS(FileError, "it is an empty sound", read_audio(write_sound(folder, "empty.wav", Tensor<float>({0, 1}))));
}

TEST_CASE("a WAV file with tags at its end, or with the sizes that a pipe leaves, is read whole") {
  const test::ScratchFolder folder;
  const Tensor<float> clean = read_audio(write_sound(folder, "clean.wav", tone(440, 8000, 501))).samples;
  std::string bytes = folder.read("clean.wav");
  const std::string tags = "LIST" + test::little(4, 4) + "INFO";
  CHECK((read_audio(folder.write("tagged.wav", "RIFF" + test::little(bytes.size() + 4, 4) + bytes.substr(8) + tags))
             .samples == clean));
  for (const std::uint32_t unknown : {0xFFFFFFFFU, 0x7FFFF000U}) {
    bytes.replace(4, 4, test::little(unknown, 4)).replace(40, 4, test::little(unknown, 4));
    CHECK((read_audio(folder.write("piped.wav", bytes)).samples == clean));
  }
}

TEST_CASE("tags and block codecs lose no sound, and damage that libsndfile passes over is noticed") {
  const test::ScratchFolder folder;
  const Tensor<float> sound = tone(440, 8000, 30000);
  const auto bytes_in = [&](int format) {
    return write_sound(folder, "source", sound, 8000, format), folder.read("source");
  };
  const auto length_of = [&](const std::string& bytes) {
    return read_audio(folder.write("changed", bytes)).samples.shape()[0];
  };
  CHECK(length_of(bytes_in(SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM)) >= 30000);
  std::string wav = bytes_in(SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  CHECK(length_of("ID3" + test::big(0x030000, 3) + test::big(0x0100, 4) + std::string(128, '\0') + wav) == 30000);
  CHECK(length_of(bytes_in(SF_FORMAT_FLAC | SF_FORMAT_PCM_16) + "TAG" + std::string(125, ' ')) == 30000);
  CHECK_WARNS("declares 1000 bytes of sound, but 60000 follow", length_of(wav.replace(40, 4, test::little(1000, 4))));
  CHECK_FAILS(FileError, "as if the recorder had not finished", length_of(wav.replace(40, 4, test::little(0, 4))));

  std::string ogg = bytes_in(SF_FORMAT_OGG | SF_FORMAT_VORBIS);
  CHECK_FAILS(FileError, "it holds several sounds", length_of(ogg + ogg));
  CHECK_FAILS(FileError, "cut off or damaged", length_of(ogg.substr(0, 1000)));  // inside the codec's own headers
  CHECK_FAILS(FileError, "cut off or damaged", length_of(ogg.replace(ogg.size() - 200, 4, "hole")));
  CHECK_WARNS("reach 20000", read_audio(write_sound(folder, "loud.wav", Tensor<float>({9, 1}, 2e4), 8000,
                                                    SF_FORMAT_WAV | SF_FORMAT_FLOAT)));
}

TEST_CASE("a folder names the sound whose rate or channels differ, or converts it") {
  const test::ScratchFolder folder;
  write_sound(folder, "a/fast.flac", tone(300, 16000, 1600), 16000, SF_FORMAT_FLAC | SF_FORMAT_PCM_16);
  write_sound(folder, "a/stereo.WAV", tone(300, 8000, 700, 2));
  write_sound(folder, "b/1.wav", tone(300, 8000, 900));
  const AudioFolder sounds = audio_folder(folder.path());
  CHECK((sounds.rate() == 8000 && sounds.class_names() == std::vector<std::string>{"a", "b"}));
  CHECK_FAILS(FileError, "fast.flac: its sampling rate is 16000 Hz, but that of", sounds.read(0));
  CHECK_FAILS(FileError, "stereo.WAV: it has 2 channel(s), but", sounds.read(1));
  CHECK(sounds.read(2).input.shape() == Shape{900, 1});

  const AudioFolder converted = audio_folder(folder.path(), {}, {.rate = 8000, .mono = true});
  CHECK(converted.read(0).input.shape() == Shape{800, 1});
  CHECK(converted.read(0).input[402] == doctest::Approx(tone(300, 8000, 800)[402]).epsilon(1e-3));
  CHECK(converted.read(1).input[5] ==
        doctest::Approx((tone(300, 8000, 9)[5] + tone(600, 8000, 9)[5]) / 2).epsilon(1e-3));
  CHECK((converted | log_mel(converted.rate())).read(2).input.shape() == Shape{8, 40});

  const Audio<float> alone = read_audio(converted.files()[0], {.rate = 8000, .mono = true});
  CHECK((alone.rate == 8000 && alone.samples == converted.read(0).input));
}

TEST_CASE("resampling keeps a tone that both rates hold, and removes one that the new rate does not") {
  const auto middle = [](const Tensor<float>& sound) {
    const Index channels = sound.shape()[1];
    return Tensor<float>({std::ssize(sound) - 600 * channels},
                         std::span(sound.data() + 300 * channels, sound.size() - detail::to_size(600 * channels)));
  };
  for (const auto& [from, to] : {std::pair(44100, 16000), {8000, 22050}, {48000, 8000}, {8000, 8000}}) {
    INFO(from, " to ", to);
    const Tensor<float> got = tone(1700, from, from / 2, 2) | resample(from, to);
    REQUIRE(got.shape() == Shape{to / 2, 2});
    CHECK(test::error_of(middle(got), middle(tone(1700, to, to / 2, 2))) < 1e-4);
  }
  CHECK(std::ranges::max(middle(tone(4100, 48000, 9000) | resample(48000, 8000))) < 1e-4);
  CHECK_FAILS(DataError, "cannot resample from 999983 to 8000 Hz", resample(999983, 8000));
}

TEST_CASE("a spectrogram and its mel bands are PyTorch's") {
  const TensorFile fixture(std::filesystem::path(MILLRACE_FIXTURES) / "spectrogram.safetensors");
  const Tensor<float> sound = fixture.read("sound");
  const Tensor<float> power = sound | spectrogram({.window = 64, .hop = 24});
  CHECK(power.shape() == fixture.read("power").shape());
  CHECK(test::error_of(power, fixture.read("power")) < 1e-6);
  const auto bands = log_mel(8000, {.bands = 6, .window = 64, .hop = 24, .lowest = 100, .highest = 3500});
  CHECK(test::error_of(sound | bands, fixture.read("log_mel")) < 1e-6);

  const Tensor<float> stereo = tone(500, 8000, 100, 2) | bands;
  CHECK(stereo(2, 6 + 3) == doctest::Approx((tone(1000, 8000, 100) | bands)(2, 3)));
  CHECK((Tensor<std::int16_t>({1}, 16384) | bands)[0] == (Tensor<float>({1}, 0.5) | bands)[0]);
  CHECK_FAILS(Error, "use fewer bands, or a longer window", log_mel(8000, {.bands = 120}));
  CHECK_FAILS(ShapeError, "log_mel takes a sound", Tensor<float>({4, 4, 3}) | bands);
}

}  // namespace
}  // namespace audio_tests
