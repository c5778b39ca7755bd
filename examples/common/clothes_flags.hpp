#pragma once

#include <optional>
#include <string>

#include "clothes.hpp"
#include "parts.hpp"
#include "training_flags.hpp"

namespace example {

/// The flags of the examples that read Fashion-MNIST, or other pictures of 28x28 in its format.
struct ClothesFlags : TrainingFlags {
  ClothesFlags(CommandLine& line, double usual_rate, const char* period = "an epoch")
      : TrainingFlags(line, {usual_rate, "PREFIX",
                             "PREFIX-images-idx3-ubyte and PREFIX-labels-idx1-ubyte (default with --patience: a tenth "
                             "of the training set)",
                             period}) {
    line.flag("--data", "DIR", folder, "a folder with the four IDX files, plain or gzip (default: Debian's)");
    line.flag("--batch-size", "N", batch_size, "samples in a step (default: 128)");
  }

  /// The test set is the folder's own, unless `--test` names another.
  auto read_parts() const {
    const auto [all, usual_test] = read_clothes(folder);
    return divide(all, open_given(validate, read_clothes_at),
                  std::optional(open_given(test, read_clothes_at).value_or(usual_test)), tenth_of_each_class(*this),
                  *this);
  }

  std::string folder;
  int batch_size = 128;
};

}  // namespace example
