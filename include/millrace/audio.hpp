#pragma once

// Sound files and spectrograms. They need libsndfile, and KISS FFT's header: link `millrace::audio`.
#if !__has_include(<sndfile.h>)
#error "millrace: <millrace/audio.hpp> needs libsndfile (Debian: libsndfile1-dev)"
#elif !__has_include(<kissfft/kissfft.hh>)
#error "millrace: <millrace/audio.hpp> needs KISS FFT (Debian: libkissfft-dev)"
#endif

// IWYU pragma: begin_exports
#include <millrace/data/audio/audio_folder.hpp>
#include <millrace/data/audio/resample.hpp>
#include <millrace/data/audio/spectrogram.hpp>
#include <millrace/io/audio/read_audio.hpp>
// IWYU pragma: end_exports
