#pragma once

#include "../common/clothes_flags.hpp"

struct Flags : example::ClothesFlags {
  static constexpr const char* about = "Trains a convolutional network on Fashion-MNIST.";

  explicit Flags(example::CommandLine& line) : ClothesFlags(line, 1e-3) {
    line.flag("--epochs", "N", epochs, "passes over the training set (default: 3)");
  }

  int epochs = 3;
};
