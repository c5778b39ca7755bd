#pragma once

#include <map>
#include <string>
#include <vector>

namespace millrace {

/// How a model's layers correspond to the modules of a PyTorch model.
struct PyTorchOptions {
  /// Maps a layer's position, as in the summary, to the name of its module: `{{"0", "conv1"}}`. Each other layer gets
  /// the module that has its position as a name, or else the next module of its kind.
  std::map<std::string, std::string> names{};
  /// Layers to leave out, such as a new head. A file that is loaded may then have modules that match no layer.
  std::vector<std::string> skip{};
  /// Whether the PyTorch model moves the channels last before it flattens, so that its order is Millrace's.
  bool flatten_channels_last = false;
};

}  // namespace millrace
