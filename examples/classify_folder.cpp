// Trains on a folder of pictures with a subfolder for each class, and predicts classes by name.

#include <millrace/image.hpp>
#include <millrace/millrace.hpp>

#include "common/classifying.hpp"

namespace mr = millrace;

namespace {

template <int Filters>
using Block =
    mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias, mr::FanInUniform>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

// The picture's size and the number of classes are found at run time.
using Net = mr::Sequential<Block<32>, Block<64>, Block<96>, mr::Flatten, mr::Dropout<0.2>,
                           mr::Dense<mr::dynamic, mr::FanInUniform>>;

template <class Backend>
using Classifier = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, Net, Backend>;

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: classify_folder FOLDER [FLAGS]\n       classify_folder predict IMAGE... --weights FILE\n"
      "Trains on the pictures under FOLDER, which has a subfolder for each class.");
  int size = 32;
  bool mirror = false;
  command_line.flag("--size", "N", size, "the side that pictures are resized to, 8 or more (default: 32)");
  command_line.toggle("--mirror", mirror, "also trains on mirror images");
  example::ClassifyingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;

  // Grey, colour and 16-bit files may be mixed: all become 8-bit RGB.
  const mr::ImageOptions reading{.channels = 3, .rescale = true};

  flags.on_device([&]<class Backend>(const Backend& device) {
    if (flags.predicts()) {
      Classifier<Backend> model({}, device);
      // The steps that prepare a datastore prepare a single picture too.
      return example::predict_files(model, flags, [&](const std::string& file) {
        return mr::read_image(file, reading) | mr::resize(model.input_shape()[0], model.input_shape()[1]);
      });
    }
    const auto pictures =
        mr::image_folder(flags.folder(), {.label_list = flags.label_list()}, reading) | mr::resize(size, size);
    const auto augmentation = mr::augment({.flip_x = mirror, .rotation = 8, .scale = {0.95, 1.1}, .translation = 0.05});
    example::classify(pictures, augmentation, flags,
                      [&](const mr::ModelOptions& options) { return Classifier<Backend>(options, device); });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
