#pragma once

#include <cstddef>

#include "../common/clothes_flags.hpp"

struct Flags : example::ClothesFlags {
  static constexpr const char* about =
      "Trains an autoencoder on Fashion-MNIST, and then a classifier on its frozen encoder.\n"
      "The flags that train, save, export and report apply to the autoencoder.";

  explicit Flags(example::CommandLine& line) : ClothesFlags(line, 3e-3) {
    line.flag("--epochs", "N", epochs, "the autoencoder's passes over the training set (default: 3)");
    line.flag("--labels", "N", labels, "the labelled pictures that the classifier gets (default: 500)");
  }

  int epochs = 3;
  std::size_t labels = 500;
};
