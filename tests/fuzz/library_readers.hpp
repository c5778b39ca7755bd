#pragma once

#include <millrace/arrays.hpp>
#include <millrace/audio.hpp>
#include <millrace/image.hpp>
#include <millrace/volume.hpp>
#include <string>
#include <vector>

#include "fuzz/parsers.hpp"
#include "support/tiffs.hpp"
#include "volumes/nifti_files.hpp"

// The readers in which checks of our own stand before a library, or after it.
namespace fuzz {

inline constexpr std::size_t size_limit = std::size_t{1} << 20U;

/// One example for each thing to read in a file of tests/fixtures/arrays.
inline std::vector<std::string> array_examples(
    const std::vector<std::pair<const char*, const char*>>& files_and_names) {
  std::vector<std::string> examples;
  for (const auto& [file, name] : files_and_names) {
    const auto bytes = detail::os::read_file(std::filesystem::path(MILLRACE_FIXTURES) / "arrays" / file);
    examples.push_back(detail::text(name, '\n', detail::as_text(bytes)));
  }
  return examples;
}

inline void parse_mat(detail::Bytes bytes) {
  const auto [name, file] = with_argument(bytes);
  if (name.find(':') != std::string::npos) {
    mr::read_mat_cells<float>(on_disk(file), name, {.max_bytes = size_limit});
  } else {
    mr::read_mat<float>(on_disk(file), name, {.max_bytes = size_limit});
  }
}

inline void parse_mat_name(detail::Bytes bytes) {
  mr::read_mat<float>(MILLRACE_FIXTURES "/arrays/v6.mat", std::string(detail::as_text(bytes)));
}

inline void parse_npz(detail::Bytes bytes) {
  const auto [name, file] = with_argument(bytes);
  mr::read_npz<float>(on_disk(file), name, {.max_bytes = size_limit});
}

inline void parse_hdf5(detail::Bytes bytes) {
  const auto [name, file] = with_argument(bytes);
  mr::read_hdf5<float>(on_disk(file), name, {.max_bytes = size_limit});
}

inline void parse_volume(detail::Bytes bytes) { mr::read_volume<float>(on_disk(bytes), {.max_bytes = size_limit}); }

inline void parse_tiff_image(detail::Bytes bytes) {
  mr::decode_image<float>(bytes, {.max_bytes = size_limit, .all_pages = bytes.size() % 2 == 0});
}

inline std::vector<std::string> nifti_examples() {
  const auto colours = test::NiftiFile({2, 1, 1, 2}, 128, std::vector<std::uint8_t>(12, 7));
  const auto voxels = test::counting_volume<float>({2, 1, 2, 2});
  const mr::VolumeGeometry plain{.spacing = {2, 1, 1}, .unit = "mm"};
  mr::VolumeGeometry second = mr::read_volume_geometry(on_disk(test::bytes_of(colours.bytes)));
  second.shape = voxels.shape();
  second.nifti->version = 2;
  return {test::small_nifti().scaled(2, 1).with_qform({0, 1, 0, 5, 6, 7}).bytes,
          test::small_nifti(true).with_sform({0, 1, 0, 5, 1, 0, 0, 6, 0, 0, -1, 7}).bytes, colours.bytes,
          written([&](const auto& path) { mr::write_volume(voxels, path, plain); }, "a.nii.gz"),
          written([&](const auto& path) { mr::write_volume(voxels, path, second); }, "a.nii")};
}

inline std::vector<std::string> tiff_examples() {
  const char* const ome =
      R"(<OME><Pixels DimensionOrder="XYZCT" SizeC="2" SizeZ="2" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeZ="2">)"
      R"(<TiffData FirstC="1" FirstZ="0" IFD="2" PlaneCount="2"/><TiffData IFD="0" PlaneCount="2"/></Pixels>)";
  std::vector<std::string> examples;
  for (const char* description :
       {"", "ImageJ=1\nimages=4\nchannels=2\nslices=2\nframes=1\nunit=micron\nspacing=2.5\nzunit=mm\n",
        R"({"shape": [2, 2, 3, 2], "axes": "CZYX"})", R"({"shape": [2, 2, 3, 2], "axes": "ZYXC"})", ome}) {
    const auto slice = test::picture<std::int16_t>(3, 2, 1);
    std::vector pages(4, test::TiffPage(slice));
    pages[0].description = description;
    examples.push_back(test::tiff(pages));
  }
  return examples;
}

inline std::vector<std::string> sound_examples() {
  std::vector<std::string> examples{wav()};
  for (const int format : {SF_FORMAT_RF64 | SF_FORMAT_FLOAT, SF_FORMAT_AIFF | SF_FORMAT_PCM_24,
                           SF_FORMAT_FLAC | SF_FORMAT_PCM_16, SF_FORMAT_OGG | SF_FORMAT_VORBIS}) {
    examples.push_back(written([&](const std::filesystem::path& path) {
      SF_INFO info{.frames = 0, .samplerate = 8000, .channels = 2, .format = format, .sections = 0, .seekable = 0};
      SNDFILE* const file = sf_open(path.c_str(), SFM_WRITE, &info);
      sf_writef_float(file, std::vector(16, 0.5F).data(), 8);
      sf_close(file);
    }));
  }
  return examples;
}

inline std::vector<Parser> library_readers() {
  return {
      {"mat", parse_mat,
       array_examples({{"v4.mat", "grid"},
                       {"v6.mat", "cube"},
                       {"v6.mat", "s.inner.x"},
                       {"v6.mat", "trials(:).x"},
                       {"v6.mat", "sequences{:}"},
                       {"v7.mat", "cube"},
                       {"v7.mat", "trials(2).y"}})},
      {"mat_name", parse_mat_name, {"c*b*", "s.in*.x", "trials(1, 2).x", "sequences{2,1}"}},
      {"npz", parse_npz, array_examples({{"stored.npz", "cube"}, {"compressed.npz", "turned"}, {"zip64.npz", "cube"}})},
      {"hdf5", parse_hdf5, array_examples({{"plain.h5", "train/x"}, {"plain.h5", "halves"}, {"plain.h5", "flags"}})},
      {"mat73", parse_mat, array_examples({{"v73.mat", "cube"}, {"v73.mat", "trials(:).x"}, {"v73.mat", "nothing"}})},
      {"nifti", parse_volume, nifti_examples()},
      {"npy_volume",
       parse_volume,
       {test::npy("'>i2'", "True", "(2, 1, 3, 1)", "abcdefghijkl"), test::npy("'<f2'", "False", "(1, 2)", "abcd")}},
      {"tiff_stack", parse_volume, tiff_examples()},
      {"tiff_pages", parse_tiff_image, tiff_examples()},
      {"sound", [](detail::Bytes bytes) { mr::read_audio<std::int16_t>(on_disk(bytes)); }, sound_examples()}};
}

}  // namespace fuzz
