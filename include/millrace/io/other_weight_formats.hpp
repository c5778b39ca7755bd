#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

// The files that are mistaken for safetensors, and what to do about each.
namespace millrace::detail {

/// How many of a file's first bytes `other_weight_format` looks at.
inline constexpr std::size_t signature_bytes = 512;

/// A ZIP archive's purpose shows in the name of its first member.
inline std::string_view zip_format(std::string_view start) {
  const std::string_view member = start.substr(std::min<std::size_t>(start.size(), 30));
  if (member.find("data.pkl") != std::string_view::npos) {
    return "an archive such as torch.save writes (.pt or .pth); convert it in Python with "
           "safetensors.torch.save_file(model.state_dict(), path), and read that with load_pytorch";
  }
  if (member.find(".npy") != std::string_view::npos) {
    return "a NumPy .npz archive; convert it in Python with safetensors.numpy.save_file(dict(numpy.load(file)), path), "
           "or unzip it and use read_npy";
  }
  return "a ZIP archive; unzip it, or if torch.save wrote it, use safetensors.torch.save_file(model.state_dict(), "
         "path)";
}

/// Names the format of a file that starts with `start`, and the cure. The result is empty for an unknown format.
inline std::string_view other_weight_format(std::string_view start) {
  using namespace std::string_view_literals;
  struct Format {
    std::string_view signature;
    std::string_view description;
    std::size_t offset = 0;
  };
  static constexpr std::array formats{
      Format{"\x1F\x8B", "compressed with gzip; unpack it first, with gunzip"},
      Format{"BZh", "compressed with bzip2; unpack it first, with bunzip2"},
      Format{"\xFD\x37zXZ", "compressed with xz; unpack it first, with unxz"},
      Format{"\x28\xB5\x2F\xFD", "compressed with Zstandard; unpack it first, with unzstd"},
      Format{"ustar", "a tar archive; unpack it first", 257},
      Format{"\x93NUMPY", "a NumPy .npy array; use read_npy"},
      Format{"\x89HDF", "an HDF5 file, as Keras writes; convert it in Python with safetensors.numpy.save_file"},
      Format{"MATLAB", "a MATLAB .mat file; convert it in Python with safetensors.numpy.save_file"},
      Format{"GGUF", "a GGUF file; get the safetensors version of the same weights"},
      Format{"MRPACK", "a pack of samples; open it as a Pack"},
      Format{"version https://git-lfs", "a Git LFS pointer; fetch the real file with git lfs pull"},
      Format{"<!", "a web page, as a failed download leaves; download the file again"},
      Format{"<html", "a web page, as a failed download leaves; download the file again"},
      Format{"{", "JSON text, such as a model's configuration or index; give the .safetensors file itself"}};

  if (start.starts_with("PK\3\4")) return zip_format(start);
  for (const Format& format : formats) {
    if (start.substr(std::min(format.offset, start.size())).starts_with(format.signature)) return format.description;
  }
  if (start.size() < 3) return {};
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {  // the protocol's number
    return "a Python pickle, such as the .pt or .pth of an older torch.save; convert it in Python with "
           "safetensors.torch.save_file(model.state_dict(), path), and read that with load_pytorch";
  }
  if (start[0] == '\x08' &&
      "\x12\x3A"sv.find(start[2]) != std::string_view::npos)  // a version, then a producer or a graph
    return "an ONNX model, which Millrace only writes; get the weights from save, or as a PyTorch state dict in "
           "safetensors";
  return {};
}

}  // namespace millrace::detail
