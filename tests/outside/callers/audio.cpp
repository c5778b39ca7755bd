// Calls libsndfile and KISS FFT. The argument is the folder of the files.
#include <algorithm>
#include <millrace/audio.hpp>

int main(int /*count*/, char** arguments) {
  const auto [samples, rate] = millrace::read_audio(std::filesystem::path(arguments[1]) / "sounds/tone/1000_hertz.wav");
  const millrace::Tensor<float> power = samples | millrace::spectrogram({.window = 64});
  const auto loudest = std::max_element(power.begin(), power.end()) - power.begin();
  return loudest % power.shape()[1] * rate / 64 == 1000 ? 0 : 1;
}
