// Trains VDSR to sharpen enlarged images, uses it, and scores it as the literature does.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/training_flags.hpp"
#include "common/unit_images.hpp"
#include "common/unused_flags.hpp"

namespace mr = millrace;

namespace {

template <std::size_t Depth, class Backend>
using Sharpener = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 1>, mr::VDSR<Depth, mr::dynamic>, Backend>;

struct Settings {
  explicit Settings(example::CommandLine& command_line) : images(command_line) {}

  example::ImageFlags images;
  std::vector<std::string> arguments;
  std::string recipe = "quick";
  std::optional<int> steps;
  int patch = 41;
  bool pad = false;
  int scale = 2;
  std::string weights;
  std::string to;
};

/// Calls `use` with a new network, or with the one in `weights`: a file that `train` saved, or a PyTorch state dict.
/// A network's depth is part of its type. Its width is not.
template <class Backend>
void with_network(std::size_t depth, mr::Index width, const std::string& weights, const Backend& device, mr::Seed seed,
                  const auto& use) {
  bool from_pytorch = false;
  if (!weights.empty()) {
    const mr::TensorFile file(weights);
    const std::vector<std::string> names = file.names();
    if (names.size() < 2) throw mr::FileError(weights, "it holds no network");
    depth = names.size() / 2;
    width = file.shape(names[0])[0];
    from_pytorch = !file.metadata("format").starts_with("millrace");
  }
  const auto load_and_use = [&](auto model) {
    if (from_pytorch) {
      mr::load_pytorch(model, weights);
    } else if (!weights.empty()) {
      mr::load(model, weights);
    }
    use(model);
  };
  const mr::ModelOptions options{
      .seed = seed, .input = {41, 41, 1}, .widths = std::vector<mr::Extent>(depth - 1, width)};
  if (depth == 8) return load_and_use(Sharpener<8, Backend>(options, device));
  if (depth == 20) return load_and_use(Sharpener<20, Backend>(options, device));
  throw mr::Error("the weights are for " + std::to_string(depth) +
                  " layers, and this example is compiled for 8 and for 20");
}

example::Lumas lumas_in(const Settings& settings) {
  return {mr::FileList(settings.arguments[1], mr::image_extensions()), settings.images};
}

void train(const auto& device, const Settings& settings, const example::TrainingFlags& flags) {
  const bool as_paper = settings.recipe == "paper";
  if (!as_paper && settings.recipe != "quick" && settings.recipe != "long")
    throw mr::Error("the recipes are quick, long and paper");
  if (flags.out.empty()) throw mr::Error("train needs --out FILE");
  const int steps = settings.steps.value_or(settings.recipe == "quick" ? 2'000 : 30'000);
  const int batch_size = as_paper ? 64 : 16;

  const auto pairs = lumas_in(settings) | mr::super_resolution_pairs({2, 3, 4});
  const auto patches =
      pairs |
      mr::random_patches(settings.patch, settings.patch,
                         {.per_image = mr::Index{steps} * batch_size / std::ssize(pairs) + 1, .pad = settings.pad}) |
      mr::augment({.flip_x = true, .quarter_turns = true});

  with_network(as_paper ? 20 : 8, as_paper ? 64 : 32, settings.weights, device, flags.seed, [&](auto& model) {
    mr::TrainOptions options{.batch_size = batch_size,
                             .max_steps = steps,
                             .loader_threads = flags.loader_threads,
                             .keep_on_device = flags.keep_on_device};
    mr::History history;
    if (as_paper) {
      // The paper sums half the squared errors of a patch, clips, and divides the rate by ten after each quarter.
      options.schedule = [steps](const mr::SchedulePoint& at) { return std::pow(0.1, 4 * at.step / steps); };
      options.clipping = mr::clip_global_norm(0.1);
      history = mr::train(model, patches, settings.patch * settings.patch / 2.0 * mr::MSE{}, mr::SGD{0.1, 0.9, 1e-4},
                          options, flags.callbacks(patches), flags.parallel());
    } else {
      options.schedule = mr::warm_up_schedule(steps / 40, mr::cosine_schedule());
      history = mr::train(model, patches, mr::MSE{}, mr::Adam{.learning_rate = 2e-3}, options, flags.callbacks(patches),
                          flags.parallel());
    }
    flags.finish<float>(model, history);
    std::cout << "steps=" << history.steps << " loss=" << history.epochs.back().loss << '\n';
  });
}

/// The network sharpens the luma. Colour, which the eye sees less sharply, stays bicubic.
void upscale(auto& model, const Settings& settings) {
  const example::UnitImage source(settings.arguments[1], settings.images);
  mr::Tensor<float> image = source.read();
  const mr::Shape size{image.shape()[0] * settings.scale, image.shape()[1] * settings.scale};
  const bool colour = image.shape()[2] >= 3;
  image = (colour ? std::move(image) | mr::to_ycbcr() : std::move(image) | mr::to_gray()) |
          mr::resize(size[0], size[1], {mr::Interpolation::bicubic});

  const std::size_t channels = colour ? 3 : 1;
  mr::Tensor<float> luma({size[0], size[1], 1});
  for (std::size_t i = 0; i < luma.size(); ++i) luma[i] = image[i * channels];
  luma = mr::predict_tiled(model, luma);
  for (std::size_t i = 0; i < luma.size(); ++i) image[i * channels] = luma[i];
  if (colour) image = std::move(image) | mr::from_ycbcr();

  source.write_result(std::move(image), settings.arguments[2]);
  std::cout << "height=" << size[0] << " width=" << size[1] << '\n';
}

/// On luma, rounded to 8 bits, without a border as wide as the scale.
void score(auto& model, const Settings& settings) {
  const example::Lumas images = lumas_in(settings);
  const auto count = static_cast<double>(images.size());
  const mr::Index border = settings.scale;
  double bicubic = 0;
  double psnr = 0;
  double ssim = 0;
  for (std::size_t i = 0; i < images.size(); ++i) {
    const auto [blurred, clean] = mr::super_resolution_pair(images.read(i), settings.scale);
    if (std::min(clean.shape()[0], clean.shape()[1]) < 2 * border + 11)
      throw mr::FileError(images.files[i], "it is too small to score");
    const auto scored = mr::cast<std::uint8_t>(255, {.clip = true}) |
                        mr::center_crop(clean.shape()[0] - 2 * border, clean.shape()[1] - 2 * border);
    const auto truth = clean | scored;
    const auto sharp = mr::predict_tiled(model, blurred) | scored;
    std::cout << mr::printable(images.files.relative(i)) << ": " << mr::psnr(sharp, truth) << " dB\n";
    bicubic += mr::psnr(blurred | scored, truth) / count;
    psnr += mr::psnr(sharp, truth) / count;
    ssim += mr::ssim(sharp, truth) / count;
    if (settings.to.empty()) continue;
    std::filesystem::create_directories(settings.to);
    mr::write_png(mr::side_by_side(blurred | scored, sharp, truth),
                  settings.to / images.files[i].stem().concat(".png"));
  }
  std::cout << "bicubic_psnr=" << bicubic << " psnr=" << psnr << " ssim=" << ssim << '\n';
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "usage: super_resolve train FOLDER --out FILE [FLAGS]\n"
      "       super_resolve upscale IN OUT --weights FILE --scale K\n"
      "       super_resolve score FOLDER --weights FILE --scale K\n"
      "One network learns the scales 2, 3 and 4. Its recipes:\n"
      "  quick   8 layers of 32 filters, 2,000 Adam steps of 16 patches\n"
      "  long    the same for 30,000 steps\n"
      "  paper   20 layers of 64 filters, 30,000 steps of 64 patches, SGD at 0.1 with clipping");
  Settings settings(command_line);
  command_line.positional(settings.arguments);
  command_line.flag("--recipe", "NAME", settings.recipe, "quick (default), long or paper");
  command_line.flag("--steps", "N", settings.steps, "in place of the recipe's");
  command_line.flag("--patch", "P", settings.patch, "a patch's side (default: 41)");
  command_line.toggle("--pad", settings.pad, "pads an image that is smaller than a patch");
  command_line.flag("--scale", "K", settings.scale, "how much to enlarge (default: 2)");
  command_line.flag("--weights", "FILE", settings.weights,
                    "the model to use or to start from: what train saved, or a PyTorch state dict as safetensors");
  command_line.flag("--to", "DIR", settings.to, "where score writes bicubic, sharpened and true images side by side");
  example::TrainingFlags flags(command_line);
  if (!command_line.parse(count, arguments)) return;
  const std::string command = settings.arguments.empty() ? "" : settings.arguments[0];
  const bool known = command == "train" || command == "score" || command == "upscale";
  if (!known || settings.arguments.size() != (command == "upscale" ? 3 : 2))
    throw mr::Error("give train FOLDER, upscale IN OUT or score FOLDER; see --help");
  if (settings.scale < 1 || settings.steps.value_or(1) < 1) throw mr::Error("--scale and --steps must be positive");
  if (command != "train" && settings.weights.empty()) throw mr::Error("give the model as --weights FILE");
  const example::UnusedFlags unused(count, arguments);
  if (command == "train") unused.warn("in train", {"--scale"});
  if (command != "train") unused.warn_outside_training("in " + command, {"--recipe", "--steps", "--patch", "--pad"});
  if (command != "score") unused.warn("in " + command, {"--to"});

  flags.on_device([&](const auto& device) {
    if (command == "train") return train(device, settings, flags);
    with_network(0, 0, settings.weights, device, 0,
                 [&](auto& model) { command == "score" ? score(model, settings) : upscale(model, settings); });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
