// Trains VDSR to sharpen enlarged images, uses it, and scores it as the literature does.

#include "flags/super_resolve.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/lumas.hpp"

namespace mr = millrace;

namespace {

template <std::size_t Depth, class Backend>
using Sharpener = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 1>, mr::VDSR<Depth, mr::dynamic>, Backend>;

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

/// Scores the luma, rounded to 8 bits, without a border as wide as the scale.
void score(auto& model, const example::Lumas& images, const Flags& flags) {
  const auto count = static_cast<double>(images.size());
  const mr::Index border = flags.scale;
  double bicubic = 0;
  double psnr = 0;
  double ssim = 0;
  example::PredictionTable table(flags, {"psnr", "ssim"});
  for (std::size_t i = 0; i < images.size(); ++i) {
    const auto [blurred, clean] = mr::super_resolution_pair(images.read(i), flags.scale);
    if (std::min(clean.shape()[0], clean.shape()[1]) < 2 * border + 11)
      throw mr::FileError(images.files[i], "it is too small to score");
    const auto scored = mr::cast<std::uint8_t>(255, {.clip = true}) |
                        mr::center_crop(clean.shape()[0] - 2 * border, clean.shape()[1] - 2 * border);
    const auto truth = clean | scored;
    const auto sharp = mr::predict_tiled(model, blurred) | scored;
    const std::vector<double> own{mr::psnr(sharp, truth), mr::ssim(sharp, truth)};
    std::cout << mr::printable(images.files.relative(i)) << ": " << own[0] << " dB\n";
    table.add(images.name(i), own);
    bicubic += mr::psnr(blurred | scored, truth) / count;
    psnr += own[0] / count;
    ssim += own[1] / count;
    if (flags.to.empty()) continue;
    std::filesystem::create_directories(flags.to);
    mr::write_png(mr::side_by_side(blurred | scored, sharp, truth), flags.to / images.files[i].stem().concat(".png"));
  }
  table.write();
  std::cout << "bicubic_psnr=" << bicubic << " psnr=" << psnr << " ssim=" << ssim << '\n';
}

void train(const auto& device, const Flags& flags) {
  const bool as_paper = flags.recipe == "paper";
  const int steps = flags.steps;
  const int batch_size = as_paper ? 64 : 16;
  const example::LumaParts data = example::read_luma_parts(flags, flags.images);

  const auto patches_of = [&](const example::Lumas& images, int batches) {
    const auto pairs = images | mr::super_resolution_pairs({2, 3, 4});
    const mr::Index each = mr::Index{batches} * batch_size / std::ssize(pairs) + 1;
    return pairs | mr::random_patches(flags.patch, flags.patch, {.per_image = each, .pad = flags.pad});
  };
  const auto patches = patches_of(data.fit, steps) | mr::augment({.flip_x = true, .quarter_turns = true});
  const int period = example::twentieth_of(steps);  // Each validation sees the same patches.
  const auto validation = mr::validate_on(patches_of(data.validation, period), {.every_steps = period});

  with_network(as_paper ? 20 : 8, as_paper ? 64 : 32, flags.weights, device, flags.seed, [&](auto& model) {
    mr::TrainOptions options = flags.with_loading({.batch_size = batch_size, .max_steps = steps});
    const auto train_with = [&](const auto& loss, const auto& rule) {
      return mr::train(model, patches, loss, rule, options, example::when(flags.validates(), validation),
                       flags.callbacks(patches), flags.parallel());
    };
    mr::History history;
    if (as_paper) {
      // The paper sums half the squared errors of a patch, clips, and divides the rate by ten after each quarter.
      options.schedule = [steps](const mr::SchedulePoint& at) {
        const mr::Index quarter = 4 * at.step / steps;
        return std::pow(0.1, quarter);
      };
      options.clipping = mr::clip_global_norm(0.1);
      history = train_with(flags.patch * flags.patch / 2.0 * mr::MSE{}, mr::SGD{flags.learning_rate, 0.9, 1e-4});
    } else {
      options.schedule = mr::warm_up_schedule(steps / 40, mr::cosine_schedule());
      history = train_with(mr::MSE{}, mr::Adam{.learning_rate = flags.learning_rate});
    }
    flags.finish<float>(model, history);
    std::cout << "steps=" << history.steps << " loss=" << history.epochs.back().loss << '\n';
    if (data.test) score(model, *data.test, flags);
  });
}

/// The network sharpens the luma. Colour, which the eye sees less sharply, stays bicubic.
mr::Tensor<float> enlarged(auto& model, mr::Tensor<float> image, int scale) {
  const mr::Shape size{image.shape()[0] * scale, image.shape()[1] * scale};
  const bool colour = image.shape()[2] >= 3;
  image = (colour ? std::move(image) | mr::to_ycbcr() : std::move(image) | mr::to_gray()) |
          mr::resize(size[0], size[1], {mr::Interpolation::bicubic});

  const std::size_t channels = colour ? 3 : 1;
  mr::Tensor<float> luma({size[0], size[1], 1});
  for (std::size_t i = 0; i < luma.size(); ++i) luma[i] = image[i * channels];
  luma = mr::predict_tiled(model, luma);
  for (std::size_t i = 0; i < luma.size(); ++i) image[i * channels] = luma[i];
  return colour ? std::move(image) | mr::from_ycbcr() : image;
}

void upscale(auto& model, const Flags& flags) {
  const bool is_folder = std::filesystem::is_directory(flags.arguments[1]);
  example::PredictionTable table(flags, {"height", "width"});
  for (const auto& job : example::image_jobs(flags.arguments[1], flags.arguments[2])) {
    std::optional<example::UnitImage> source;
    mr::Tensor<float> image;
    const auto predict = [&] { image = enlarged(model, source.emplace(job.input, flags.images).read(), flags.scale); };
    if (!table.attempt(job.input.string(), predict)) continue;
    const mr::Shape size = image.shape();
    source->write_result(std::move(image), job.output);
    table.add(job.input.string(), {static_cast<double>(size[0]), static_cast<double>(size[1])});
    if (!is_folder) std::cout << "height=" << size[0] << " width=" << size[1] << '\n';
  }
  is_folder ? table.finish("predicted") : table.write();
}

void run(const Flags& flags) {
  flags.on_device([&](const auto& device) {
    if (flags.command == "train") return train(device, flags);
    with_network(0, 0, flags.weights, device, 0, [&](auto& model) {
      if (flags.command == "upscale") return upscale(model, flags);
      score(model, example::read_lumas(flags.arguments[1], flags.images, flags.skip_bad), flags);
    });
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
