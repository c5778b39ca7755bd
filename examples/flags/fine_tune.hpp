#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "../common/classifying_flags.hpp"
#include "../common/image_flags.hpp"

struct Flags : example::ClassifyingFlags {
  static constexpr const char* about =
      "usage: fine_tune FOLDER --weights FILE [FLAGS]\n"
      "       fine_tune predict {IMAGE | FOLDER}... --weights FILE [--predictions CSV]\n"
      "Gives a pretrained network a new head, and trains it on the pictures under FOLDER, which has a subfolder for "
      "each class.\n"
      "FILE is the model.safetensors of timm/resnet18.a1_in1k, timm/resnet50.a1_in1k, timm/efficientnet_b0.ra_in1k or "
      "facebook/dinov2-small on Hugging Face: hf download timm/resnet18.a1_in1k model.safetensors";

  explicit Flags(example::CommandLine& line)
      : ClassifyingFlags(line, 5, "the pretrained network, or in predict the model that --out saved"), images(line) {
    line.group("");
    line.flag("--network", "NAME", network,
              "resnet18 (default), resnet50, efficientnet_b0 or dinov2_small; predict finds it in FILE");
    line.flag("--explain", "DIR", explanations,
              "writes Grad-CAM and occlusion maps there, of up to 8 scored pictures or of each predicted one");
    line.group("Training");
    line.flag("--size", "N", size, "the side that pictures are brought to (default: 224)");
    line.flag("--body-rate", "F", body_rate,
              "the pretrained layers' share of the learning rate, such as 0.1 (default: 0, frozen)");
    line.toggle("--freeze", freeze,
                "trains only the head, without augmentation, so that the rest runs once for each picture");
    line.flag("--names", "LAYER=MODULE", modules,
              "pairs a layer with a module of FILE, such as 0=conv1; it can be repeated");
  }

  void check(const example::CommandLine& line) {
    using millrace::Error;
    ClassifyingFlags::check(line);
    if (weights.empty()) throw Error("give the pretrained model as --weights FILE; see --help");
    if (freeze && body_rate != 0)
      throw Error("--freeze leaves the pretrained layers alone, so it takes no --body-rate");
    if (images.channels.value_or(3) != 3) throw Error("the pretrained model takes RGB, so --channels must be 3");
    images.channels = 3;
    if (network.empty() && predicts()) network = saved_note("network");
    if (network.empty()) network = "resnet18";
    if (!explanations.empty()) std::filesystem::create_directories(explanations);
  }

  example::ImageFlags images;
  std::string network;
  std::string explanations;
  int size = 224;
  double body_rate = 0;
  bool freeze = false;
  std::map<std::string, std::string> modules;
};
